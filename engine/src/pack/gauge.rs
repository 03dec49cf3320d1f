//! Comparing amounts of different resources, as shares of the largest node.

use crate::resources::Width;
use crate::{RESOURCES, Resources};

#[derive(Debug)]
pub(super) struct Gauge {
    pub width: Width,
    pub gpu: Option<usize>,
    /// By resource, the share that one unit is of the most that a node has had free, or else 0.
    unit: [f32; RESOURCES],
    largest: Resources,
}

impl Gauge {
    pub fn new(width: Width, gpu: Option<usize>) -> Self {
        Self { width, gpu, unit: [0.0; RESOURCES], largest: Resources::default() }
    }

    /// Takes a node into account, and says whether that changed the shares.
    pub fn widen(&mut self, free: &Resources) -> bool {
        let wider = !free.fits(&self.largest);
        if wider {
            self.largest = self.largest.greatest(free);
            self.unit = self.largest.0.map(|most| if most > 0 { 1.0 / most as f32 } else { 0.0 });
        }
        wider
    }

    #[inline(always)]
    pub fn gpus(&self, size: &Resources) -> u32 {
        self.gpu.map_or(0, |gpu| size.0[gpu])
    }

    /// The share of a node that a thousandth of a GPU is.
    #[inline(always)]
    pub fn gpu_unit(&self) -> f32 {
        self.gpu.map_or(0.0, |gpu| self.unit[gpu])
    }

    pub fn dominant_share(&self, size: &Resources) -> f32 {
        self.shares(size).fold(0.0, f32::max)
    }

    #[inline(always)]
    pub fn mean_share(&self, size: &Resources) -> f32 {
        self.shares(size).sum::<f32>() / self.width.get() as f32
    }

    #[inline(always)]
    fn shares(&self, size: &Resources) -> impl Iterator<Item = f32> {
        (0..self.width.get()).map(|r| size.0[r] as f32 * self.unit[r])
    }
}
