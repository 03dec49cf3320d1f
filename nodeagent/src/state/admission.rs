//! Which containers the node takes, and when each has room to start.
//!
//! The manager may grant room that a dying container still holds here, so the node keeps a ledger
//! of its own and starts nothing past its capacity.

use super::app::{Container, Stage};
use super::devices::Share;
use super::{Command, Enrolment, Job, Node, Now, Phase, Record};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use creel_wire::allocate::Grant;
use creel_wire::node::TaskKey;
use creel_wire::{AppId, Cause, Code, Error, Exit, Launch, Size, User, units};

/// The most containers that run at once, however small they are. More wait.
const MAX_RUNNING: usize = 4096;
/// The most that an application tells one auxiliary service.
const MAX_SERVICE_BYTES: usize = 64 << 10;

impl Node {
    /// The checks that masters and tasks share.
    pub(super) fn check_start(
        &self,
        app: AppId,
        user: &User,
        size: Size,
        launch: &Launch,
    ) -> Result<(), Error> {
        let (node, own @ User { name }) = (&self.config.name, &self.identity.user);
        if !own.is_root() && user != own && !self.config.shared_account {
            let message = format!(
                "node {node} runs only the work of its agent's user, {name:?}, not that of {:?}; run \
                 the agent as root, or set `shared_account` under [agent]",
                user.name
            );
            return Err(Error::new(Code::Denied, message));
        }
        if self.apps.get(&app).is_some_and(|app| app.standing.finished) {
            return Err(Error::new(Code::Shutdown, format!("{app} is over")));
        }
        launch.services.iter().try_for_each(|(name, data)| self.check_service(name, data))?;
        self.check_size(size)
    }

    fn check_service(&self, name: &str, data: &[u8]) -> Result<(), Error> {
        if !self.identity.services.iter().any(|(known, _)| known == name) {
            let message = format!("node {} has no service {name:.80?}", self.config.name);
            return Err(Error::new(Code::NotFound, message));
        }
        let message = || format!("a service takes at most {MAX_SERVICE_BYTES} bytes");
        (data.len() <= MAX_SERVICE_BYTES)
            .then_some(())
            .ok_or_else(|| Error::new(Code::Limit, message()))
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
        let (id, size) = (job.run.container, job.run.size);
        let gpus = Share::new(grant.devices.get(), self.gpus_in(size));
        if self.gpus_in(self.capacity) > 0 {
            job.run.env.extend(gpus.variables(self.config.gpu_names.as_deref()));
        }
        let container = Container {
            size,
            gpus,
            task,
            forgotten: false,
            master: job.run.credentials.is_some(),
            expires: grant.expires.get(),
            owned: true,
            cpu_micros: 0,
            stage: Stage::Waiting,
        };
        let app = self.app(id.app);
        if app.containers.try_insert(id.number, container).is_err() {
            return;
        }
        app.tasks.extend(task.map(|task| (task, id.number)));
        app.live += 1;
        if !app.standing.ran {
            self.standing(id.app).ran = true;
        }
        self.changes.containers.push(id);
        self.enrol(&job);
        self.reports.started(id);
        self.waiting.push_back(job);
        self.may_admit = true;
    }

    /// Tells each service that the launch names, unless it has been told the same.
    fn enrol(&mut self, Job { launch, run }: &Job) {
        for (service, data) in &launch.services {
            let app = self.app(run.container.app);
            if app.services.iter().any(|old| (&old.service, &old.data) == (service, data)) {
                continue;
            }
            let (user, service, data) = (run.user.clone(), service.clone(), data.clone());
            let enrolment = Enrolment { app: run.container.app, user, service, data };
            app.enrol(enrolment.clone());
            self.changes.others.push(Record::Service(enrolment.clone()));
            self.commands.push_back(Command::Enrol(enrolment));
        }
    }

    /// Launches every waiting container that fits. A node that is leaving or out of touch launches
    /// none, and refuses none either: a master would only be granted the same room again.
    pub(super) fn admit(&mut self) {
        let is_serving = matches!(self.phase, Phase::Serving);
        let Some(member) = self.uplink.member.as_ref().filter(|m| m.alive && is_serving) else {
            return;
        };
        let patience = member.expiry;
        if !std::mem::take(&mut self.may_admit) {
            return;
        }
        for _ in 0..self.waiting.len() {
            let mut job = self.waiting.pop_front().expect("counted");
            let Some((size, gpus)) = self.needs(&job) else { continue };
            // What a container does not use may be overdrawn, after a shrink.
            let fits = (0..Size::RESOURCES).all(|i| {
                size.0[i] == 0 || self.used.0[i].saturating_add(size.0[i]) <= self.capacity.0[i]
            });
            if fits && self.running < MAX_RUNNING && self.devices.has_room(gpus) {
                self.change(job.run.container).expect("it waits").stage = Stage::Running;
                self.occupy(size, gpus);
                self.introduce(&mut job);
                (job.run.size, job.run.patience) = (size, patience);
                job.run.min_uid = self.config.accounts.floor(&job.run.user);
                self.commands.push_back(Command::Launch(job));
            } else {
                self.waiting.push_back(job);
            }
        }
    }

    /// Tells a container where the node and its services are.
    fn introduce(&self, Job { launch, run }: &mut Job) {
        run.env.push(("NM_PORT".into(), self.address.port().to_string().into()));
        if launch.app_folders || !launch.services.is_empty() {
            run.env.push(("CREEL_NODE_IP".into(), self.address.ip().to_string().into()));
            run.env.extend(self.identity.services.iter().map(|(name, metadata)| {
                (format!("NM_AUX_SERVICE_{name}").into(), BASE64_STANDARD.encode(metadata).into())
            }));
        }
    }

    /// What a job needs, unless it has been stopped.
    fn needs(&self, job: &Job) -> Option<(Size, Share)> {
        let container = self.container(job.run.container)?;
        matches!(container.stage, Stage::Waiting).then_some((container.size, container.gpus))
    }

    pub(super) fn occupy(&mut self, size: Size, gpus: Share) {
        self.devices.take(gpus);
        self.used = Size(std::array::from_fn(|i| self.used.0[i] + size.0[i]));
        self.running += 1;
    }

    pub(super) fn vacate(&mut self, size: Size, gpus: Share) {
        self.devices.free(gpus);
        self.used = Size(std::array::from_fn(|i| self.used.0[i] - size.0[i]));
        (self.running, self.may_admit) = (self.running - 1, true);
    }

    pub(super) fn gpus_in(&self, size: Size) -> u32 {
        units::gpu_place(&self.resources).map_or(0, |place| size.0[place])
    }

    pub(super) fn resize(&mut self, capacity: Size, now: Now) {
        (self.capacity, self.may_admit) = (capacity, true);
        for job in std::mem::take(&mut self.waiting) {
            match self.needs(&job).map(|(size, _)| self.check_size(size)) {
                Some(Ok(())) => self.waiting.push_back(job),
                Some(Err(refusal)) => {
                    self.end(
                        job.run.container,
                        Exit::unseen(Cause::NodeLost, refusal.message),
                        now,
                    );
                }
                None => {}
            }
        }
    }
}
