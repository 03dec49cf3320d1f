//! A tournament: which of many children has the lowest rank, among those that want an open class.
//!
//! Each child has a rank and a mask of the size classes that it waits for. One vector operation
//! plays a block of sixteen, and a few blocks are played in a row. More are stacked in a tree whose
//! inner entries are bounds (a rank no higher, a mask no smaller than the truth), which a search
//! tightens as it meets them.

use crate::MAX_RANK;
use crate::ids::NONE;
use crate::prefetch::prefetch;
use fearless_simd::{mask32x16, mask64x8, prelude::*, u32x16, u64x8};

const FAN: usize = 16;
/// Up to this many blocks need no tree.
const ROW: usize = 4;
const LANE: u64 = FAN as u64 - 1;

#[derive(Clone, Debug)]
#[repr(C, align(64))]
struct Block {
    /// The rank above the lane's number, so that the least key also says whose it is.
    keys: [[u64; FAN / 2]; 2],
    masks: [u32; FAN],
    /// In a leaf, the child. In an inner block, `NONE` unless the lane is listed in `narrowed`.
    children: [u32; FAN],
}

impl Block {
    const EMPTY: Self = Self { keys: [[u64::MAX; 8]; 2], masks: [0; FAN], children: [NONE; FAN] };

    /// Bounds that hold for these blocks.
    fn above(blocks: &[Block]) -> Self {
        let mut above = Self::EMPTY;
        for (lane, block) in blocks.iter().enumerate() {
            (*above.key(lane), above.masks[lane]) = (key(0, lane), block.wanted());
        }
        above
    }

    #[inline(always)]
    fn key(&mut self, lane: usize) -> &mut u64 {
        &mut self.keys.as_flattened_mut()[lane % FAN]
    }

    #[inline(always)]
    fn least<S: Simd>(&self, simd: S, open: u32) -> Option<u64> {
        let playing = (u32x16::load_array_ref(simd, &self.masks) & open).simd_ne(0).to_bitmask();
        if playing == 0 {
            return None;
        }
        let out = u64x8::splat(simd, u64::MAX);
        let low = u64x8::load_array_ref(simd, &self.keys[0]);
        let high = u64x8::load_array_ref(simd, &self.keys[1]);
        let low = mask64x8::from_bitmask(simd, playing).select(low, out);
        let high = mask64x8::from_bitmask(simd, playing >> 8).select(high, out);
        Some(low.min(high).reduce_min())
    }

    #[inline(always)]
    fn wanted(&self) -> u32 {
        self.masks.iter().fold(0, |all, mask| all | mask)
    }
}

#[inline(always)]
fn key(rank: u64, lane: usize) -> u64 {
    (rank.min(MAX_RANK) * FAN as u64) | (lane % FAN) as u64
}

/// The part of a bracket that only a tree has.
#[derive(Debug, Default)]
struct Tree {
    /// The levels between the leaves and the top block, lowest first.
    levels: Vec<Vec<Block>>,
    /// Blocks whose bound was raised past children that were out of play.
    narrowed: Vec<(usize, usize)>,
    /// The classes that were open at the last search.
    open: u32,
}

#[derive(Debug)]
#[repr(C)]
pub(crate) struct Bracket {
    /// The only block, or the top of the tree.
    top: Block,
    /// Empty until there are over sixteen children.
    leaves: Vec<Block>,
    tree: Option<Box<Tree>>,
    /// One more than the highest seat ever given out.
    span: u32,
    vacant: Vec<u32>,
}

impl Default for Bracket {
    fn default() -> Self {
        Self { top: Block::EMPTY, leaves: Vec::new(), tree: None, span: 0, vacant: Vec::new() }
    }
}

impl Bracket {
    pub fn len(&self) -> usize {
        self.span as usize - self.vacant.len()
    }

    #[inline(always)]
    pub fn has_rivals(&self) -> bool {
        self.span > 1
    }

    /// Seats a child that wants nothing yet.
    pub fn seat(&mut self, child: u32) -> u32 {
        let seat = self.vacant.pop().unwrap_or_else(|| {
            self.span += 1;
            self.grow();
            self.span - 1
        });
        self.block(0, seat as usize / FAN).children[seat as usize % FAN] = child;
        seat
    }

