//! Fetching what the next few grants will read, so that they do not wait for memory.
//!
//! A grant follows a chain of dependent loads: accounts, line, ask, node. But every account
//! remembers its winner, and the branch that was just served is usually served again once its
//! siblings have had a turn. So its next line is known some grants ahead, and each grant moves such
//! guesses one link down the chain. A wrong guess costs only time.

use super::Shard;
use crate::Policy;
use crate::ids::NONE;
use crate::prefetch::prefetch;

/// Guesses at the stages of the chain, each of which was fetched a grant ago.
#[derive(Debug, Default)]
pub(super) struct Foresight {
    accounts: [u32; 8],
    line: u32,
    ask: u32,
    node: u32,
}

impl<P: Policy> Shard<P> {
    /// Looks ahead after a grant beneath `branch`.
    #[inline(always)]
    pub(super) fn look_ahead(&mut self, branch: u32) {
        let (lines, guesses) = (&self.lines, &mut self.foresight);
        self.nodes.prefetch(self.nodes.layout.slot_or_none(guesses.node));
        if let Some(ask) = lines.asks.get(guesses.ask) {
            lines.asks.prefetch(ask.next);
            if self.peers.count() > 1 {
                self.peers.prefetch_ticket(ask.id, (ask.line != NONE) & ask.is_shared());
            }
            guesses.node = ask.locality.node_or_none();
            self.nodes.layout.prefetch_address(guesses.node);
        }
        if let Some(line) = lines.table.get(guesses.line) {
            guesses.ask = line.head;
            lines.asks.prefetch(line.head);
            lines.index.prefetch_chain(line.hash);
            prefetch(&self.shapes.table[line.kind.shape]);
        }
        guesses.line = self.accounts.foresee(branch, &mut guesses.accounts);
        lines.table.prefetch(guesses.line);
    }
}
