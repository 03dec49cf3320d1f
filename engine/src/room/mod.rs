//! Finding a node with room: 16-way trees of per-resource maxima, searched by vector compares.
//!
//! The leaves are the nodes' exact free space, which is negative where a node is reserved or has
//! shrunk below its load. Nodes of one label and GPU model form a *pool*, with a tree of its own.
//! Inner levels are upper bounds: a release raises them, a grant leaves them, and a search lowers
//! those that mislead it.

mod row;

use crate::ids::bits;
use crate::lanes;
use crate::prefetch::prefetch_at;
use crate::resources::Width;
use crate::{RESOURCES, Resources, Selector, Totals, Traits};
use fearless_simd::{Level, Simd, dispatch};
use row::{ABSENT, Row};

/// Nodes in a block, and blocks beneath a block.
pub(crate) const FAN: u32 = lanes::FAN as u32;
/// Enough for 2^32 slots.
const MAX_LEVELS: usize = 8;

#[derive(Debug)]
struct Pool {
    traits: Traits,
    has_gpus: bool,
    /// Its place in `Room::preference`.
    turn: u32,
    /// Its leaf blocks.
    blocks: Vec<u32>,
    /// Lowest first. The last is one block.
    levels: Vec<Row>,
    /// The most that any node has had free, by resource, on gaining room since `take_grown`.
    grown: [i32; RESOURCES],
    /// The most of each resource that any node has ever offered.
    largest_node: Resources,
}

#[derive(Clone, Copy, Debug)]
struct Block {
    traits: Traits,
    pool: u32,
    /// Its place among its pool's blocks.
    position: u32,
}

#[derive(Debug)]
pub(crate) struct Room {
    leaves: Row,
    blocks: Vec<Block>,
    pools: Vec<Pool>,
    /// Pools in the order in which they are tried, so that what is scarce or lent is used last.
    preference: Vec<u32>,
    /// The pools that have gained room.
    grown: Vec<u32>,
    /// How often a node has. While this stands, a search need not go back over what it has passed.
    gains: u64,
    width: Width,
    simd: Level,
}

impl Room {
    pub fn new(width: Width, simd: Level) -> Self {
        let (blocks, pools, preference, grown) = Default::default();
        Self { leaves: Row::new(width), blocks, pools, preference, grown, gains: 0, width, simd }
    }

    /// The number of the pool of such nodes, which is made if need be.
    pub fn pool(&mut self, traits: Traits, has_gpus: bool) -> u32 {
        let known = self.pools.iter().position(|p| p.traits == traits && p.has_gpus == has_gpus);
        known.unwrap_or_else(|| {
            let (blocks, levels, largest_node) = Default::default();
            let grown = [ABSENT; RESOURCES];
            self.preference.push(self.pools.len() as u32);
            self.pools.push(Pool {
                traits,
                has_gpus,
                turn: 0,
                blocks,
                levels,
                grown,
                largest_node,
            });
            let pools = &self.pools;
            self.preference
                .sort_by_key(|&p| (pools[p as usize].traits.label, pools[p as usize].has_gpus));
            (0..).zip(&self.preference).for_each(|(turn, &p)| self.pools[p as usize].turn = turn);
            self.pools.len() - 1
        }) as u32
    }

    /// Adds a block of empty slots to a pool, and returns its number.
    pub fn add_block(&mut self, number: u32) -> u32 {
        let (pool, block) = (&mut self.pools[number as usize], self.blocks.len() as u32);
        let position = pool.blocks.len() as u32;
        self.blocks.push(Block { traits: pool.traits, pool: number, position });
        self.leaves.resize(block + 1);
        pool.blocks.push(block);
        let mut blocks = position + 1;
        for level in 0.. {
            blocks = blocks.div_ceil(FAN);
            let is_new = level == pool.levels.len();
            pool.levels.extend(is_new.then(|| Row::new(self.width)));
            let (lower, upper) = pool.levels.split_at_mut(level);
            upper[0].resize(blocks);
            if let Some(old_top) = lower.last().filter(|_| is_new) {
                upper[0].tighten(0, old_top, 0);
            }
            if blocks == 1 {
                break;
            }
        }
        block
    }

    #[inline(always)]
    pub fn traits(&self, slot: u32) -> &Traits {
        &self.blocks[(slot / FAN) as usize].traits
    }

    pub fn pool_of(&self, slot: u32) -> u32 {
        self.blocks[(slot / FAN) as usize].pool
    }

    /// Notes what a node offers. Returns whether its pool has had no node as large.
    pub fn note_capacity(&mut self, slot: u32, capacity: &Resources) -> bool {
        let pool = self.pool_of(slot) as usize;
        let largest = &mut self.pools[pool].largest_node;
        !capacity.fits(&std::mem::replace(largest, largest.most(capacity)))
    }

