//! One level of a room tree: blocks of sixteen cells, with a cache line for each resource of a block.

use super::FAN;
use crate::lanes;
use crate::prefetch::prefetch_at;
use crate::resources::Width;
use crate::{RESOURCES, Resources};
use fearless_simd::{i32x16, mask32x16, prelude::*};

/// Less than any ask needs, so an empty cell is never found.
pub(super) const ABSENT: i32 = i32::MIN;
/// Memory and CPU.
const USUAL: usize = 2;

#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Lanes([i32; FAN as usize]);

/// The usual resources are apart, so that a cluster which has no other pays for no loop.
#[derive(Debug)]
pub(super) struct Row {
    usual: Vec<[Lanes; USUAL]>,
    others: Vec<Lanes>,
    /// How many of those a block has.
    stride: usize,
}

/// What a cell must show. An ask may go where a resource that it does not use is overdrawn.
#[inline(always)]
fn threshold(need: u32) -> i32 {
    if need == 0 { ABSENT + 1 } else { need as i32 }
}

impl Row {
    pub fn new(width: Width) -> Self {
        Self { usual: Vec::new(), others: Vec::new(), stride: width.get() - USUAL }
    }

    pub fn resize(&mut self, blocks: u32) {
        let empty = Lanes([ABSENT; FAN as usize]);
        self.usual.resize(blocks as usize, [empty; USUAL]);
        self.others.resize(blocks as usize * self.stride, empty);
    }

    #[inline(always)]
    fn lanes(&self, block: u32, resource: usize) -> &Lanes {
        match resource.checked_sub(USUAL) {
            None => &self.usual[block as usize][resource],
            Some(other) => &self.others[block as usize * self.stride + other],
        }
    }

    #[inline(always)]
    fn each(&self, block: u32, mut visit: impl FnMut(usize, &Lanes)) {
        let [memory, cpu] = &self.usual[block as usize];
        visit(0, memory);
        visit(1, cpu);
        let mut other = 0;
        while other < self.stride {
            visit((USUAL + other) % RESOURCES, &self.others[block as usize * self.stride + other]);
            other += 1;
        }
    }

    #[inline(always)]
    fn each_mut(&mut self, block: u32, mut visit: impl FnMut(usize, &mut Lanes)) {
        let [memory, cpu] = &mut self.usual[block as usize];
        visit(0, memory);
        visit(1, cpu);
        let mut other = 0;
        while other < self.stride {
            let lanes = &mut self.others[block as usize * self.stride + other];
            visit((USUAL + other) % RESOURCES, lanes);
            other += 1;
        }
    }

    /// Fetches a block's memory and CPU, if there is such a block.
    #[inline(always)]
    pub fn prefetch(&self, block: u32) {
        (0..USUAL).for_each(|r| prefetch_at(self.usual.as_flattened(), block as usize * USUAL + r));
    }

    #[inline(always)]
    pub fn get(&self, index: u32, resource: usize) -> i32 {
        self.lanes(index / FAN, resource).0[(index % FAN) as usize]
    }

    /// The most of one resource in a block.
    #[inline(always)]
    pub fn most(&self, block: u32, resource: usize) -> i32 {
        self.lanes(block, resource).0.into_iter().fold(ABSENT, i32::max)
    }

    /// Visits each resource of one cell.
    #[inline(always)]
    pub fn change(&mut self, index: u32, mut change: impl FnMut(usize, &mut i32)) {
        self.each_mut(
            index / FAN,
            #[inline(always)]
            |r, lanes| change(r, &mut lanes.0[(index % FAN) as usize]),
        );
    }

    /// It stores whole vectors, since the next grant often compares the same block.
    #[inline(always)]
    pub fn subtract<S: Simd>(&mut self, simd: S, index: u32, size: &Resources) {
        let lane = lanes::narrow(simd, index as usize);
        self.each_mut(
            index / FAN,
            #[inline(always)]
            |r, Lanes(cells)| {
                let taken: i32x16<S> = (lane & size.0[r]).bitcast();
                (i32x16::load_array_ref(simd, cells) - taken).store_array(cells);
            },
        );
    }

    #[inline(always)]
    pub fn fits(&self, index: u32, need: &Resources) -> bool {
        let (lane, mut fits) = ((index % FAN) as usize, true);
        self.each(index / FAN, |r, lanes| fits &= lanes.0[lane] >= threshold(need.0[r]));
        fits
    }

    /// A bit for each cell of a block that shows enough.
    #[inline(always)]
    pub fn compare<S: Simd>(&self, simd: S, block: u32, need: &Resources) -> u32 {
        let mut fits = mask32x16::splat(simd, true);
        self.each(
            block,
            #[inline(always)]
            |r, lanes| fits &= i32x16::load_array_ref(simd, &lanes.0).simd_ge(threshold(need.0[r])),
        );
        fits.to_bitmask() as u32
    }

    /// Sets the bound at `index` to the truth about a block beneath it.
    #[inline(always)]
    pub fn tighten(&mut self, index: u32, beneath: &Row, block: u32) {
        self.change(
            index,
            #[inline(always)]
            |r, bound| *bound = beneath.most(block, r),
        );
    }
}
