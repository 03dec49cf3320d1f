//! The `pack` placement: put each ask where it leaves the most room that later asks can use.
//!
//! The idea is that of fragmentation gradient descent, or FGD (Weng et al., "Beware of
//! Fragmentation", USENIX ATC 2023): measure a node by how much of its free GPU a typical ask
//! could use, and choose the node and GPU where that measure falls least. The rest differs:
//!
//! - **The typical asks are learnt** from the latest ones ([`demand`]), not given in advance.
//! - **Starvation is seen coming** ([`worth`]). For FGD a GPU is usable while one more ask fits the
//!   node. Here that is half of the measure. The other half counts only the GPU that the free CPU
//!   and memory could feed, so a node loses worth as soon as it starts to run out of balance.
//! - **Nodes without GPUs are packed too.** Their worth is what copies of a typical ask would fill.
//!   An ask for no GPU goes to a node with GPUs only if it finds no other.
//! - **An emptier node costs a toll**, which keeps whole nodes free as work comes and goes.
//! - **Only a sample of the nodes is weighed** ([`index`]), so the weighing costs the same on any
//!   cluster. The best node may be missed, but if any node has room, one is found.
//!
//! The same calls give the same choices on every machine: the sampling has a fixed seed, and the
//! arithmetic a fixed order.

mod demand;
mod gauge;
mod index;
#[cfg(test)]
mod tests;
mod worth;

use crate::devices::Devices;
use crate::ids::entry;
use crate::resources::Width;
use crate::{DEVICE, Resources, Selector, Traits};
use demand::{Demand, Kind};
use fearless_simd::{Level, Simd, dispatch};
use gauge::Gauge;
use index::Index;
use smallvec::{SmallVec, smallvec};
use worth::Forecast;

/// The most nodes that are weighed for one container. Weighing more does not improve the packing.
const CANDIDATES: u32 = 32;

/// What a node has to offer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NodeState {
    /// The entry for GPUs is the total that is free on all of them.
    pub free: Resources,
    pub devices: Devices,
    pub traits: Traits,
}

impl NodeState {
    /// The node with a container more, which must fit.
    #[inline(always)]
    fn with(mut self, size: &Resources, mask: u32, gpus: u32) -> Self {
        self.free = Resources(std::array::from_fn(|r| self.free.0[r] - size.0[r]));
        self.devices.take(mask, gpus);
        self
    }
}

/// The recent asks of one sort, and what they foretell.
#[derive(Debug, Default)]
struct Stream {
    demand: Demand,
    /// `None` when it must be made again.
    forecast: Option<Forecast>,
}

#[derive(Debug)]
pub(crate) struct Packer {
    gauge: Gauge,
    /// By slot.
    nodes: Vec<Option<NodeState>>,
    index: Index,
    /// Values the nodes that have GPUs, once any have been asked for.
    with_gpus: Stream,
    /// Values the others.
    without_gpus: Stream,
    candidates: Vec<u32>,
    simd: Level,
}

impl Packer {
    pub fn new(width: Width, gpu: Option<usize>) -> Self {
        Self {
            gauge: Gauge::new(width, gpu),
            nodes: Vec::new(),
            index: Index::default(),
            with_gpus: Stream::default(),
            without_gpus: Stream::default(),
            candidates: Vec::new(),
            simd: Level::new(),
        }
    }

    /// Learns from an ask as it arrives.
    pub fn observe(&mut self, size: &Resources, selector: Selector, count: u32) {
        let stream =
            if self.gauge.gpus(size) > 0 { &mut self.with_gpus } else { &mut self.without_gpus };
        stream.demand.observe(Kind { size: *size, selector }, count);
        if stream.demand.has_moved() {
            stream.forecast = None;
        }
    }

    /// Follows every change to a node. `None` is one that has left or cannot be used.
    pub fn update(&mut self, slot: u32, node: Option<NodeState>) {
        self.index.remove(slot);
        *entry(&mut self.nodes, slot) = node;
        let Some(node) = node else { return };
        if self.gauge.measure(slot, &node.free) {
            self.without_gpus.forecast = None;
        }
        let mut room = node.free;
        if let Some(gpu) = self.gauge.gpu {
            room.0[gpu] = room.0[gpu].min(node.devices.largest());
        }
        self.index.insert(slot, &node, room);
    }

    /// A slot for one container, and the mask of its GPUs there. It is `None` only if no node that
    /// `accept` takes has room. Nothing is booked until the caller updates the node.
    pub fn choose(
        &mut self,
        size: &Resources,
        selector: Selector,
        accept: impl Fn(u32) -> bool,
    ) -> Option<(u32, u32)> {
        self.candidates.clear();
        self.index.sample(size, selector, CANDIDATES, |slot| {
            let accepted = accept(slot);
            self.candidates.extend(accepted.then_some(slot));
            accepted
        });
        dispatch!(self.simd, simd => self.cheapest(simd, size))
    }

    #[inline(always)]
    fn cheapest<S: Simd>(&mut self, simd: S, size: &Resources) -> Option<(u32, u32)> {
        let gauge = &self.gauge;
        let (gpus, share) = (gauge.gpus(size), gauge.dominant_share(size));
        let mut best = None;
        for &slot in &self.candidates {
            let node = self.nodes[slot as usize].as_ref().expect("the index has only live nodes");
            let has_devices = node.devices.count > 0;
            let for_gpus = has_devices && !self.with_gpus.demand.is_empty();
            let Stream { demand, forecast } =
                if for_gpus { &mut self.with_gpus } else { &mut self.without_gpus };
            let forecast =
                forecast.get_or_insert_with(|| Forecast::new(&demand.summarise(), gauge));
            let outlook = forecast.on(node.traits);
            let toll = share * outlook.toll(node, gauge);
            let before = outlook.worth(simd, node, gauge);
            for mask in masks(&node.devices, gpus) {
                let loss = before - outlook.worth(simd, &node.with(size, mask, gpus), gauge);
                let cost = (has_devices, loss + toll);
                if best.is_none_or(|(least, _)| cost < least) {
                    best = Some((cost, (slot, mask)));
                }
            }
        }
        best.map(|(_, place)| place)
    }
}

/// The ways to take an amount that fits: for a fraction, one GPU of each degree of fullness.
#[inline(always)]
fn masks(devices: &Devices, gpus: u32) -> SmallVec<[u32; 8]> {
    if gpus.is_multiple_of(DEVICE) {
        return smallvec![devices.tightest(gpus)];
    }
    let is_first = |device, free| devices.free().take(device).all(|other| other != free);
    let roomy = devices.free().enumerate().filter(|&(at, free)| free >= gpus && is_first(at, free));
    roomy.map(|(device, _)| 1 << device).collect()
}
