//! Spreading an ask over the shards, under [`Placement::Spread`](crate::Placement::Spread).
//!
//! Each shard can only pick the emptiest of its own nodes. So asks start at each shard in turn, and a
//! large one at several. A holder that has granted its *ration* leaves the rest to the others for a moment.

use super::Shard;
use super::kind::Reach;
use super::nodes::Strategy;
use crate::Policy;
use std::cmp::Reverse;
use std::time::Duration;

const PAUSE: Duration = Duration::from_millis(1);

impl<P: Policy> Shard<P> {
    #[inline(always)]
    pub(super) fn spreads(&self) -> bool {
        matches!(self.nodes.strategy, Strategy::Spread)
    }

    /// The shards that an ask with no preference starts at.
    pub(super) fn spread_holders(&mut self, count: u32) -> u64 {
        let holders = (count as usize).min(self.peers.count());
        (0..holders).fold(0, |all, _| all | 1 << self.next_in_turn(self.peers.everyone()))
    }

    /// Sets aside an ask that has had its ration, unless another of its application could then overtake it.
    #[cold]
    pub(super) fn pause(&mut self, slot: u32) {
        let (id, kind) =
            (self.lines.asks[slot].id, &self.lines.table[self.lines.asks[slot].line].kind);
        let app = &mut self.accounts.table[kind.app].app;
        if app.asks == 1 && kind.reach == Reach::Anywhere {
            app.paused = Some(id);
            self.timers.push(Reverse((self.now + PAUSE, id)));
            self.relink(slot, Some(Reach::Away { relax: true }));
        }
    }

    /// Puts an application's paused ask back in play, since another has come.
    #[inline(always)]
    pub(super) fn resume(&mut self, app: u32) {
        if let Some(slot) =
            self.accounts.table[app].app.paused.take().and_then(|ask| self.slot_of(ask))
        {
            self.relink(slot, None);
        }
    }
}
