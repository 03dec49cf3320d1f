//! A tournament: which of many children has the lowest rank, among those that want an open class.
//!
//! Each child has a rank and a mask of the size classes that it waits for. One vector operation
//! plays a `block` of sixteen, a few blocks are played in a row, and more are stacked in a `tree`.

mod block;
#[cfg(test)]
pub(crate) mod tests;
mod tree;

use crate::MAX_RANK;
use crate::ids::NONE;
use crate::lanes::FAN;
use crate::prefetch::{prefetch, prefetch_front};
use block::{Block, key};
use fearless_simd::Simd;
use std::hint::select_unpredictable;
use tree::Tree;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Winner {
    pub child: u32,
    /// The line that the child last put first. It is only a guess, and no grant rests on it.
    pub first: u32,
}

impl Winner {
    pub const NOBODY: Self = Self { child: NONE, first: NONE };
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    child: u32,
    mask: u32,
    rank: u64,
}

impl Entry {
    const VACANT: Self = Self { child: NONE, mask: 0, rank: MAX_RANK };
}

#[derive(Debug)]
#[repr(C)]
pub(crate) struct Bracket {
    /// Empty until there are over sixteen children.
    leaves: Vec<Block>,
    tree: Option<Box<Tree>>,
    /// One more than the highest seat given out, since it was last empty and of one block.
    span: u32,
    len: u32,
    /// The seat that was vacated last, or `NONE`.
    vacant: u32,
    /// As a block's `firsts`, for `only`.
    only_first: u32,
    /// The one seat, while there is no other. It spares a look at any block.
    only: Entry,
    /// The only block, or the top of the tree.
    top: Block,
}

impl Default for Bracket {
    fn default() -> Self {
        let (only, top) = (Entry::VACANT, Block::EMPTY);
        Self {
            leaves: Vec::new(),
            tree: None,
            span: 0,
            len: 0,
            vacant: NONE,
            only_first: NONE,
            only,
            top,
        }
    }
}

impl Bracket {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// Whether it has more than one seat. Until then no rank matters.
    #[inline(always)]
    pub fn has_rivals(&self) -> bool {
        self.span > 1
    }

    pub fn only_child(&self) -> Option<u32> {
        (self.span == 1).then_some(self.only.child)
    }

    /// Seats a child that wants nothing yet.
    #[inline]
    pub fn seat(&mut self, child: u32) -> u32 {
        self.len += 1;
        if self.span == 0 {
            (self.span, self.only.child) = (1, child);
            return 0;
        }
        if self.span == 1 {
            let Entry { child, mask, rank } = std::mem::replace(&mut self.only, Entry::VACANT);
            (*self.top.key(0), self.top.masks[0], self.top.children[0]) =
                (key(rank, 0), mask, child);
        }
        let is_new = self.vacant == NONE;
        if is_new {
            self.span += 1;
            self.grow();
        }
        let seat = if is_new { self.span - 1 } else { self.vacant };
        let block = self.block(0, seat as usize / FAN);
        block.children[seat as usize % FAN] = child;
        self.vacant = if is_new { NONE } else { *block.key(seat as usize) as u32 };
        seat
    }

    #[inline]
    pub fn unseat(&mut self, seat: u32) {
        self.len -= 1;
        if self.has_rivals() {
            let (next, lane) = (std::mem::replace(&mut self.vacant, seat), seat as usize % FAN);
            let block = self.block(0, seat as usize / FAN);
            (*block.key(lane), block.masks[lane], block.children[lane]) = (next.into(), 0, NONE);
        }
        if self.len == 0 && self.leaves.is_empty() {
            (self.span, self.vacant, self.only) = (0, NONE, Entry::VACANT);
        }
    }

    #[inline(always)]
    pub fn prefetch_front(&self) {
        prefetch_front(self, std::mem::offset_of!(Self, top));
    }

    /// Fetches what a search starts with. It reads the front.
    #[inline(always)]
    pub fn prefetch_blocks(&self) {
        if self.tree.is_none() && !self.leaves.is_empty() {
            self.leaves.iter().for_each(prefetch);
        } else if self.has_rivals() {
            prefetch(&self.top);
        }
    }

    /// Fetches what setting an entry touches. It reads the front.
    #[inline(always)]
    pub fn prefetch_seat(&self, seat: u32) {
        if self.has_rivals() {
            prefetch(self.leaves.get(seat as usize / FAN).unwrap_or(&self.top));
        }
    }

