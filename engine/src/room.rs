//! Finding a node with room: a 16-way tree of per-resource maxima, searched by vector compares.
//!
//! The leaves are the nodes' exact free space, which is negative on a node that shrank below its
//! load. Inner levels are upper bounds: a release raises them, a grant leaves them, and a search
//! lowers those that mislead it.

use crate::prefetch::prefetch;
use crate::resources::Width;
use crate::{RESOURCES, Resources, Totals};
use fearless_simd::{Level, dispatch, i32x16, mask32x16, prelude::*};

/// Nodes in a block, and blocks beneath a block.
pub(crate) const FAN: u32 = 16;
/// Less than any ask needs, so an empty slot is never found.
const ABSENT: i32 = -1;
/// Enough for 2^32 slots.
const MAX_LEVELS: usize = 8;

/// One resource of one block: a cache line.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Lanes([i32; FAN as usize]);

#[derive(Debug)]
pub(crate) struct Room {
    /// Leaves first. Each holds, block after block, one `Lanes` per resource. The last is one block.
    levels: Vec<Vec<Lanes>>,
    width: Width,
    simd: Level,
    /// The most that any node has had free, by resource, on gaining room since `take_grown`.
    grown: [i32; RESOURCES],
}

impl Room {
    pub fn new(width: Width, simd: Level) -> Self {
        Self { levels: vec![Vec::new()], width, simd, grown: [ABSENT; RESOURCES] }
    }

    fn blocks(&self, level: usize) -> u32 {
        (self.levels[level].len() / self.width.get()) as u32
    }

    /// Adds a block of empty slots, and returns its number.
    pub fn add_block(&mut self) -> u32 {
        let mut blocks = self.blocks(0) + 1;
        for level in 0.. {
            let new_top = level == self.levels.len();
            if new_top {
                self.levels.push(Vec::new());
            }
            let empty = Lanes([ABSENT; FAN as usize]);
            self.levels[level].resize(blocks as usize * self.width.get(), empty);
            if new_top {
                self.tighten(level - 1, 0);
            }
            if blocks == 1 {
                break;
            }
            blocks = blocks.div_ceil(FAN);
        }
        self.blocks(0) - 1
    }

    #[inline(always)]
    fn lanes(&self, level: usize, block: u32) -> &[Lanes] {
        &self.levels[level][block as usize * self.width.get()..][..self.width.get().max(2)]
    }

    #[inline(always)]
    fn lanes_mut(&mut self, level: usize, block: u32) -> &mut [Lanes] {
        &mut self.levels[level][block as usize * self.width.get()..][..self.width.get().max(2)]
    }

    #[inline(always)]
    pub fn prefetch(&self, slot: u32) {
        let lanes = self.lanes(0, slot / FAN);
        self.width.each(|r| prefetch(&lanes[r]));
    }

    pub fn free(&self, slot: u32) -> Totals {
        let (lanes, mut free) = (self.lanes(0, slot / FAN), Totals::default());
        self.width.each(|r| free.0[r] = lanes[r].0[(slot % FAN) as usize].into());
        free
    }

    pub fn set_free(&mut self, slot: u32, free: &Totals) {
        for (lanes, &amount) in self.lanes_mut(0, slot / FAN).iter_mut().zip(&free.0) {
            lanes.0[(slot % FAN) as usize] = amount as i32;
        }
        self.give(slot, &Resources::default());
    }

    pub fn vacate(&mut self, slot: u32) {
        self.set_free(slot, &Totals([ABSENT.into(); RESOURCES]));
    }

    #[inline(always)]
    pub fn fits(&self, slot: u32, need: &Resources) -> bool {
        let (lanes, mut fits) = (self.lanes(0, slot / FAN), true);
        self.width.each(|r| fits &= lanes[r].0[(slot % FAN) as usize] >= need.0[r] as i32);
        fits
    }

    #[inline(always)]
    pub fn take(&mut self, slot: u32, size: &Resources) {
        let width = self.width;
        let lanes = self.lanes_mut(0, slot / FAN);
        width.each(|r| lanes[r].0[(slot % FAN) as usize] -= size.0[r] as i32);
    }

    #[inline(always)]
    pub fn give(&mut self, slot: u32, size: &Resources) {
        let Self { levels, width, grown, .. } = self;
        let (leaves, inner) = levels.split_first_mut().expect("there is always a leaf level");
        width.each(
            #[inline(always)]
            |r| {
                let at = |index: u32| (index / FAN) as usize * width.get() + r;
                let free = &mut leaves[at(slot)].0[(slot % FAN) as usize];
                *free += size.0[r] as i32;
                let (free, mut index) = (*free, slot);
                grown[r] = grown[r].max(free);
                for level in inner.iter_mut() {
                    index /= FAN;
                    let bound = &mut level[at(index)].0[(index % FAN) as usize];
                    *bound = free.max(*bound);
                }
            },
        );
    }

