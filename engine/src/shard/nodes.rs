//! What a shard's nodes offer, hold and have reserved.
//!
//! In the room tree, a node's GPUs show as the largest ask for them that fits.

use super::layout::Layout;
use crate::devices::Devices;
use crate::ids::entry;
use crate::pack::{NodeState, Packer};
use crate::resources::Width;
use crate::room::Room;
use crate::{Config, DEVICE, NodeId, Placement, RackId, Resources, Selector, Totals, Traits};
use fearless_simd::Simd;
use hashbrown::HashMap;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Capacity {
    pub now: Resources,
    /// Whether it has shrunk below its load, which alone excuses a load above it.
    pub undercut: bool,
}

#[derive(Debug)]
pub(super) enum Strategy {
    First,
    Spread,
    Pack(Box<Packer>),
}

#[derive(Debug)]
pub(super) struct Nodes {
    pub room: Room,
    pub layout: Layout,
    pub strategy: Strategy,
    pub gpu: Option<usize>,
    /// The sum of their capacities.
    pub offered: Totals,
    capacities: Vec<Capacity>,
    /// By slot, in a cluster that has GPUs.
    devices: Vec<Devices>,
    reserved: HashMap<u32, Totals>,
    masters: HashMap<u32, Totals>,
    pub large_racks: HashMap<RackId, LargeRack>,
}

/// What searches have learnt of a rack that is too large to look through for every ask.
#[derive(Debug, Default)]
pub(super) struct LargeRack {
    /// Which of its blocks last had room.
    pub hint: usize,
    /// The room's count of gains when none of its nodes had room for a size.
    pub misfit: Option<(u64, Selector, Resources)>,
}

/// A copy of one node's free room, for trying out what could be freed there.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sketch {
    pub free: Totals,
    pub devices: Devices,
    gpu: Option<usize>,
}

impl Sketch {
    pub fn give(&mut self, size: &Resources, devices: u32) {
        self.free = self.free + (*size).into();
        if let Some(gpu) = self.gpu {
            self.devices.give(devices, size.0[gpu]);
            self.free.0[gpu] = self.devices.largest().into();
        }
    }
}

fn tally(sums: &mut HashMap<u32, Totals>, slot: u32, change: Totals) {
    let sum = sums.entry(slot).or_default();
    *sum = *sum + change;
    if *sum == Totals::default() {
        sums.remove(&slot);
    }
}

