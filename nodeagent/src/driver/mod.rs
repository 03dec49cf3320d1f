//! The loop that joins the agent's logic to sockets, keepers and logs.

mod files;
mod logs;
mod network;
mod pool;
mod upkeep;

use crate::folder::Folder;
use crate::health::Health;
use crate::journal::{Head, Journal, Past};
use crate::keeper::message::Notice;
use crate::localize::Files;
use crate::logs::Logs;
use crate::service::Services;
use crate::state::{Command, Identity, Job, Node, Now, Record};
use crate::{Config, Error, Service};
use creel_wire::guest::{Guests, Host};
use creel_wire::hub::{Event, Hub};
use creel_wire::login::Role;
use creel_wire::route::Route;
use creel_wire::{ContainerId, Exit};
use mio::Waker;
use nix::sys::signal::{SIGXFSZ, SigSet};
use pool::Pool;
use std::io;

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant, SystemTime};

/// How long to wait for the last agent of this name to exit: a moment if it was just killed, or its
/// containers' grace if it belonged to a local cluster that has just stopped.
const CLAIM_TIMEOUT: Duration = Duration::from_millis(500);
const ATTACHED_CLAIM_TIMEOUT: Duration = Duration::from_secs(10);

/// A node's agent.
///
/// It starts keepers by running its own program with [`crate::keeper::ARGUMENT`].
#[derive(Debug)]
pub struct Agent {
    hub: Hub,
    node: Node,
    network: network::Network,
    pool: Pool,
    logs: Logs,
    files: Files,
    /// The places in `folder.disks` of those that are fit for use.
    good_disks: Vec<usize>,
    /// Counts launches, which take those in turn.
    launches: usize,
    health: Health,
    findings: upkeep::Findings,
    journal: Journal,
    services: Services,
    stopper: Stopper,
    /// Last, so that it is held until the keepers have exited.
    folder: Folder,
}

/// Stops an agent from another thread.
#[derive(Clone, Debug)]
pub struct Stopper(Arc<(AtomicU8, Arc<Waker>)>);

const STOP: u8 = 1;
const KILL: u8 = 2;

impl Stopper {
    /// Makes the agent stop its containers, leave the cluster and return.
    pub fn stop(&self) {
        self.ask(STOP);
    }

    /// Makes it kill them and return at once.
    pub fn kill(&self) {
        self.ask(KILL);
    }

    fn ask(&self, urgency: u8) {
        // The number carries no other data, and the waker's system call follows it.
        self.0.0.fetch_max(urgency, Ordering::SeqCst);
        self.0.1.wake().expect("an eventfd can be written");
    }

    fn urgency(&self) -> u8 {
        self.0.0.load(Ordering::SeqCst)
    }
}

impl Agent {
    /// Takes the node's folder, and adopts the containers of its last agent.
    pub fn new(mut config: Config, services: Vec<Box<dyn Service>>) -> Result<Self, Error> {
        crate::check_name(&config.name).map_err(Error::Config)?;
        // Keepers change folder.
        config.dir = std::path::absolute(&config.dir).map_err(Error::during("find the folder"))?;
        let patience = if config.attached { ATTACHED_CLAIM_TIMEOUT } else { CLAIM_TIMEOUT };
        let folder = Folder::claim(&config, patience)?;
        let path = folder.layout.journal();
        let past = Past::read(&path).map_err(Error::during(format!("read {path:?}")))?;
        let services = Services::new(services, config.service_ports.clone(), &folder);
        Self::assemble(config, folder, past, services).map_err(Error::during("start the agent"))
    }