    /// A size that did not fit at the last call can fit now only if it fits this.
    pub fn take_grown(&mut self) -> Option<Resources> {
        let grown = std::mem::replace(&mut self.grown, [ABSENT; RESOURCES]);
        (grown[0] != ABSENT).then(|| Resources(grown.map(|amount| amount.max(0) as u32)))
    }

    /// A bound on the most that any node has free, by resource.
    pub fn largest(&self) -> Resources {
        let mut largest = Resources::default();
        for (amount, lanes) in largest.0.iter_mut().zip(&self.levels[self.levels.len() - 1]) {
            *amount = lanes.0.into_iter().fold(0, i32::max) as u32;
        }
        largest
    }

    /// A bit for each slot of a leaf block that has room.
    #[inline(always)]
    pub fn in_block<S: Simd>(&self, simd: S, block: u32, need: &Resources) -> u32 {
        self.compare(simd, 0, block, need)
    }

    #[inline(always)]
    fn compare<S: Simd>(&self, simd: S, level: usize, block: u32, need: &Resources) -> u32 {
        let (lanes, mut fits) = (self.lanes(level, block), mask32x16::splat(simd, true));
        self.width.each(
            #[inline(always)]
            |r| fits &= i32x16::load_array_ref(simd, &lanes[r].0).simd_ge(need.0[r] as i32),
        );
        fits.to_bitmask() as u32
    }

    /// The lowest slot with room that `accept` takes.
    pub fn find(&mut self, need: &Resources, accept: impl FnMut(u32) -> bool) -> Option<u32> {
        dispatch!(self.simd, simd => self.search(simd, need, accept))
    }

    #[inline(always)]
    fn search<S: Simd>(
        &mut self,
        simd: S,
        need: &Resources,
        mut accept: impl FnMut(u32) -> bool,
    ) -> Option<u32> {
        if self.levels[0].is_empty() {
            return None;
        }
        let top = self.levels.len() - 1;
        let (mut level, mut block, mut untried) = (top, 0, [0; MAX_LEVELS]);
        untried[top] = self.compare(simd, top, 0, need);
        loop {
            if untried[level] == 0 {
                if level == top {
                    return None;
                }
                self.tighten(level, block);
                (level, block) = (level + 1, block / FAN);
                continue;
            }
            let child = block * FAN + untried[level].trailing_zeros();
            untried[level] &= untried[level] - 1;
            if level > 0 {
                (level, block) = (level - 1, child);
                untried[level] = self.compare(simd, level, block, need);
            } else if accept(child) {
                return Some(child);
            }
        }
    }

    /// Lowers a block's bound in its parent to the truth.
    #[inline(always)]
    fn tighten(&mut self, level: usize, block: u32) {
        for r in 0..self.width.get() {
            let most = self.lanes(level, block)[r].0.into_iter().fold(ABSENT, i32::max);
            self.lanes_mut(level + 1, block / FAN)[r].0[(block % FAN) as usize] = most;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bracket::tests::instruction_sets;

    #[test]
    fn every_instruction_set_agrees_with_a_plain_scan() {
        for (simd, resources) in instruction_sets().into_iter().flat_map(|s| [(s, 2), (s, 5)]) {
            let mut rng = fastrand::Rng::with_seed(1);
            let mut size = |most| {
                Resources(std::array::from_fn(|r| if r < resources { rng.u32(..most) } else { 0 }))
            };
            let mut room = Room::new(Width::new(resources).unwrap(), simd);
            let mut free: Vec<Totals> = Vec::new();
            let mut held = std::collections::VecDeque::new();
            for turn in 0..6000 {
                if turn % 8 == 0 {
                    if free.len().is_multiple_of(16) {
                        room.add_block();
                    }
                    free.push(size(20).into());
                    room.set_free(free.len() as u32 - 1, &free[free.len() - 1]);
                }
                let need = size(22);
                let fits = |slot: &usize| {
                    !slot.is_multiple_of(7)
                        && (free[*slot] - need.into()).0.iter().all(|&left| left >= 0)
                };
                let expected = (0..free.len()).find(fits);
                assert_eq!(
                    room.find(&need, |slot| slot % 7 != 0),
                    expected.map(|slot| slot as u32)
                );
                if let Some(slot) = expected {
                    room.take(slot as u32, &need);
                    free[slot] = free[slot] - need.into();
                    held.push_back((slot, need));
                }
                if let Some((slot, size)) = held.pop_front_if(|_| turn % 9 == 0) {
                    room.give(slot as u32, &size);
                    free[slot] = free[slot] + size.into();
                }
            }
        }
    }
}
