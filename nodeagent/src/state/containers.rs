//! A container's life on the node: accepted, waiting for room, running, stopping, ended.
//!
//! The manager may grant room that a dying container still holds here, so the node keeps a ledger
//! of its own and starts nothing past its capacity.

use super::app::{Container, Stage};
use super::devices::Share;
use super::{Command, Job, Node, Now, Phase};
use creel_wire::allocate::Grant;
use creel_wire::node::TaskKey;
use creel_wire::{AppId, Cause, Code, ContainerId, Error, Exit, Size, User, units};

/// The most containers that run at once, however small they are. More wait.
const MAX_RUNNING: usize = 4096;
/// A longer note is cut.
const MAX_NOTE_BYTES: usize = 1024;
const PREEMPTED: &str = "tasks here were preempted, for a queue that is below its guarantee";

impl Node {
    /// The container of a [`Command::Launch`] has no process left.
    pub fn handle_exit(&mut self, id: ContainerId, mut exit: Exit, now: Now) {
        let container = self.container(id).expect("a running container is remembered");
        if let (Stage::Stopping(cause), Cause::Stopped) = (&container.stage, exit.cause) {
            exit.cause = *cause;
        }
        let Container { size, gpus, .. } = *container;
        self.devices.free(gpus);
        self.used = Size(std::array::from_fn(|index| self.used.0[index] - size.0[index]));
        (self.running, self.may_admit) = (self.running - 1, true);
        self.end(id, exit, now);
    }

    /// The checks that masters and tasks share.
    pub(super) fn check_start(&self, app: AppId, user: &User, size: Size) -> Result<(), Error> {
        let (node, uid) = (&self.config.name, self.identity.uid);
        if user.uid != uid {
            let message = format!(
                "node {node} runs only the work of its agent's user (uid {uid}), not that of {:?} \
                 (uid {})",
                user.name, user.uid
            );
            return Err(Error::new(Code::Denied, message));
        }
        if self.apps.get(&app).is_some_and(|app| app.finished) {
            return Err(Error::new(Code::Shutdown, format!("{app} is over")));
        }
        self.check_size(size)
    }

    fn check_size(&self, size: Size) -> Result<(), Error> {
        if size.fits(&self.capacity) {
            return Ok(());
        }
        let [size, capacity] =
            [size, self.capacity].map(|s| units::describe(&s.0, &self.resources));
        let message = format!("it needs {size}, and node {} now has {capacity}", self.config.name);
        Err(Error::new(Code::Unavailable, message))
    }

    pub(super) fn accept(&mut self, grant: &Grant, task: Option<TaskKey>, mut job: Job) {
        let (id, size, expires) = (job.run.container, grant.size.into(), grant.expires.get());
        let gpus = Share::new(grant.devices.get(), self.gpus_in(size));
        if self.gpus_in(self.capacity) > 0 {
            job.run.env.extend(gpus.variables(self.config.gpu_names.as_deref()));
        }
        let app = self.apps.entry(id.app).or_default();
        let container = Container { size, gpus, task, expires, owned: true, stage: Stage::Waiting };
        if app.containers.try_insert(id.number, container).is_err() {
            return;
        }
        app.tasks.extend(task.map(|task| (task, id.number)));
        (app.ran, app.live) = (true, app.live + 1);
        self.uplink.started(id);
        self.waiting.push_back((size, job));
        self.may_admit = true;
    }

    /// Launches every waiting container that fits. A node that is leaving or out of touch launches
    /// none, and refuses none either: a master would only be granted the same room again.
    pub(super) fn admit(&mut self) {
        let open = matches!(self.phase, Phase::Serving) && self.uplink.is_alive();
        if !open || !std::mem::take(&mut self.may_admit) {
            return;
        }
        for _ in 0..self.waiting.len() {
            let (size, mut job) = self.waiting.pop_front().expect("counted");
            let used = Size(std::array::from_fn(|i| self.used.0[i].saturating_add(size.0[i])));
            // What a container does not use may be overdrawn, after a shrink.
            let fits =
                (0..Size::RESOURCES).all(|i| size.0[i] == 0 || used.0[i] <= self.capacity.0[i]);
            let id = job.run.container;
            let waits = |container: &&mut Container| matches!(container.stage, Stage::Waiting);
            let containers = self.apps.get_mut(&id.app).map(|app| &mut app.containers);
            let Some(container) = containers.and_then(|all| all.get_mut(&id.number)).filter(waits)
            else {
                continue;
            };
            if fits && self.running < MAX_RUNNING && self.devices.has_room(container.gpus) {
                container.stage = Stage::Running;
                self.devices.take(container.gpus);
                (self.used, self.running) = (used, self.running + 1);
                job.run.size = size;
                job.run.patience = self.uplink.member.as_ref().expect("it is alive").expiry;
                self.commands.push_back(Command::Launch(job));
            } else {
                self.waiting.push_back((size, job));
            }
        }
    }