impl Nodes {
    pub fn new(config: &Config, width: Width, simd: fearless_simd::Level) -> Self {
        let strategy = match config.placement {
            Placement::First => Strategy::First,
            Placement::Spread => Strategy::Spread,
            Placement::Pack => Strategy::Pack(Box::new(Packer::new(width, config.gpu))),
        };
        let (layout, capacities, devices, reserved, masters) = Default::default();
        let room = Room::new(width, simd);
        Self {
            room,
            layout,
            strategy,
            gpu: config.gpu,
            offered: Totals::default(),
            capacities,
            devices,
            reserved,
            masters,
            large_racks: HashMap::new(),
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, slot: u32) {
        self.room.prefetch(slot);
        self.layout.prefetch(slot);
    }

    /// How much GPU a size has.
    #[inline(always)]
    pub fn gpus(&self, size: &Resources) -> u32 {
        self.gpu.map_or(0, |gpu| size.0[gpu])
    }

    /// Whether the room tree is all that a container of this size changes.
    #[inline(always)]
    fn is_plain(&self, size: &Resources) -> bool {
        matches!(self.strategy, Strategy::First) && self.gpus(size) == 0
    }

    /// As `take`, on the allocation path.
    #[inline(always)]
    pub fn grant<S: Simd>(&mut self, simd: S, slot: u32, size: &Resources, devices: u32) -> u32 {
        if !self.is_plain(size) {
            return self.take(slot, size, devices);
        }
        self.room.take(simd, slot, size);
        0
    }

    /// Takes room on a node, with the GPUs of a mask or else the tightest. Returns those that it took.
    pub fn take(&mut self, slot: u32, size: &Resources, mut devices: u32) -> u32 {
        if let gpus @ 1.. = self.gpus(size) {
            let own = &mut self.devices[slot as usize];
            devices = if devices == 0 { own.tightest(gpus) } else { devices };
            own.take(devices, gpus);
        }
        self.show(slot, self.room.free(slot) - (*size).into(), false);
        devices
    }

    #[inline(always)]
    pub fn give(&mut self, slot: u32, size: &Resources, devices: u32) {
        if self.is_plain(size) {
            return self.room.give(slot, size);
        }
        if let gpus @ 1.. = self.gpus(size) {
            self.devices[slot as usize].give(devices, gpus);
        }
        self.show(slot, self.room.free(slot) + (*size).into(), true);
    }

    /// Keeps room from other asks as it comes free.
    pub fn reserve(&mut self, slot: u32, size: &Resources, devices: u32) {
        self.shift_reserved(slot, (*size).into(), devices, false);
    }

    pub fn unreserve(&mut self, slot: u32, size: &Resources, devices: u32) {
        self.shift_reserved(slot, -Totals::from(*size), devices, true);
    }

    fn shift_reserved(&mut self, slot: u32, change: Totals, devices: u32, has_gained: bool) {
        tally(&mut self.reserved, slot, change);
        if devices != 0 {
            self.devices[slot as usize].reserved ^= devices;
        }
        self.show(slot, self.room.free(slot) - change, has_gained);
    }

    pub fn note_masters(&mut self, slot: u32, change: Totals) {
        tally(&mut self.masters, slot, change);
    }

    /// Brings every index up to date with a node's free room.
    #[inline(never)]
    fn show(&mut self, slot: u32, mut free: Totals, has_gained: bool) {
        let devices = self.devices(slot);
        self.gpu.into_iter().for_each(|gpu| free.0[gpu] = devices.largest().into());
        self.room.set_free(slot, &free);
        if has_gained {
            self.room.give(slot, &Resources::default());
        }
        match &mut self.strategy {
            Strategy::First => {}
            Strategy::Spread => self.room.tighten_above(slot),
            Strategy::Pack(packer) => {
                let (mut free, traits) = (free.clamped(), *self.room.traits(slot));
                self.gpu.into_iter().for_each(|gpu| free.0[gpu] = devices.free().sum());
                packer.update(slot, Some(NodeState { free, devices, traits }));
            }
        }
    }

    /// Gives a recorded node a slot, with nothing to offer until `resize`.
    pub fn join(
        &mut self,
        node: NodeId,
        rack: RackId,
        capacity: &Resources,
        traits: Traits,
    ) -> u32 {
        let pool = self.room.pool(traits, self.gpus(capacity) > 0);
        let slot = self.layout.join(node, rack, pool, &mut self.room);
        *entry(&mut self.capacities, slot) = Capacity::default();
        if self.gpu.is_some() {
            *entry(&mut self.devices, slot) = Devices::default();
        }
        self.room.set_free(slot, &Totals::default());
        slot
    }

    /// Returns whether no node of its pool has been as large. It must have no reservation.
    pub fn resize(&mut self, slot: u32, capacity: Resources) -> bool {
        let free = Totals::from(capacity) - self.used(slot);
        let known = &mut self.capacities[slot as usize];
        self.offered = self.offered + capacity.into() - known.now.into();
        known.now = capacity;
        known.undercut |= free.0.iter().any(|&amount| amount < 0);
        if let Some(gpu) = self.gpu {
            let devices = &mut self.devices[slot as usize];
            devices.count = capacity.0[gpu] / DEVICE;
            known.undercut |= devices.used() + devices.free().sum::<u32>() > capacity.0[gpu];
        }
        self.show(slot, free, true);
        self.room.note_capacity(slot, &capacity)
    }

    /// Moves a node of this shard, with its load, to a new slot, which must then be resized. It must
    /// have no reservation.
    pub fn relocate(&mut self, old: u32, rack: RackId, shard: usize, traits: Traits) -> u32 {
        let (node, capacity) = (self.layout.node(old), self.capacity(old));
        let (free, devices) = (self.room.free(old), self.devices(old));
        self.leave(old);
        self.layout.record(node, rack, shard);
        let new = self.join(node, rack, &capacity.now, traits);
        self.layout.recycle(old);
        self.offered = self.offered + capacity.now.into();
        self.capacities[new as usize] = capacity;
        self.devices.get_mut(new as usize).into_iter().for_each(|own| *own = devices);
        if let Some(masters) = self.masters.remove(&old) {
            self.masters.insert(new, masters);
        }
        self.room.set_free(new, &free);
        new
    }

    /// Notes that adopted containers may hold more than a node offers.
    pub fn excuse_load(&mut self, slot: u32) {
        let free = Totals::from(self.capacity(slot).now) - self.used(slot);
        self.capacities[slot as usize].undercut |= free.0.iter().any(|&amount| amount < 0);
    }

    /// It must have no reservation.
    pub fn leave(&mut self, slot: u32) {
        self.offered = self.offered - self.capacity(slot).now.into();
        self.layout.leave(slot);
        self.room.vacate(slot);
        if let Strategy::Pack(packer) = &mut self.strategy {
            packer.update(slot, None);
        }
    }

    pub fn capacity(&self, slot: u32) -> Capacity {
        self.capacities[slot as usize]
    }

    pub fn devices(&self, slot: u32) -> Devices {
        self.devices.get(slot as usize).copied().unwrap_or_default()
    }

    pub fn reserved(&self, slot: u32) -> Totals {
        self.reserved.get(&slot).copied().unwrap_or_default()
    }

    /// What its containers add up to.
    pub fn used(&self, slot: u32) -> Totals {
        let mut used =
            Totals::from(self.capacity(slot).now) - self.room.free(slot) - self.reserved(slot);
        self.gpu.into_iter().for_each(|gpu| used.0[gpu] = self.devices(slot).used().into());
        used
    }

    /// What it could have free once all but its masters have ended, beyond what is reserved.
    pub fn attainable(&self, slot: u32) -> Totals {
        let masters = self.masters.get(&slot).copied().unwrap_or_default();
        Totals::from(self.capacity(slot).now) - masters - self.reserved(slot)
    }

    /// What must end on a node before a size, on these GPUs, fits it, reservations aside.
    pub fn shortfall(&self, slot: u32, size: &Resources, devices: u32) -> Resources {
        let free = self.room.free(slot) + self.reserved(slot);
        let mut short = (Totals::from(*size) - free).clamped().least(size);
        if let Some(gpu) = self.gpu {
            short.0[gpu] = self.devices(slot).shortfall(devices, size.0[gpu]);
        }
        short
    }

    pub fn sketch(&self, slot: u32) -> Sketch {
        Sketch { free: self.room.free(slot), devices: self.devices(slot), gpu: self.gpu }
    }

    /// The slots that hold a node.
    pub fn slots(&self) -> impl Iterator<Item = u32> {
        (0..self.layout.span()).filter(|&slot| self.layout.is_present(slot))
    }
}