    fn grow(&mut self) {
        let mut blocks = (self.span as usize).div_ceil(FAN);
        if blocks == self.leaves.len().max(1) {
            return;
        }
        if self.leaves.is_empty() {
            self.leaves.push(std::mem::replace(&mut self.top, Block::EMPTY));
        }
        self.leaves.push(Block::EMPTY);
        if blocks <= ROW {
            return;
        }
        let tree = self.tree.get_or_insert_with(|| {
            self.top = Block::above(&self.leaves);
            Box::default()
        });
        for level in 0.. {
            blocks = blocks.div_ceil(FAN);
            if blocks == 1 {
                return;
            }
            if level == tree.levels.len() {
                tree.levels.push(vec![self.top.clone()]);
                self.top = Block::above(&tree.levels[level]);
            }
            tree.levels[level].resize(blocks, Block::EMPTY);
        }
    }

    pub fn unseat(&mut self, seat: u32) {
        self.set(seat, MAX_RANK, 0);
        self.block(0, seat as usize / FAN).children[seat as usize % FAN] = NONE;
        self.vacant.push(seat);
    }

    /// The level of the top of a tree.
    fn depth(&self) -> usize {
        self.tree.as_ref().map_or(0, |tree| 1 + tree.levels.len())
    }

    #[inline(always)]
    fn block(&mut self, level: usize, index: usize) -> &mut Block {
        let lower = match level {
            0 => self.leaves.get_mut(index),
            _ => self
                .tree
                .as_mut()
                .and_then(|tree| tree.levels.get_mut(level - 1))
                .map(|blocks| &mut blocks[index]),
        };
        lower.unwrap_or(&mut self.top)
    }

    #[inline(always)]
    pub fn prefetch_row(&self) {
        self.leaves.iter().take(ROW).for_each(prefetch);
    }

    /// Every child, with its rank and mask.
    pub fn entries(&self) -> impl Iterator<Item = (u32, u64, u32)> {
        let leaves =
            if self.leaves.is_empty() { std::slice::from_ref(&self.top) } else { &self.leaves };
        let lanes = leaves.iter().flat_map(|b| {
            (0..FAN).map(|i| (b.children[i], b.keys.as_flattened()[i] / FAN as u64, b.masks[i]))
        });
        lanes.filter(|&(child, ..)| child != NONE)
    }

    #[inline(always)]
    pub fn set(&mut self, seat: u32, rank: u64, mask: u32) {
        let seat = seat as usize;
        let leaf = self.block(0, seat / FAN);
        (*leaf.key(seat), leaf.masks[seat % FAN]) = (key(rank, seat), mask);
        if self.tree.is_some() {
            self.loosen(0, seat / FAN, rank, mask);
        }
    }

    /// As `set`, for an entry that is about to be searched. It stores whole vectors, because a wide
    /// load of a narrow store waits for everything before that store to finish.
    #[inline(always)]
    pub fn set_before_search<S: Simd>(&mut self, simd: S, seat: u32, rank: u64, mask: u32) {
        if self.span == 1 || self.tree.is_some() {
            return self.set(seat, rank, mask);
        }
        let (Block { keys, masks, .. }, seat) =
            (self.block(0, seat as usize / FAN), seat as usize % FAN);
        let keys = &mut keys[seat / 8];
        let lane = mask64x8::from_bitmask(simd, 1 << (seat % 8));
        lane.select(u64x8::splat(simd, key(rank, seat)), u64x8::load_array_ref(simd, keys))
            .store_array(keys);
        let lane = mask32x16::from_bitmask(simd, 1 << seat);
        lane.select(u32x16::splat(simd, mask), u32x16::load_array_ref(simd, masks))
            .store_array(masks);
    }

    /// Makes the bounds above a block hold for a child of this rank and mask.
    fn loosen(&mut self, level: usize, mut index: usize, rank: u64, mask: u32) {
        for level in level + 1..=self.depth() {
            let parent = self.block(level, index / FAN);
            *parent.key(index) = key(rank, index).min(*parent.key(index));
            parent.masks[index % FAN] |= mask;
            index /= FAN;
        }
    }

    /// At least the classes that any child wants. After a search that found none, none that was open.
    #[inline(always)]
    pub fn wanted(&self) -> u32 {
        let row = if self.tree.is_none() { &self.leaves[..] } else { &[] };
        row.iter().fold(self.top.wanted(), |all, block| all | block.wanted())
    }