    /// For each pool that a selector takes, a bound on what one of its nodes offers.
    pub fn largest_nodes(&self, selector: Selector) -> impl Iterator<Item = &Resources> {
        let pools = self.pools.iter().filter(move |pool| selector.accepts(&pool.traits));
        pools.map(|pool| &pool.largest_node)
    }

    #[inline(always)]
    pub fn gains(&self) -> u64 {
        self.gains
    }

    /// How many leaf blocks there are.
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// The slot may be `NONE`.
    #[inline(always)]
    pub fn prefetch(&self, slot: u32) {
        self.leaves.prefetch(slot / FAN);
        prefetch_at(&self.blocks, (slot / FAN) as usize);
    }

    pub fn free(&self, slot: u32) -> Totals {
        let mut free = Totals::default();
        self.width.each(|r| free.0[r] = self.leaves.get(slot, r).into());
        free
    }

    /// The caller must `give` nothing afterwards if this is more of anything.
    pub fn set_free(&mut self, slot: u32, free: &Totals) {
        self.leaves.change(slot, |r, cell| *cell = free.0[r] as i32);
    }

    pub fn vacate(&mut self, slot: u32) {
        self.set_free(slot, &Totals([ABSENT.into(); RESOURCES]));
    }

    #[inline(always)]
    pub fn fits(&self, slot: u32, need: &Resources) -> bool {
        self.leaves.fits(slot, need)
    }

    #[inline(always)]
    pub fn take<S: Simd>(&mut self, simd: S, slot: u32, size: &Resources) {
        self.leaves.subtract(simd, slot, size);
    }

    #[inline(always)]
    pub fn give(&mut self, slot: u32, size: &Resources) {
        let Block { pool, position, .. } = self.blocks[(slot / FAN) as usize];
        let Pool { levels, grown, .. } = &mut self.pools[pool as usize];
        if grown[0] == ABSENT {
            self.grown.push(pool);
        }
        self.gains += 1;
        let (mut free, mut index) = ([0; RESOURCES], position);
        self.leaves.change(slot, |r, cell| {
            *cell += size.0[r] as i32;
            (free[r], grown[r]) = (*cell, grown[r].max(*cell));
        });
        for level in levels {
            level.change(index, |r, bound| *bound = free[r].max(*bound));
            index /= FAN;
        }
    }

    /// A pool that has gained room. A size that did not fit it before can now only if it fits this.
    pub fn take_grown(&mut self) -> Option<(Traits, Resources)> {
        let pool = &mut self.pools[self.grown.pop()? as usize];
        let grown = std::mem::replace(&mut pool.grown, [ABSENT; RESOURCES]);
        Some((pool.traits, Resources(grown.map(|amount| amount.max(0) as u32))))
    }

    /// A bound on the most that any node of a selector has free, by resource.
    pub fn largest(&self, selector: Selector) -> Resources {
        let mut largest = Resources::default();
        let pools = self.pools.iter().filter(|pool| selector.accepts(&pool.traits));
        for top in pools.filter_map(|pool| pool.levels.last()) {
            self.width.each(|r| largest.0[r] = top.most(0, r).max(largest.0[r] as i32) as u32);
        }
        largest
    }

    /// A bit for each slot of a leaf block that has room.
    #[inline(always)]
    pub fn in_block<S: Simd>(&self, simd: S, block: u32, need: &Resources) -> u32 {
        self.leaves.compare(simd, block, need)
    }

    pub fn has(&mut self, need: &Resources, selector: Selector) -> bool {
        self.find(need, selector, |_| true).is_some()
    }

    /// The first slot with room that `accept` takes.
    pub fn find(
        &mut self,
        need: &Resources,
        selector: Selector,
        accept: impl FnMut(u32) -> bool,
    ) -> Option<u32> {
        dispatch!(self.simd, simd => self.find_after(simd, None, need, selector, accept))
    }

    /// As `find`, among the blocks that come after one.
    #[inline(always)]
    pub fn find_after<S: Simd>(
        &mut self,
        simd: S,
        block: Option<u32>,
        need: &Resources,
        selector: Selector,
        mut accept: impl FnMut(u32) -> bool,
    ) -> Option<u32> {
        let first = |_: &Row, _: u32, lanes: u32| lanes.trailing_zeros();
        let block = block.map(|block| self.blocks[block as usize]);
        let turn = block.map_or(0, |block| self.pools[block.pool as usize].turn);
        let mut after = block.map(|block| block.position);
        for &pool in &self.preference[turn as usize..] {
            let (pool, after) = (&mut self.pools[pool as usize], after.take());
            let query = Query { leaves: &self.leaves, need, after };
            if selector.accepts(&pool.traits)
                && let Some(slot) = pool.search(simd, query, first, &mut accept)
            {
                return Some(slot);
            }
        }
        None
    }

