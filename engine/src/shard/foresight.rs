//! Fetching what the next few grants will read, so that they do not wait for memory.
//!
//! A grant follows a chain of dependent loads: application, line, ask, node. But every account
//! remembers its winner, and the branch that was just served is usually served again once its
//! siblings have had a turn. So its next line is known some grants ahead, and each grant moves such
//! guesses one link down the chain. A wrong guess costs only time.

use super::Shard;
use crate::ids::NONE;
use crate::prefetch::prefetch;
use crate::{Locality, Policy};

/// Guesses at the stages of the chain, each of which was fetched a grant ago.
#[derive(Debug, Default)]
pub(super) struct Foresight {
    line: u32,
    ask: u32,
}

impl<P: Policy> Shard<P> {
    /// Looks ahead after a grant beneath `branch`.
    #[inline(always)]
    pub(super) fn look_ahead(&mut self, branch: u32) {
        let (lines, guesses) = (&self.lines, &mut self.foresight);
        if let Some(ask) = lines.asks.get(guesses.ask) {
            lines.asks.get(ask.next).map(prefetch);
            if ask.line != NONE && ask.is_shared() {
                self.peers.ticket(ask.id).prefetch();
            }
            if let Locality::Node(node) = ask.locality {
                self.nodes.prefetch(node);
            }
        }
        if let Some(line) = lines.table.get(guesses.line) {
            guesses.ask = line.head;
            self.accounts.table[line.kind.app].bracket.prefetch_row();
            lines.asks.get(line.head).map(prefetch);
        }
        guesses.line = self.accounts.likely_line(branch);
        lines.table.get(guesses.line).map(prefetch);
    }
}
