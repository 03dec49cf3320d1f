//! What follows a keeper's exit or death.

use super::Pool;
use crate::keeper::message::Notice;
use creel_wire::{Cause, Exit};
use std::time::{Duration, Instant};

/// How long killed processes get to leave their cgroup before the next look.
const SWEEP_RETRY: Duration = Duration::from_millis(10);

impl Pool {
    /// A keeper has hung up. Its launcher lets a call wait until all its processes have gone, and
    /// then refuses any other.
    pub(super) fn call_again(&mut self, number: u32) {
        if let Some(index) = self.idle.iter().position(|&(idle, _)| idle == number) {
            self.idle.remove(index);
            self.settled -= usize::from(index < self.settled);
        }
        let Some(old) = self.keepers.remove(&number) else { return };
        let (container, dismissed) = (old.container, old.dismissed);
        drop(old);
        if let Ok(mut waiting) = self.call(number) {
            (waiting.container, waiting.dismissed) = (container, dismissed);
            self.keepers.insert(number, waiting);
            return;
        }
        self.unlink(number);
        if container.is_some() || !dismissed {
            self.dead.push((number, container));
            self.sweep_due = Some(Instant::now());
        }
    }

    /// Ends the containers of dead keepers once their cgroups are empty too, as they may not be if
    /// the launcher has also died.
    pub(super) fn bury(&mut self, now: Instant) {
        self.sweep_due = self.warden.sweep().then(|| now + SWEEP_RETRY);
        if self.sweep_due.is_some() {
            return;
        }
        for (number, container) in self.dead.drain(..) {
            for disk in self.setup.disks() {
                let spares = ["work", "logs"].map(|purpose| disk.spare(number, purpose));
                let work = container.map(|container| disk.work(container));
                spares.into_iter().chain(work).for_each(|path| self.janitor.discard(path));
            }
            let Some(container) = container else { continue };
            tracing::warn!("the keeper of {container} has died");
            let (code, note) = (128 + libc::SIGKILL, "its keeper process died".into());
            let cause = if self.killed.remove(&container) { Cause::Stopped } else { Cause::Exited };
            let exit = Exit { cause, code, note };
            self.notices.push_back((container, Notice::Ended(exit)));
        }
    }

    /// Waits for the cgroups of dead keepers to empty, up to a deadline.
    pub(super) fn await_burial(&mut self, deadline: Instant) {
        self.bury(Instant::now());
        while self.sweep_due.is_some_and(|due| due < deadline) {
            std::thread::sleep(SWEEP_RETRY);
            self.bury(Instant::now());
        }
    }

    /// Waits until a keeper and all its processes have gone.
    pub(super) fn await_exit(&mut self, number: u32, deadline: Option<Instant>) {
        while let Some(keeper) = self.keepers.get(&number) {
            if keeper.wait(keeper.answer_due.into_iter().chain(deadline).min()) {
                self.tell(number, |_| {});
                self.read(number);
            } else if keeper.answer_due.is_some() {
                self.kill(number);
            } else {
                return;
            }
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if self.turned.is_none() || std::thread::panicking() {
            return;
        }
        self.launcher.iter_mut().for_each(|launcher| launcher.dismiss());
        let numbers = Vec::from_iter(self.keepers.keys().copied());
        numbers.iter().for_each(|&number| self.dismiss(number));
        numbers.iter().for_each(|&number| self.await_exit(number, None));
        self.launcher.take().into_iter().for_each(|launcher| launcher.wait());
    }
}