    fn gpus_in(&self, size: Size) -> u32 {
        units::gpu_place(&self.resources).map_or(0, |place| size.0[place])
    }

    pub(super) fn resize(&mut self, capacity: Size, now: Now) {
        (self.capacity, self.may_admit) = (capacity, true);
        for (size, job) in std::mem::take(&mut self.waiting) {
            let id = job.run.container;
            let waits = self.container(id).is_some_and(|c| matches!(c.stage, Stage::Waiting));
            match self.check_size(size) {
                Err(refusal) if waits => {
                    self.end(id, unstarted(Cause::NodeLost, refusal.message), now)
                }
                _ => self.waiting.push_back((size, job)),
            }
        }
    }

    /// The manager has found the room, so growth is never refused.
    pub(super) fn resize_container(&mut self, id: ContainerId, size: Size) {
        let Some(container) = self.container(id) else { return };
        let old = std::mem::replace(&mut container.size, size);
        match container.stage {
            Stage::Waiting => {
                let queued = self.waiting.iter_mut().filter(|(_, job)| job.run.container == id);
                queued.for_each(|(waiting, _)| *waiting = size);
            }
            Stage::Running | Stage::Stopping(_) => {
                self.used = Size(std::array::from_fn(|i| self.used.0[i] - old.0[i] + size.0[i]));
                self.commands.push_back(Command::Resize(id, size));
            }
            Stage::Ended(_) => {}
        }
        self.may_admit = true;
    }

    /// Returns whether the container is known. The first cause holds.
    pub(super) fn kill(&mut self, id: ContainerId, cause: Cause, now: Now) -> bool {
        let Some(container) = self.container(id) else { return false };
        match container.stage {
            Stage::Waiting => {
                self.may_admit = true;
                self.end(id, unstarted(cause, String::new()), now);
            }
            Stage::Running => {
                container.stage = Stage::Stopping(cause);
                self.commands
                    .extend((cause == Cause::Preempted).then_some(Command::Warn(id, PREEMPTED)));
                self.commands.push_back(Command::Stop(id));
            }
            Stage::Stopping(_) | Stage::Ended(_) => {}
        }
        true
    }

    pub(super) fn kill_app(&mut self, app: AppId, cause: Cause, now: Now) {
        let Some(record) = self.apps.get(&app).filter(|record| record.live > 0) else { return };
        let mut numbers: Vec<_> = record.containers.keys().copied().collect();
        // The order of a hash table would keep a simulation from repeating.
        numbers.sort_unstable();
        for number in numbers {
            self.kill(ContainerId { app, number }, cause, now);
        }
    }

    pub(super) fn kill_all(&mut self, cause: Cause, now: Now) {
        let mut apps: Vec<AppId> = self.apps.keys().copied().collect();
        apps.sort_unstable();
        apps.into_iter().for_each(|app| self.kill_app(app, cause, now));
    }

    fn end(&mut self, id: ContainerId, mut exit: Exit, now: Now) {
        exit.note.truncate(exit.note.floor_char_boundary(MAX_NOTE_BYTES));
        let app = self.apps.get_mut(&id.app).expect("a live container's application is remembered");
        let container = app.containers.get_mut(&id.number).expect("as is the container");
        // The goodbye completes these. To report them would offer their room again.
        let leaving = exit.cause == Cause::NodeLost && !matches!(self.phase, Phase::Serving);
        if container.owned && !leaving {
            self.uplink.ended(id, exit.clone());
        }
        container.stage = Stage::Ended(exit);
        app.live -= 1;
        if container.task.is_some() {
            self.news.extend(app.news.is_empty().then_some(id.app));
            app.news.push(container.status(id.number));
        } else if !app.finished {
            let expires = container.expires;
            self.retire(id, expires, now);
        }
        self.tidy(id.app, now);
    }

    fn container(&mut self, id: ContainerId) -> Option<&mut Container> {
        self.apps.get_mut(&id.app)?.containers.get_mut(&id.number)
    }
}

fn unstarted(cause: Cause, note: String) -> Exit {
    Exit { cause, code: Exit::NO_CODE, note }
}
