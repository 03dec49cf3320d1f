//! Keepers that do not answer. One can hang on a user's path, or on a child that its user has
//! stopped before the exec.

use super::Pool;
use crate::keeper::badge;
use crate::keeper::message::Request;
use rustix::process::{Signal, kill_process};
use std::time::{Duration, Instant};

/// How long a keeper has to take up an order to stop or exit. A container's grace comes after that.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

impl Pool {
    /// Sends an order to stop or exit. The keeper answers by taking off its badge, or by ending.
    pub(super) fn demand(&mut self, number: u32, request: &Request) {
        let due = Instant::now() + ANSWER_TIMEOUT;
        self.tell(number, |keeper| {
            keeper.send(request);
            keeper.answer_due.get_or_insert(due);
        });
        self.demands.push_back((number, due));
    }

    pub(super) fn kill_silent(&mut self, now: Instant) {
        while let Some((number, _)) = self.demands.pop_front_if(|(_, due)| *due <= now) {
            // It may be the agent that was slow.
            self.read(number);
            let is_late = |keeper: &super::Handle| keeper.answer_due.is_some_and(|due| due <= now);
            if self.keepers.get(&number).is_some_and(is_late) {
                self.kill(number);
            }
        }
    }

    /// Kills one that wears its badge. Its launcher then kills its processes, as at any death.
    pub(super) fn kill(&mut self, number: u32) {
        let Some(keeper) = self.keepers.get_mut(&number) else { return };
        keeper.answer_due = None;
        if let Some(pid) = badge::wearer(&self.sockets, number) {
            tracing::warn!("killing keeper {pid}, which does not answer");
            self.killed.extend(keeper.container);
            // It may just have exited.
            let _ = kill_process(pid, Signal::KILL);
        }
    }
}
