//! A bracket of many blocks. Inner entries are bounds: a rank no higher, and a mask no smaller, than
//! the truth. A search tightens those that mislead it.

use super::block::{Block, LANE, key};
use super::{Bracket, Winner};
use crate::MAX_RANK;
use crate::ids::NONE;
use crate::lanes::FAN;
use fearless_simd::Simd;

/// Up to this many blocks need no tree.
const ROW: usize = 4;

/// The part of a bracket that only a tree has.
#[derive(Debug, Default)]
pub(super) struct Tree {
    /// The levels between the leaves and the top block, lowest first.
    levels: Vec<Vec<Block>>,
    /// Blocks whose bound was raised past children that were out of play.
    narrowed: Vec<(usize, usize)>,
    /// The classes that were open at the last search.
    open: u32,
}

impl Bracket {
    pub(super) fn grow(&mut self) {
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

    /// The level of the top of a tree.
    #[inline(always)]
    fn depth(&self) -> usize {
        self.tree.as_ref().map_or(0, |tree| 1 + tree.levels.len())
    }

    #[inline(always)]
    pub(super) fn block(&mut self, level: usize, index: usize) -> &mut Block {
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

    /// Makes the bounds above a block hold for a child of this rank and mask.
    pub(super) fn loosen(&mut self, level: usize, mut index: usize, rank: u64, mask: u32) {
        for level in level + 1..=self.depth() {
            let parent = self.block(level, index / FAN);
            *parent.key(index) = key(rank, index).min(*parent.key(index));
            parent.masks[index % FAN] |= mask;
            index /= FAN;
        }
    }

    #[inline(always)]
    pub(super) fn search_tree<S: Simd>(
        &mut self,
        simd: S,
        changed: Option<usize>,
        open: u32,
    ) -> Winner {
        self.reopen(open);
        let top = self.depth();
        let mut start = changed.map_or((top, 0), |leaf| (0, leaf));
        loop {
            let Some(mut bound) = self.climb(simd, start, open) else { return Winner::NOBODY };
            let (mut level, mut index) = (top, 0);
            start = loop {
                if level == 0 {
                    return self.leaves[index].winner(Some(bound));
                }
                (level, index) = (level - 1, index * FAN + (bound & LANE) as usize);
                match self.block(level, index).least(simd, open) {
                    Some(least) if least | LANE == bound | LANE => bound = least,
                    _ => break (level, index),
                }
            };
        }
    }

    /// Corrects what each block above this one says of the one beneath. Returns the top's least key.
    #[inline(always)]
    fn climb<S: Simd>(&mut self, simd: S, start: (usize, usize), open: u32) -> Option<u64> {
        let (top, mut index) = (self.depth(), start.1);
        let mut least = self.block(start.0, index).least(simd, open);
        for level in start.0..top {
            let wanted = self.block(level, index).wanted();
            let (parent, lane) = (self.block(level + 1, index / FAN), index % FAN);
            let rank = least.map_or(MAX_RANK, |key| key / FAN as u64);
            least = parent.put(simd, lane, rank, wanted).least(simd, open);
            if wanted & !open != 0
                && std::mem::replace(&mut parent.children[lane], 0) == NONE
                && let Some(tree) = &mut self.tree
            {
                tree.narrowed.push((level, index));
            }
            index /= FAN;
        }
        least
    }

    /// Drops the bounds that held only while some class was closed.
    #[inline(always)]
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
