//! The loop that joins the agent's logic to sockets, keepers and logs.

mod handle;
mod pool;

use crate::folder::Folder;
use crate::keeper::message::{Notice, Setup};
use crate::logs::Logs;
use crate::state::{Command, Identity, Node, Now};
use crate::{Config, Error};
use creel_wire::hub::{Event, Hub};
use creel_wire::node::Stream;
use creel_wire::socket::Address;
use creel_wire::{Code, ContainerId};
use mio::net::UnixStream;
use mio::{Interest, Token, Waker};
use nix::sys::signal::{SIGCHLD, SIGXFSZ, SigSet};
use pool::Pool;
use rustix::process::Pid;
use std::io::{self, Read};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

/// Every other token of the agent's is a keeper's pid.
const EXITS: Token = Token(0);
/// How long a stopping agent goes on sending logs to their readers.
const LOGS_TIMEOUT: Duration = Duration::from_secs(2);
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
    /// Gets a byte at each SIGCHLD.
    exits: UnixStream,
    stopper: Stopper,
    /// Last, so that it is held until the keepers have exited.
    folder: Folder,
}

/// Stops an agent from another thread.
#[derive(Clone, Debug)]
pub struct Stopper(Arc<(AtomicBool, Waker)>);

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
        let (mut exits, signals) = UnixStream::pair()?;
        hub.registry().register(&mut exits, EXITS, Interest::READABLE)?;
        signal_hook::low_level::pipe::register(libc::SIGCHLD, std::os::fd::OwnedFd::from(signals))?;
        SigSet::from(SIGCHLD).thread_unblock()?;
        // A log that passes `ulimit -f` must fail its write, not kill the agent.
        SigSet::from(SIGXFSZ).thread_block()?;
        let setup = Setup {
            folder: folder.layout.0.clone().into(),
            node: config.name.clone(),
            port: address.port(),
            grace: config.grace,
            open_files: config.container_open_files,
        };
        let instance = getrandom::u64().map_err(|cause| io::Error::other(cause.to_string()))?;
        let identity = Identity { instance, uid: rustix::process::geteuid().as_raw(), address };
        Ok(Self {
            manager: Address::Manager(config.dir.clone()),
            pool: Pool::new(hub.registry().try_clone()?, setup, config.keeper_idle)?,
            logs: Logs::new(folder.layout.clone(), config.max_output_mib.saturating_mul(1 << 20)),
            node: Node::new(config, identity, now()),
            stopper: Stopper(Arc::new((AtomicBool::new(false), hub.waker()?))),
            hub,
            exits,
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
                Event::Ready(Token(token)) => match Pid::from_raw(token as i32) {
                    Some(keeper) => self.pool.handle_ready(keeper),
                    None => {
                        while self.exits.read(&mut [0; 256]).is_ok_and(|length| length > 0) {}
                        self.pool.handle_exits(&self.folder, now.instant);
                    }
                },
            }
        }
        self.pool.turn(now.instant);
        while let Some((container, notice)) = self.pool.next_notice() {
            self.hear_keeper(container, notice, now);
        }
        if self.stopper.0.0.load(Ordering::SeqCst) {
            self.node.handle_stop(now);
        }
    }

    fn hear_keeper(&mut self, container: ContainerId, notice: Notice, now: Now) {
        let (stream, bytes) = match notice {
            Notice::Stdout(bytes) => (Stream::Stdout, bytes),
            Notice::Stderr(bytes) => (Stream::Stderr, bytes),
            Notice::Warning(warning) => return self.logs.warn(container, warning),
            Notice::Ended(mut exit) => {
                self.logs.end(container, &mut exit);
                return self.node.handle_exit(container, exit, now);
            }
        };
        if !self.logs.append(container, stream, &bytes) {
            tracing::warn!("stopping {container}, whose output cannot be stored");
            self.pool.stop(container);
        }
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
            Command::Launch(job) => {
                let master = job.run.credentials.is_some();
                self.logs.begin(job.run.container, job.task, master);
                self.pool.launch(job);
                if master {
                    self.pool.warm(now.instant);
                }
            }
            Command::Stop(container) => self.pool.stop(container),
            Command::Warn(container, warning) => self.logs.warn(container, warning.into()),
            Command::ReadLogs(conn, app, request) => self.logs.read(conn, app, &request),
            Command::EndLogs(conn) => self.logs.stop_following(conn),
            Command::DeleteLogs(app) => {
                self.logs.forget(app);
                self.folder.janitor.discard(self.folder.layout.app_logs(app));
            }
        }
    }

    /// Gives the next step to each reader that has taken the last. The others are woken when they
    /// have, so a slow one costs a step of memory and no time.
    fn send_logs(&mut self) {
        self.hub.flush();
        for conn in self.logs.take_due() {
            if self.hub.backlog(conn) == 0
                && let Some(out) = self.hub.output(conn)
                && let Err(cause) = self.logs.send(conn, out)
            {
                let message = format!("the log cannot be read: {cause}");
                self.hub.reject(conn, creel_wire::Error::new(Code::Unavailable, message));
            }
        }
    }

    /// Sends readers the rest, since nobody can once the agent has gone.
    fn finish_logs(&mut self) -> Result<(), Error> {
        let (readers, deadline) = (self.logs.readers(), Instant::now() + LOGS_TIMEOUT);
        readers.iter().for_each(|&conn| self.logs.stop_following(conn));
        loop {
            self.send_logs();
            self.hub.flush();
            let unsent =
                self.logs.any_due() || readers.iter().any(|&conn| self.hub.backlog(conn) > 0);
            if !unsent || deadline <= Instant::now() {
                return Ok(());
            }
            self.wait(Some(deadline))?;
            self.take_events(now());
        }
    }

    fn wait(&mut self, deadline: Option<Instant>) -> Result<(), Error> {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let timeout = if self.logs.any_due() { Some(Duration::ZERO) } else { left };
        self.hub.wait(timeout).map_err(Error::during("wait for events"))
    }
}

fn now() -> Now {
    let unix = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as u32;
    Now { instant: Instant::now(), unix }
}