    /// The slot with room, and the most of one resource free, that `accept` takes. It is exact if
    /// `tighten_above` has followed each grant and the roomiest node has enough of all else.
    pub fn find_roomiest(
        &mut self,
        need: &Resources,
        selector: Selector,
        resource: usize,
        mut accept: impl FnMut(u32) -> bool,
    ) -> Option<u32> {
        let most = |row: &Row, block: u32, lanes: u32| {
            let lanes = bits(lanes.into()).map(|lane| lane as u32);
            lanes.min_by_key(|lane| !row.get(block * FAN + lane, resource)).unwrap_or(0)
        };
        let Self { pools, leaves, .. } = self;
        let pools = pools.iter_mut().filter(|pool| selector.accepts(&pool.traits));
        let found = pools.filter_map(|pool| {
            let query = Query { leaves, need, after: None };
            let slot = dispatch!(self.simd, simd => pool.search(simd, query, most, &mut accept))?;
            let free = leaves.get(slot, resource);
            Some((pool.traits.label != selector.label, !free, slot))
        });
        found.min().map(|(.., slot)| slot)
    }

    /// Makes the bounds above a slot exact.
    pub fn tighten_above(&mut self, slot: u32) {
        let Block { pool, position: mut index, .. } = self.blocks[(slot / FAN) as usize];
        let (mut beneath, mut block) = (&self.leaves, slot / FAN);
        for level in &mut self.pools[pool as usize].levels {
            level.tighten(index, beneath, block);
            (beneath, block, index) = (level, index / FAN, index / FAN);
        }
    }
}

#[derive(Clone, Copy)]
struct Query<'a> {
    leaves: &'a Row,
    need: &'a Resources,
    /// The position of the last leaf block to leave out.
    after: Option<u32>,
}

impl Pool {
    /// Goes depth first. `pick` chooses among the lanes of a block that are left to try.
    #[inline(always)]
    fn search<S: Simd>(
        &mut self,
        simd: S,
        Query { leaves, need, after }: Query<'_>,
        pick: impl Fn(&Row, u32, u32) -> u32,
        accept: &mut impl FnMut(u32) -> bool,
    ) -> Option<u32> {
        let top = self.levels.len().checked_sub(1)?;
        let (mut level, mut block, mut untried) = (top, 0, [0; MAX_LEVELS]);
        if let Some(mut index) = after {
            (level, block) = (0, index / FAN);
            for (row, untried) in self.levels.iter().zip(&mut untried) {
                *untried = row.compare(simd, index / FAN, need) & !1 << (index % FAN);
                index /= FAN;
            }
        } else {
            untried[top] = self.levels[top].compare(simd, 0, need);
        }
        loop {
            if untried[level] == 0 {
                let [row, above, ..] = &mut self.levels[level..] else { return None };
                above.tighten(block, row, block);
                (level, block) = (level + 1, block / FAN);
                continue;
            }
            let lane = pick(&self.levels[level], block, untried[level]);
            untried[level] &= !(1 << lane);
            let child = block * FAN + lane;
            if level > 0 {
                (level, block) = (level - 1, child);
                untried[level] = self.levels[level].compare(simd, block, need);
                continue;
            }
            let leaf = self.blocks[child as usize];
            let mut roomy = leaves.compare(simd, leaf, need);
            while roomy != 0 {
                let lane = pick(leaves, leaf, roomy);
                if accept(leaf * FAN + lane) {
                    return Some(leaf * FAN + lane);
                }
                roomy &= !(1 << lane);
            }
            self.levels[0].tighten(child, leaves, leaf);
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
                        let pool = room.pool(Traits::default(), false);
                        room.add_block(pool);
                    }
                    free.push(size(20).into());
                    room.set_free(free.len() as u32 - 1, &free[free.len() - 1]);
                    room.give(free.len() as u32 - 1, &Resources::default());
                }
                let need = size(22);
                let fits = |slot: &usize| {
                    !slot.is_multiple_of(7)
                        && (free[*slot] - need.into()).0.iter().all(|&left| left >= 0)
                };
                let expected = (0..free.len()).find(fits);
                assert_eq!(
                    room.find(&need, Selector::default(), |slot| slot % 7 != 0),
                    expected.map(|slot| slot as u32)
                );
                if let Some(slot) = expected {
                    let block = Some(slot as u32 / FAN);
                    let next =
                        ((slot / 16 + 1) * 16..free.len()).find(fits).map(|slot| slot as u32);
                    let found = dispatch!(simd, simd => room.find_after(simd, block, &need, Selector::default(), |slot| slot % 7 != 0));
                    assert_eq!(found, next);
                    dispatch!(simd, simd => room.take(simd, slot as u32, &need));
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