    fn assemble(
        config: Config,
        folder: Folder,
        past: Past,
        services: Services,
    ) -> io::Result<Self> {
        let hub = Hub::new()?;
        let route = Route::find(&config.dir, Role::Agent)?;
        // A log that passes `ulimit -f` must fail its write, not kill the agent.
        SigSet::from(SIGXFSZ).thread_block()?;
        let pool = Pool::new(hub.registry().try_clone()?, &config, &folder)?;
        let waker = Arc::new(hub.waker()?);
        let fresh = getrandom::u64().map_err(io::Error::other)?;
        let head = past.head.unwrap_or(Head { instance: fresh, ..Head::default() });
        let identity = Identity {
            instance: head.instance,
            manager: route.to_string(),
            user: creel_wire::User::current()?,
            enforcement: pool.enforcement(),
            services: services.describe(),
        };
        let mut agent = Self {
            network: network::Network::new(route, &config),
            pool,
            logs: Logs::new(&config, &folder, waker.clone()),
            files: Files::new(&config, &folder, waker.clone()),
            good_disks: (0..folder.disks.len()).collect(),
            launches: 0,
            health: Health::start(&config.health, &folder, &waker)?,
            findings: Default::default(),
            journal: Journal::new(folder.layout.journal(), head)?,
            services,
            node: Node::new(config, identity, now()),
            stopper: Stopper(Arc::new((AtomicU8::new(0), waker))),
            hub,
            folder,
        };
        agent.take_up(past.records);
        Ok(agent)
    }

    fn take_up(&mut self, records: Vec<Record>) {
        let records = self.logs.found().into_iter().map(Record::has_run).chain(records).collect();
        let left = self.node.recover(records, &self.pool.adopted(), now());
        if !left.containers.is_empty() {
            tracing::info!("adopted {} containers from the last agent", left.containers.len());
        }
        self.logs.recover(&left, now());
        let open = Vec::from_iter(left.apps.iter().filter(|(_, closed)| !closed).map(|app| app.0));
        self.files.recover(&open, &Vec::from_iter(left.containers.iter().map(|held| held.0)));
        self.folder.keep_apps(&open);
        let stored = self.journal.replace(&self.node.snapshot());
        self.review_fitness(stored);
    }

    /// Shares its port with these servers of other protocols.
    pub fn host(&mut self, guests: &Guests) -> Result<(), Error> {
        self.hub.host(Host::Agent, guests).map_err(Error::during("start the agent"))
    }

    /// A way to stop it.
    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// Serves until stopped or refused, and calls `ready` when the node has first joined and
    /// checked itself. No container or keeper is left when it returns.
    pub fn run(mut self, ready: impl FnOnce()) -> Result<(), Error> {
        let mut ready = Some(ready);
        loop {
            let now = now();
            self.take_events(now);
            if self.stopper.urgency() == KILL {
                return Ok(());
            }
            // A command can end a container, which the turn must then report.
            loop {
                self.node.finish_turn(now);
                self.record();
                if !self.obey(now) {
                    break;
                }
            }
            if self.node.is_joined()
                && self.health.verdict.is_known()
                && let Some(ready) = ready.take()
            {
                ready();
            }
            if let Some(outcome) = self.node.take_outcome() {
                return outcome.and(self.finish_logs());
            }
            self.send_logs(now);
            let deadlines = [
                self.node.deadline(),
                self.pool.deadline(now.instant),
                self.health.verdict.deadline(),
                self.network.route.look(&mut self.hub, now.instant),
            ];
            self.wait(deadlines.into_iter().flatten().min())?;
        }
    }

    fn take_events(&mut self, now: Now) {
        while let Some(event) = self.hub.next_event() {
            let Some(event) = self.network.route.filter(&mut self.hub, event) else { continue };
            match event {
                Event::Accepted(..) => {}
                Event::Frame(conn, frame) => {
                    if frame.kind == creel_wire::frame::Kind::Orders {
                        self.files.hear_manager();
                    }
                    if self.hub.visitor(conn).is_none()
                        || !self.node.handle_guest_frame(conn, &frame)
                    {
                        self.node.handle_frame(conn, &frame, now);
                    }
                    // The connection's next frame may depend on its being trusted or closed. What is
                    // sent waits in the hub until the turn is recorded.
                    self.obey(now);
                }
                Event::Drained(conn) => self.logs.wake(conn),
                Event::Closed(conn, why) => {
                    self.logs.drop_reader(conn, now);
                    self.node.handle_closed(conn, why, now);
                }
                Event::Ready(token) => self.pool.handle_ready(token),
            }
        }

        self.pool.turn(now.instant);
        while let Some((container, notice)) = self.pool.next_notice() {
            self.hear_keeper(container, notice, now);
        }
        self.take_files(now);
        self.check_health(now.instant);
        if self.stopper.urgency() >= STOP {
            self.node.handle_stop(now);
        }
    }