    /// Every child, with its rank and mask.
    pub fn entries(&self) -> impl Iterator<Item = (u32, u64, u32)> {
        let leaves =
            if self.leaves.is_empty() { std::slice::from_ref(&self.top) } else { &self.leaves };
        let lanes = leaves.iter().flat_map(|b| {
            (0..FAN).map(|i| (b.children[i], b.keys.as_flattened()[i] / FAN as u64, b.masks[i]))
        });
        let Entry { child, mask, rank } = self.only;
        let lanes = lanes.take(if self.has_rivals() { self.span as usize } else { 0 });
        lanes.chain([(child, rank, mask)]).filter(|&(child, ..)| child != NONE)
    }

    #[inline(always)]
    pub fn set(&mut self, seat: u32, rank: u64, mask: u32) {
        if !self.has_rivals() {
            (self.only.rank, self.only.mask) = (rank, mask);
            return;
        }
        let seat = seat as usize;
        let leaf = self.block(0, seat / FAN);
        (*leaf.key(seat), leaf.masks[seat % FAN]) = (key(rank, seat), mask);
        if self.tree.is_some() {
            self.loosen(0, seat / FAN, rank, mask);
        }
    }

    /// As `set`, for an entry that may soon be searched.
    #[inline(always)]
    pub fn set_before_search<S: Simd>(&mut self, simd: S, seat: u32, rank: u64, mask: u32) {
        if !self.has_rivals() {
            return self.set(seat, rank, mask);
        }
        let seat = seat as usize;
        self.block(0, seat / FAN).put(simd, seat, rank, mask);
        if self.tree.is_some() {
            self.loosen(0, seat / FAN, rank, mask);
        }
    }

    #[inline(always)]
    pub fn set_first(&mut self, seat: u32, line: u32) {
        match self.has_rivals() {
            true => self.block(0, seat as usize / FAN).firsts[seat as usize % FAN] = line,
            false => self.only_first = line,
        }
    }

    /// `set` and `best` in one.
    #[inline(always)]
    pub fn replay<S: Simd>(
        &mut self,
        simd: S,
        seat: u32,
        rank: u64,
        mask: u32,
        open: u32,
    ) -> Winner {
        if !self.has_rivals() {
            self.set(seat, rank, mask);
            return self.best(simd, open);
        }
        if self.leaves.is_empty() {
            let least = self.top.put(simd, seat as usize, rank, mask).least(simd, open);
            return self.top.winner(least);
        }
        self.leaves[seat as usize / FAN].put(simd, seat as usize, rank, mask);
        self.search_from(simd, Some(seat as usize / FAN), open)
    }

    /// At least the classes that any child wants. After a search that found none, none that was open.
    #[inline(always)]
    pub fn wanted(&self) -> u32 {
        if !self.has_rivals() {
            return self.only.mask;
        }
        let row = if self.tree.is_none() { &self.leaves[..] } else { &[] };
        row.iter().fold(self.top.wanted(), |all, block| all | block.wanted())
    }

    /// The child of lowest rank that wants an open class, or `NONE`.
    #[inline(always)]
    pub fn best<S: Simd>(&mut self, simd: S, open: u32) -> Winner {
        if !self.has_rivals() {
            let child = select_unpredictable(self.only.mask & open == 0, NONE, self.only.child);
            return Winner { child, first: self.only_first };
        }
        match self.leaves.is_empty() {
            true => self.top.winner(self.top.least(simd, open)),
            false => self.search_from(simd, None, open),
        }
    }

    /// `changed` is a leaf whose bounds may not hold.
    #[inline(always)]
    fn search_from<S: Simd>(&mut self, simd: S, changed: Option<usize>, open: u32) -> Winner {
        simd.vectorize(
            #[inline(always)]
            || match self.tree {
                Some(_) => self.search_tree(simd, changed, open),
                None => self.search_row(simd, open),
            },
        )
    }

    #[inline(always)]
    fn search_row<S: Simd>(&self, simd: S, open: u32) -> Winner {
        let (mut least, mut winner) = (u64::MAX, Winner::NOBODY);
        for block in &self.leaves {
            let key = block.least(simd, open).unwrap_or(u64::MAX);
            let child = block.winner(Some(key));
            (least, winner) = select_unpredictable(key < least, (key, child), (least, winner));
        }
        winner
    }
}
