//! The last few asks to arrive, which join their lines together, once those are in the cache.
//!
//! Whatever reads or changes lines must call `link_arrivals` first.

use super::Shard;
use super::kind::Kind;
use crate::Policy;
use crate::ids::NONE;

const BATCH: usize = 32;
/// The line of an ask that is here.
const ARRIVING: u32 = NONE - 1;

#[derive(Debug)]
pub(super) struct Arrival {
    pub slot: u32,
    kind: Kind,
    hash: u32,
    /// It is not if it only moves from another line.
    is_new: bool,
}

impl<P: Policy> Shard<P> {
    #[inline(always)]
    pub(super) fn link_soon(&mut self, slot: u32, kind: Kind, is_new: bool) {
        let hash = self.lines.index.hash(&kind);
        self.lines.index.prefetch_chain(hash);
        self.accounts.table[kind.app].prefetch_front();
        self.lines.asks[slot].line = ARRIVING;
        self.arrivals.push(Arrival { slot, kind, hash, is_new });
        if self.arrivals.len() == BATCH {
            self.link_arrivals();
        }
    }

    pub(super) fn link_arrivals(&mut self) {
        let mut arrivals = std::mem::take(&mut self.arrivals);
        for arrival in &arrivals {
            self.lines.index.prefetch_line(arrival.hash, &self.lines.table);
            self.accounts.table[arrival.kind.app].bracket.prefetch_blocks();
        }
        let (mut heads, mut count) = ([NONE; BATCH], 0);
        for Arrival { slot, kind, hash, is_new } in &arrivals {
            if *is_new {
                self.enrol(*slot, kind.app);
            }
            let (line, is_head) = self.link(*slot, kind, *hash);
            heads[count] = line;
            count += usize::from(is_head);
        }
        for &line in &heads[..count] {
            if !self.park_if_full(line) {
                self.show(line);
            }
            self.uncover(line);
        }
        arrivals.clear();
        self.arrivals = arrivals;
    }
}
