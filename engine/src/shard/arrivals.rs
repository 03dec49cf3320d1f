//! The last few asks to arrive, which join their lines only once those are in the cache.
//!
//! Whatever reads or changes lines must call `link_arrivals` first.

use super::Shard;
use super::kind::Kind;
use super::lines::Lines;
use crate::Policy;
use crate::ids::NONE;
use std::collections::VecDeque;

/// Enough asks to cover two waits for memory.
const DEPTH: usize = 12;
/// The line of an ask that is here.
const ARRIVING: u32 = NONE - 1;

/// Each ask's slot, its line's kind, and that kind's hash.
pub(super) type Arrivals = VecDeque<(u32, Kind, u32)>;

impl<P: Policy> Shard<P> {
    #[inline(always)]
    pub(super) fn link_soon(&mut self, slot: u32, kind: Kind) {
        let Lines { index, table, .. } = &self.lines;
        let hash = index.hash(&kind);
        index.prefetch_chain(hash);
        if let Some(&(.., earlier)) = self.arrivals.get(DEPTH / 2) {
            index.prefetch_line(earlier, table);
        }
        self.lines.asks[slot].line = ARRIVING;
        if self.arrivals.len() == DEPTH
            && let Some((slot, kind, hash)) = self.arrivals.pop_front()
        {
            self.link(slot, kind, hash);
        }
        self.arrivals.push_back((slot, kind, hash));
    }

    pub(super) fn link_arrivals(&mut self) {
        while let Some((slot, kind, hash)) = self.arrivals.pop_front() {
            self.link(slot, kind, hash);
        }
    }
}