    fn hear_keeper(&mut self, container: ContainerId, notice: Notice, now: Now) {
        if !self.node.is_running(container) {
            return;
        }
        match notice {
            Notice::Warning(warning) => self.logs.warn(container, warning),
            Notice::Used(usage) => self.node.handle_usage(container, usage),
            Notice::Output(progress) => self.logs.progress(container, progress, now),
            Notice::Ended(exit) => self.end(container, exit, now),
        }
    }

    /// Gives a keeper a container whose files are at hand.
    fn start(&mut self, job: Job, now: Now) {
        // A keeper forgets its last outcome when it is given the next container.
        self.record();
        let master = job.run.credentials.is_some();
        self.pool.launch(job);
        if master {
            self.pool.warm(now.instant);
        }
    }

    /// A container has no process left, or never had one.
    fn end(&mut self, container: ContainerId, exit: Exit, now: Now) {
        self.logs.end(container, &exit);
        self.files.cache.release(container);
        self.services.used_by(container.app).for_each(|service| service.stop_container(container));
        self.node.handle_exit(container, exit, now);
    }

    /// Returns whether there was anything to do.
    fn obey(&mut self, now: Now) -> bool {
        let mut any = false;
        while let Some(command) = self.node.poll_command() {
            self.carry_out(command, now);
            any = true;
        }
        any
    }

    fn carry_out(&mut self, command: Command, now: Now) {
        match command {
            Command::Dial => {
                let dialled = self.dial();
                self.node.handle_dialled(dialled, now);
            }
            Command::Listen(conn, welcome) => {
                if let Err(deposed) = self.network.route.welcomed(&welcome) {
                    return self.hub.reject(conn, deposed);
                }
                let address = self.listen(conn, &welcome);
                self.node.handle_listening(conn, &welcome, address, now);
            }
            Command::Send(conn, bytes) => {
                if let Some(out) = self.hub.output(conn) {
                    out.extend_from_slice(&bytes);
                }
            }
            Command::Trust(conn) => self.hub.trust(conn),
            Command::Admit(conn, holder) => {
                if let Err(refusal) = self.hub.admit(conn, holder) {
                    self.hub.reject(conn, refusal);
                }
            }
            Command::Reject(conn, why) => self.hub.reject(conn, why),
            Command::Launch(mut job) => {
                let container = job.run.container;
                self.services
                    .used_by(container.app)
                    .for_each(|service| service.start_container(container));
                job.run
                    .credentials
                    .iter_mut()
                    .for_each(|own| self.network.adapt(&mut own.managers));
                job.run.disk = self.next_disk();
                job.run.app_disks = job.launch.app_folders.then(|| self.fit_disks());
                job.run.output =
                    self.logs.begin(container, job.run.role(), job.launch.attached, now);
                self.fetch_files(job, now);
            }
            Command::Stop(container) => {
                if !self.stop_fetching(container, now) {
                    self.pool.stop(container);
                }
            }
            Command::Signal(container, signal) => self.pool.signal(container, signal),
            Command::Resize(container, size) => self.pool.resize(container, size),
            Command::Joined(mut joined) => {
                joined.depot = self.network.manager.unwrap_or(joined.depot);
                self.files.join(&joined);
                self.logs.join(&joined, now);
            }
            Command::DepotKey(key) => {
                self.files.set_key(key);
                self.logs.set_key(key);
            }
            Command::Enrol(enrolment) => self.services.enrol(&enrolment),
            Command::CloseApp(app) => {
                self.services.close(app);
                self.close_files(app, now);
                self.logs.close(app, now);
            }
            Command::Warn(container, warning) => self.logs.warn(container, warning.into()),
            Command::Logs(conn, call) => self.serve_logs(conn, call, now),
            Command::DeleteLogs(app) => self.logs.forget(app),
        }
    }

    fn wait(&mut self, deadline: Option<Instant>) -> Result<(), Error> {
        let now = Instant::now();
        let due = deadline.into_iter().chain(self.logs.deadline(now)).min();
        let timeout = due.map(|due| due.saturating_duration_since(now));
        self.hub.wait(timeout).map_err(Error::during("wait for events"))
    }
}

fn now() -> Now {
    let unix = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as u32;
    Now { instant: Instant::now(), unix }
}
