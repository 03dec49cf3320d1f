//! A shard's nodes, and its directory of where all others are.
//!
//! A node has a *slot* in the room tree. Each block of sixteen slots holds nodes of one rack, so
//! trying a small rack is one vector compare.

use crate::ids::{NONE, entry};
use crate::locality::Place;
use crate::prefetch::prefetch;
use crate::resources::Width;
use crate::room::{FAN, Room};
use crate::{NodeId, RackId, Resources, Totals};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug)]
struct Address {
    /// `NONE` until it first joins.
    shard: u32,
    /// `NONE` unless it is here now.
    slot: u32,
    /// Where it last joined. It outlasts the node, whose neighbours are still the next best.
    rack: u32,
}

impl Default for Address {
    fn default() -> Self {
        Self { shard: NONE, slot: NONE, rack: NONE }
    }
}

#[derive(Debug, Default)]
struct Rack {
    blocks: SmallVec<[u32; 4]>,
    /// The shards that have had a node of it.
    shards: u64,
    vacant_slots: Vec<u32>,
}

/// Which node is where.
#[derive(Debug, Default)]
pub(super) struct Layout {
    directory: Vec<Address>,
    racks: Vec<Rack>,
    node_by_slot: Vec<NodeId>,
    rack_by_block: Vec<RackId>,
}

impl Layout {
    #[inline(always)]
    pub fn slot(&self, node: NodeId) -> Option<u32> {
        self.directory.get(node.0 as usize).map(|address| address.slot).filter(|&slot| slot != NONE)
    }

    #[inline(always)]
    pub fn node(&self, slot: u32) -> NodeId {
        self.node_by_slot[slot as usize]
    }

    #[inline(always)]
    pub fn rack(&self, slot: u32) -> RackId {
        self.rack_by_block[(slot / FAN) as usize]
    }

    /// The rack of a node of any shard.
    #[inline(always)]
    pub fn rack_of(&self, node: NodeId) -> Option<RackId> {
        let rack = self.directory.get(node.0 as usize)?.rack;
        (rack != NONE).then_some(RackId(rack))
    }

    #[inline(always)]
    pub fn blocks(&self, rack: RackId) -> &[u32] {
        self.racks.get(rack.0 as usize).map_or(&[], |rack| &rack.blocks)
    }

    /// The shards known to own a place.
    #[inline(always)]
    pub fn owners(&self, place: Place) -> u64 {
        match place {
            Place::Node(node) => {
                let shard = self.directory.get(node.0 as usize).map_or(NONE, |at| at.shard);
                1u64.checked_shl(shard).unwrap_or(0)
            }
            Place::Rack(rack) => self.racks.get(rack.0 as usize).map_or(0, |rack| rack.shards),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Capacity {
    pub now: Resources,
    /// Whether it has shrunk below its load, which alone excuses negative room.
    pub undercut: bool,
}

#[derive(Debug)]
pub(super) struct Nodes {
    pub room: Room,
    pub layout: Layout,
    capacities: Vec<Capacity>,
}

impl Nodes {
    pub fn new(width: Width, simd: fearless_simd::Level) -> Self {
        Self { room: Room::new(width, simd), layout: Layout::default(), capacities: Vec::new() }
    }

    #[inline(always)]
    pub fn prefetch(&self, node: NodeId) {
        if let Some(slot) = self.layout.slot(node) {
            self.room.prefetch(slot);
            prefetch(&self.layout.node_by_slot[slot as usize]);
        }
    }

    /// Notes who owns a node.
    pub fn record(&mut self, node: NodeId, rack: RackId, shard: usize) {
        *entry(&mut self.layout.directory, node.0) =
            Address { shard: shard as u32, slot: NONE, rack: rack.0 };
        entry(&mut self.layout.racks, rack.0).shards |= 1 << shard;
    }

    /// Gives a recorded node a slot here.
    pub fn join(&mut self, node: NodeId, rack_id: RackId, capacity: Resources) -> u32 {
        let Layout { directory, racks, node_by_slot, rack_by_block } = &mut self.layout;
        let rack = &mut racks[rack_id.0 as usize];
        let slot = rack.vacant_slots.pop().unwrap_or_else(|| {
            let block = self.room.add_block();
            rack.blocks.push(block);
            rack.vacant_slots.extend((1..FAN).rev().map(|lane| block * FAN + lane));
            rack_by_block.push(rack_id);
            node_by_slot.resize(rack_by_block.len() * FAN as usize, NodeId(NONE));
            block * FAN
        });
        directory[node.0 as usize].slot = slot;
        node_by_slot[slot as usize] = node;
        *entry(&mut self.capacities, slot) = Capacity { now: capacity, undercut: false };
        self.room.set_free(slot, &capacity.into());
        slot
    }

    pub fn resize(&mut self, slot: u32, capacity: Resources) {
        let free = Totals::from(capacity) - self.used(slot);
        let known = &mut self.capacities[slot as usize];
        known.now = capacity;
        known.undercut |= free.0.iter().any(|&amount| amount < 0);
        self.room.set_free(slot, &free);
    }

    /// Empties a slot, which is not used again until `recycle`.
    pub fn leave(&mut self, slot: u32) {
        let node = std::mem::replace(&mut self.layout.node_by_slot[slot as usize], NodeId(NONE));
        self.layout.directory[node.0 as usize].slot = NONE;
        self.room.vacate(slot);
    }

    pub fn recycle(&mut self, slot: u32) {
        let rack = self.layout.rack(slot);
        self.layout.racks[rack.0 as usize].vacant_slots.push(slot);
    }

    pub fn is_present(&self, slot: u32) -> bool {
        self.layout.node(slot) != NodeId(NONE)
    }

    pub fn capacity(&self, slot: u32) -> Capacity {
        self.capacities[slot as usize]
    }

    pub fn used(&self, slot: u32) -> Totals {
        Totals::from(self.capacity(slot).now) - self.room.free(slot)
    }

    /// The slots that hold a node.
    pub fn slots(&self) -> impl Iterator<Item = u32> {
        (0..self.capacities.len() as u32).filter(|&slot| self.is_present(slot))
    }
}
