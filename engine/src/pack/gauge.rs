//! Comparing amounts of different resources, as shares of an average node.

use crate::ids::entry;
use crate::resources::Width;
use crate::{RESOURCES, Resources};

#[derive(Debug)]
pub(super) struct Gauge {
    pub width: Width,
    pub gpu: Option<usize>,
    /// By slot, the most that has been free there, which stands for its capacity.
    peaks: Vec<Resources>,
    /// By resource, how many slots have any, and how much they have in all.
    stock: [(u32, u64); RESOURCES],
    /// By resource, the share that one unit is, or 0 if no node has any.
    unit: [f32; RESOURCES],
}

impl Gauge {
    pub fn new(width: Width, gpu: Option<usize>) -> Self {
        Self { width, gpu, peaks: Vec::new(), stock: Default::default(), unit: Default::default() }
    }

    /// Takes a node into account, and says whether that changed the shares.
    pub fn measure(&mut self, slot: u32, free: &Resources) -> bool {
        let peak = entry(&mut self.peaks, slot);
        if free.fits(peak) {
            return false;
        }
        for r in (0..RESOURCES).filter(|&r| free.0[r] > peak.0[r]) {
            let (holders, total) = &mut self.stock[r];
            *holders += u32::from(peak.0[r] == 0);
            *total += u64::from(free.0[r] - peak.0[r]);
            self.unit[r] = *holders as f32 / *total as f32;
        }
        *peak = peak.most(free);
        true
    }

    #[inline(always)]
    pub fn gpus(&self, size: &Resources) -> u32 {
        self.gpu.map_or(0, |gpu| size.0[gpu])
    }

    /// The share that a thousandth of a GPU is.
    #[inline(always)]
    pub fn gpu_unit(&self) -> f32 {
        self.gpu.map_or(0.0, |gpu| self.unit[gpu])
    }

    pub fn dominant_share(&self, size: &Resources) -> f32 {
        (0..self.width.get()).map(|r| self.share(size, r)).fold(0.0, f32::max)
    }

    /// The mean of the shares of memory and CPU, which every node has.
    #[inline(always)]
    pub fn basic_share(&self, size: &Resources) -> f32 {
        (self.share(size, 0) + self.share(size, 1)) * 0.5
    }

    #[inline(always)]
    fn share(&self, size: &Resources, resource: usize) -> f32 {
        size.0[resource] as f32 * self.unit[resource]
    }
}
