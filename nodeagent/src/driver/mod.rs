//! The loop that joins the agent's logic to sockets, keepers and logs.

mod files;
mod handle;
mod logs;
mod pool;

use crate::folder::Folder;
use crate::keeper::message::Notice;
use crate::localize::Files;
use crate::logs::Logs;
use crate::state::{Command, Identity, Job, Node, Now};
use crate::{Config, Error};
use creel_wire::hub::{Event, Hub};
use creel_wire::node::Stream;
use creel_wire::socket::Address;
use creel_wire::{ContainerId, Exit};
use mio::Waker;
use nix::sys::signal::{SIGXFSZ, SigSet};
use pool::Pool;
use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

/// How long to wait for the last agent of this name to exit: a moment if it was just killed, or its
/// containers' grace if it belonged to a local cluster that has just stopped.
const CLAIM_TIMEOUT: Duration = Duration::from_millis(500);
const ATTACHED_CLAIM_TIMEOUT: Duration = Duration::from_secs(10);

/// A node's agent.
///
/// It takes over its process's children: it reaps them all, and starts keepers by running its own
/// program with [`crate::keeper::ARGUMENT`].
#[derive(Debug)]
pub struct Agent {
    hub: Hub,
    node: Node,
    manager: Address,
    pool: Pool,
    logs: Logs,
    files: Files,
    /// The places in `folder.disks` of those that are fit for use.
    good_disks: Vec<usize>,
    stopper: Stopper,
    /// Last, so that it is held until the keepers have exited.
    folder: Folder,
}

/// Stops an agent from another thread.
#[derive(Clone, Debug)]
pub struct Stopper(Arc<(AtomicBool, Arc<Waker>)>);

impl Stopper {
    /// Makes the agent stop its containers, leave the cluster and return.
    pub fn stop(&self) {
        // The flag carries no other data, and the waker's system call follows it.
        self.0.0.store(true, Ordering::SeqCst);
        self.0.1.wake().expect("an eventfd can be written");
    }
}

impl Agent {
    /// Takes the node's folder and listens on loopback.
    pub fn new(mut config: Config) -> Result<Self, Error> {
        crate::check_name(&config.name).map_err(Error::Config)?;
        // Keepers change folder.
        config.dir = std::path::absolute(&config.dir).map_err(Error::during("find the folder"))?;
        let patience = if config.attached { ATTACHED_CLAIM_TIMEOUT } else { CLAIM_TIMEOUT };
        let folder = Folder::claim(&config.dir, &config.name, patience)?;
        Self::assemble(config, folder).map_err(Error::during("start the agent"))
    }

    fn assemble(config: Config, folder: Folder) -> io::Result<Self> {
        let mut hub = Hub::new()?;
        let Address::Tcp(address) = hub.listen(&Address::Tcp((Ipv4Addr::LOCALHOST, 0).into()))?
        else {
            unreachable!("a listener keeps its kind");
        };
        // A log that passes `ulimit -f` must fail its write, not kill the agent.
        SigSet::from(SIGXFSZ).thread_block()?;
        let pool = Pool::new(hub.registry().try_clone()?, &config, &folder, address.port())?;
        let waker = Arc::new(hub.waker()?);
        let instance = getrandom::u64().map_err(|cause| io::Error::other(cause.to_string()))?;
        let identity = Identity {
            instance,
            uid: rustix::process::geteuid().as_raw(),
            address,
            enforcement: pool.enforcement(),
        };
        Ok(Self {
            manager: Address::Manager(config.dir.clone()),
            pool,
            logs: Logs::open(&config, &folder, waker.clone())?,
            files: Files::new(&config, &folder, waker.clone())?,
            good_disks: (0..folder.disks.len()).collect(),
            node: Node::new(config, identity, now()),
            stopper: Stopper(Arc::new((AtomicBool::new(false), waker))),
            hub,
            folder,
        })
    }