    /// The child of lowest rank that wants an open class, or `NONE`.
    #[inline(always)]
    pub fn best<S: Simd>(&mut self, simd: S, open: u32) -> u32 {
        if self.span == 1 {
            return if self.top.masks[0] & open == 0 { NONE } else { self.top.children[0] };
        }
        if !self.leaves.is_empty() {
            return simd.vectorize(
                #[inline(always)]
                || self.search(simd, open),
            );
        }
        self.top.least(simd, open).map_or(NONE, |key| self.top.children[(key & LANE) as usize])
    }

    #[inline(always)]
    fn search<S: Simd>(&mut self, simd: S, open: u32) -> u32 {
        if self.tree.is_none() {
            let (mut least, mut winner) = (u64::MAX, NONE);
            for block in &self.leaves {
                let key = block.least(simd, open).unwrap_or(u64::MAX);
                let child = block.children[(key & LANE) as usize];
                (least, winner) = if key < least { (key, child) } else { (least, winner) };
            }
            return winner;
        }
        self.reopen(open);
        let top = self.depth();
        let (mut level, mut index) = (top, 0);
        loop {
            let least = self.block(level, index).least(simd, open);
            if level < top && self.tighten(level, index, least, open) {
                (level, index) = (level + 1, index / FAN);
                continue;
            }
            let Some(lane) = least.map(|key| (key & LANE) as usize) else { return NONE };
            if level == 0 {
                return self.block(0, index).children[lane];
            }
            (level, index) = (level - 1, index * FAN + lane);
        }
    }

    /// Corrects what a block's parent says of it. Returns whether that had misled the search.
    #[inline(always)]
    fn tighten(&mut self, level: usize, index: usize, least: Option<u64>, open: u32) -> bool {
        let wanted = self.block(level, index).wanted();
        let (parent, lane) = (self.block(level + 1, index / FAN), index % FAN);
        parent.masks[lane] = wanted;
        let Some(truth) = least.map(|key| key & !LANE | lane as u64) else { return true };
        let misled = std::mem::replace(parent.key(lane), truth) < truth;
        if wanted & !open != 0
            && std::mem::replace(&mut parent.children[lane], 0) == NONE
            && let Some(tree) = &mut self.tree
        {
            tree.narrowed.push((level, index));
        }
        misled
    }

    /// Drops the bounds that held only while some class was closed.
    fn reopen(&mut self, open: u32) {
        let Some(tree) = &mut self.tree else { return };
        if open & !std::mem::replace(&mut tree.open, open) == 0 {
            return;
        }
        while let Some((level, index)) = self.tree.as_mut().and_then(|tree| tree.narrowed.pop()) {
            self.block(level + 1, index / FAN).children[index % FAN] = NONE;
            self.loosen(level, index, 0, 0);
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use fearless_simd::{Level, dispatch};

    /// Every instruction set that this machine can run.
    pub fn instruction_sets() -> Vec<Level> {
        let best = Level::new();
        let mut sets = vec![Level::baseline(), best];
        #[cfg(target_arch = "x86_64")]
        sets.extend(
            best.as_sse4_2().map(Level::Sse4_2).into_iter().chain(best.as_avx2().map(Level::Avx2)),
        );
        sets
    }

    #[test]
    fn every_instruction_set_agrees_with_a_plain_scan() {
        for (level, most) in
            instruction_sets().into_iter().flat_map(|l| [(l, 1), (l, 16), (l, 60), (l, 600)])
        {
            let mut rng = fastrand::Rng::with_seed(2);
            let (mut bracket, mut children) = (Bracket::default(), Vec::new());
            let mut open = u32::MAX;
            for turn in 0..8000 {
                if children.len() < most && rng.u8(..4) == 0 {
                    children.push((bracket.seat(turn), turn, 0, 0));
                } else if !children.is_empty() && rng.u8(..20) == 0 {
                    bracket.unseat(children.swap_remove(rng.usize(..children.len())).0);
                } else if let Some(child) = rng.choice(children.iter_mut()) {
                    (child.2, child.3) = (rng.u64(..MAX_RANK), 1 << rng.u32(..6) >> 1);
                    dispatch!(level, simd => bracket.set_before_search(simd, child.0, child.2, child.3));
                }
                if rng.u8(..10) == 0 {
                    open = rng.u32(..32);
                }
                let playing = children.iter().filter(|child| child.3 & open != 0);
                let expected = playing.min_by_key(|child| child.2).map_or(NONE, |child| child.1);
                assert_eq!(dispatch!(level, simd => bracket.best(simd, open)), expected);
                assert!(expected != NONE || bracket.wanted() & open == 0);
            }
        }
    }
}
