//! An accepted container's life: waiting for room, running, stopping, ended.

use super::app::{Container, Stage};
use super::{Command, Node, Now, Record};
use creel_wire::agent::Held;
use creel_wire::{AppId, Cause, ContainerId, Exit, Size, Usage};

/// A longer note is cut.
pub const MAX_NOTE_BYTES: usize = 1024;
const PREEMPTED: &str = "tasks here were preempted, for a queue that is below its guarantee";

impl Node {
    /// Whether a keeper's notices about a container are news. One that is adopted repeats its last.
    pub fn is_running(&self, id: ContainerId) -> bool {
        self.container(id).is_some_and(|c| matches!(c.stage, Stage::Running | Stage::Stopping(_)))
    }

    /// A container's size, after any resize.
    pub fn size_of(&self, id: ContainerId) -> Option<Size> {
        self.container(id).map(|container| container.size)
    }

    /// A running container has no process left.
    pub fn handle_exit(&mut self, id: ContainerId, mut exit: Exit, now: Now) {
        let container = self.container(id).expect("a running container is remembered");
        if let (Stage::Stopping(cause), Cause::Stopped) = (&container.stage, exit.cause) {
            exit.cause = *cause;
        }
        self.vacate(container.size, container.gpus);
        self.end(id, exit, now);
    }

    /// A running container has used this much so far.
    pub fn handle_usage(&mut self, id: ContainerId, usage: Usage) {
        let container = self.change(id).expect("a running container is remembered");
        let cpu_micros = usage.cpu_micros.saturating_sub(container.cpu_micros);
        container.cpu_micros += cpu_micros;
        let is_owned = container.owned;
        self.tally.cpu_micros += cpu_micros;
        let total = self.app(id.app).standing.usage.and(Usage { cpu_micros, ..usage });
        self.standing(id.app).usage = total;
        if is_owned {
            self.reports.used(id.app, total);
        }
    }

    /// The manager has found the room, so growth is never refused.
    pub(super) fn resize_container(&mut self, id: ContainerId, size: Size) {
        let Some(container) = self.change(id) else { return };
        let (old, gpus) = (std::mem::replace(&mut container.size, size), container.gpus);
        if self.is_running(id) {
            self.vacate(old, gpus);
            self.occupy(size, gpus);
            self.commands.push_back(Command::Resize(id, size));
        }
        self.may_admit = true;
    }

    pub(super) fn signal(&mut self, id: ContainerId, signal: i32) {
        self.commands.extend(self.is_running(id).then_some(Command::Signal(id, signal)));
    }

    /// Returns whether the container is known. The first cause holds.
    pub(super) fn kill(&mut self, id: ContainerId, cause: Cause, now: Now) -> bool {
        match self.container(id).map(|container| &container.stage) {
            Some(Stage::Waiting) => {
                self.may_admit = true;
                self.end(id, Exit::unseen(cause, ""), now);
            }
            Some(Stage::Running) => {
                self.change(id).expect("it runs").stage = Stage::Stopping(cause);
                self.commands
                    .extend((cause == Cause::Preempted).then_some(Command::Warn(id, PREEMPTED)));
                self.commands.push_back(Command::Stop(id));
            }
            Some(Stage::Stopping(_) | Stage::Ended(_)) => {}
            None => return false,
        }
        true
    }

    pub(super) fn kill_app(&mut self, app: AppId, cause: Cause, now: Now) {
        for id in self.live(|id| id == app) {
            self.kill(id, cause, now);
        }
    }

    pub(super) fn kill_all(&mut self, cause: Cause, now: Now) {
        for id in self.live(|_| true) {
            self.kill(id, cause, now);
        }
    }

    /// The containers that have not ended, of the applications that `of` picks.
    pub(super) fn live(&self, of: impl Fn(AppId) -> bool) -> Vec<ContainerId> {
        let apps = self.apps.iter().filter(|&(&id, app)| app.live > 0 && of(id));
        let mut live = Vec::from_iter(apps.flat_map(|(&id, app)| {
            let live = app.containers.iter().filter(|(_, container)| container.exit().is_none());
            live.map(move |(&number, _)| ContainerId { app: id, number })
        }));
        // The order of a hash table would keep a simulation from repeating.
        live.sort_unstable();
        live
    }

    pub(super) fn end(&mut self, id: ContainerId, mut exit: Exit, now: Now) {
        exit.note.truncate(exit.note.floor_char_boundary(MAX_NOTE_BYTES));
        *self.tally.outcomes.entry(exit.outcome()).or_default() += 1;
        // The goodbye completes these. To report them would offer their room again.
        let leaving = exit.cause == Cause::NodeLost && self.is_leaving();
        let app = self.apps.get_mut(&id.app).expect("a live container's application is remembered");
        let container = app.containers.get_mut(&id.number).expect("as is the container");

        container.stage = Stage::Ended(exit);
        self.changes.containers.push(id);
        let owed = (container.owned && !leaving).then(|| container.held(id));
        app.live -= 1;
        if container.task.is_some() {
            self.news.extend(app.news.is_empty().then_some(id.app));
            app.news.push(container.status(id.number));
        } else if !app.standing.finished {
            let expires = container.expires;
            self.retire(id, expires, now);
        }
        owed.into_iter().for_each(|held| self.owe(held));
        self.tidy(id.app, now);
    }

    /// Reports an end, again and again until the manager has heard of it.
    pub(super) fn owe(&mut self, ended: Held) {
        self.changes.others.push(Record::Owed(ended.clone()));
        self.reports.ended(ended);
    }

    pub(super) fn container(&self, id: ContainerId) -> Option<&Container> {
        self.apps.get(&id.app)?.containers.get(&id.number)
    }

    /// For a change, which is then stored.
    pub(super) fn change(&mut self, id: ContainerId) -> Option<&mut Container> {
        self.changes.containers.push(id);
        self.apps.get_mut(&id.app)?.containers.get_mut(&id.number)
    }
}