    /// A way to stop it.
    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// Serves until stopped or refused, and calls `ready` when the node has first joined. No
    /// container or keeper is left when it returns.
    pub fn run(mut self, ready: impl FnOnce()) -> Result<(), Error> {
        let mut ready = Some(ready);
        loop {
            let now = now();
            self.take_events(now);
            self.node.finish_turn(now);
            self.obey(now);
            if self.node.is_joined()
                && let Some(ready) = ready.take()
            {
                ready();
            }
            if let Some(outcome) = self.node.take_outcome() {
                return outcome.and(self.finish_logs());
            }
            self.send_logs();
            let deadlines = [self.node.deadline(), self.pool.deadline(now.instant)];
            self.wait(deadlines.into_iter().flatten().min())?;
        }
    }

    fn take_events(&mut self, now: Now) {
        while let Some(event) = self.hub.next_event() {
            match event {
                Event::Accepted(..) => {}
                Event::Frame(conn, frame) => {
                    self.node.handle_frame(conn, &frame, now);
                    // The connection's next frame may depend on its being trusted or closed.
                    self.obey(now);
                }
                Event::Drained(conn) => self.logs.wake(conn),
                Event::Closed(conn, why) => {
                    self.logs.drop_reader(conn);
                    self.node.handle_closed(conn, why, now);
                }
                Event::Ready(token) => self.pool.handle_ready(token, &self.folder, now.instant),
            }
        }
        self.take_files(now);
        self.pool.turn(now.instant);
        while let Some((container, notice)) = self.pool.next_notice() {
            self.hear_keeper(container, notice, now);
        }
        if self.stopper.0.0.load(Ordering::SeqCst) {
            self.node.handle_stop(now);
        }
    }

    fn hear_keeper(&mut self, container: ContainerId, notice: Notice, now: Now) {
        match notice {
            Notice::Stdout(bytes) => self.store_output(container, Stream::Stdout, &bytes),
            Notice::Stderr(bytes) => self.store_output(container, Stream::Stderr, &bytes),
            Notice::Warning(warning) => self.logs.warn(container, warning),
            Notice::Used(_) => {}
            Notice::Ended(exit) => self.end(container, exit, now),
        }
    }

    /// Gives a keeper a container whose files are at hand.
    fn start(&mut self, job: Job, now: Now) {
        let master = job.run.credentials.is_some();
        self.pool.launch(job);
        if master {
            self.pool.warm(now.instant);
        }
    }

    /// A container has no process left, or never had one.
    fn end(&mut self, container: ContainerId, mut exit: Exit, now: Now) {
        self.logs.end(container, &mut exit);
        self.release_files(container);
        self.node.handle_exit(container, exit, now);
    }

    fn obey(&mut self, now: Now) {
        while let Some(command) = self.node.poll_command() {
            self.carry_out(command, now);
        }
    }

    fn carry_out(&mut self, command: Command, now: Now) {
        match command {
            Command::Dial => self.node.handle_dialled(self.hub.connect(&self.manager), now),
            Command::Send(conn, bytes) => {
                if let Some(out) = self.hub.output(conn) {
                    out.extend_from_slice(&bytes);
                }
            }
            Command::Trust(conn) => self.hub.trust(conn),
            Command::Reject(conn, why) => self.hub.reject(conn, why),
            Command::Launch(mut job) => {
                job.run.disk = self.folder.disks[0].0.clone().into();
                self.begin_logs(&mut job);
                self.fetch_files(job, now);
            }
            Command::Stop(container) => {
                if !self.stop_fetching(container, now) {
                    self.pool.stop(container);
                }
            }
            Command::Resize(container, size) => self.pool.resize(container, size),
            Command::Joined(joined) => {
                self.join_files(&joined);
                self.join_logs(&joined);
            }
            Command::CloseApp(app) => {
                self.close_files(app);
                self.close_logs(app);
            }
            Command::Warn(container, warning) => self.logs.warn(container, warning.into()),
            Command::ReadLogs(conn, app, request) => self.logs.read(conn, app, &request),
            Command::EndLogs(conn) => self.logs.stop_following(conn),
            Command::DeleteLogs(app) => self.delete_logs(app),
        }
    }

    fn wait(&mut self, deadline: Option<Instant>) -> Result<(), Error> {
        let now = Instant::now();
        let due = deadline.into_iter().chain(self.logs_deadline(now)).min();
        let timeout = due.map(|due| due.saturating_duration_since(now));
        self.hub.wait(timeout).map_err(Error::during("wait for events"))
    }
}

fn now() -> Now {
    let unix = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as u32;
    Now { instant: Instant::now(), unix }
}
