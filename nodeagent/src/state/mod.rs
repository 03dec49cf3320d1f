//! The agent's logic, with no socket, process, file or clock.
//!
//! The driver calls a `handle_*` method for each event, then [`Node::finish_turn`]. It stores
//! [`Node::take_records`], and only then launches or sends what [`Node::poll_command`] gives. It
//! wakes no later than [`Node::deadline`].

mod admission;
mod app;
mod calls;
mod containers;
mod devices;
mod guests;
mod keys;
mod manager;
mod record;
mod reports;
#[cfg(test)]
mod tests;
mod uplink;

pub use app::Stage;
pub use calls::encode_notice;
pub use containers::MAX_NOTE_BYTES;
pub use record::{Enrolment, Inheritance, Record};

use crate::keeper::message::Run;
use crate::{Config, Error};
use app::App;
use calls::Peer;
use creel_wire::agent::{Enforcement, Joined, Leave};
use creel_wire::hub::ConnId;
use creel_wire::logs::{FetchLogs, ReadLogs};
use creel_wire::{AppId, Cause, ContainerId, Launch, Size};
use hashbrown::HashMap;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::net::{Ipv4Addr, SocketAddr};
use std::rc::Rc;
use std::time::{Duration, Instant};
use uplink::Uplink;

/// How long a stopping agent waits for the manager to answer its goodbye.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(1);

/// A moment, on both clocks.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub instant: Instant,
    /// Seconds since 1970, in which tokens expire.
    pub unix: u32,
}

/// What the driver must do.
#[derive(Debug)]
pub enum Command {
    /// Call the manager, then [`Node::handle_dialled`].
    Dial,
    /// Listen as this manager's cluster does, then call [`Node::handle_listening`].
    Listen(ConnId, Box<creel_wire::hello::Welcome>),
    Send(ConnId, Vec<u8>),
    Trust(ConnId),
    /// Count a connection against its holder's share, and close it if that is used up.
    Admit(ConnId, creel_wire::hub::Holder),
    /// Close a connection, and tell the peer why.
    Reject(ConnId, creel_wire::Error),
    /// Run a container, and in the end call [`Node::handle_exit`].
    Launch(Job),
    Stop(ContainerId),
    /// Send a running container the signal with this number.
    Signal(ContainerId, i32),
    /// A running container has a new size.
    Resize(ContainerId, Size),
    /// The node has joined, for the first time or again.
    Joined(Box<Joined>),
    /// From now on this key makes the passes to the depot.
    DepotKey(creel_wire::token::Key),
    /// An application is over, and its last container here has ended.
    CloseApp(AppId),
    /// Tell an auxiliary service of an application, whose containers follow.
    Enrol(Enrolment),
    /// Tell those who read a running container's output.
    Warn(ContainerId, &'static str),
    Logs(ConnId, LogCall),
    DeleteLogs(AppId),
}

/// What a reader of logs asks.
#[derive(Debug)]
pub enum LogCall {
    /// `open` says that the application has had a container here, and is not closed.
    Read {
        app: AppId,
        open: bool,
        request: ReadLogs,
    },
    Fetch(FetchLogs),
    End,
}

/// A container to run.
#[derive(Debug)]
pub struct Job {
    pub launch: Rc<Launch>,

    pub run: Box<Run>,
}

/// What the driver has found out about the node.
#[derive(Clone, Debug)]
pub struct Identity {
    pub instance: u64,
    /// Where the manager is sought, in words.
    pub manager: String,
    /// Whom the agent runs as. Across machines only the name counts.
    pub user: creel_wire::User,
    pub enforcement: Enforcement,
    /// Each auxiliary service's name, and what it tells masters.
    pub services: Vec<(String, serde_bytes::ByteBuf)>,
}

#[derive(Debug)]
enum Phase {
    Serving,
    /// Waits for its containers to end.
    Stopping,
    /// Waits until then for the manager's answer.
    Leaving(Instant),
    Gone,
}

/// One node's state.
#[derive(Debug)]
pub struct Node {
    config: Config,
    identity: Identity,
    phase: Phase,
    /// Where others reach it.
    address: SocketAddr,
    failure: Option<Error>,
    uplink: Uplink,
    /// The manager that last welcomed it, as `HOST:PORT`.
    manager: Option<String>,
    reports: reports::Reports,
    changes: record::Changes,
    /// What is wrong with the node, and what the last join said was.
    problem: Option<String>,
    told_problem: Option<String>,
    peers: HashMap<ConnId, Peer>,
    deferred: calls::Deferred,
    /// Whether the last join has had no answer, even if its connection is lost. Starts are then
    /// refused, which costs their masters the grants. So calls wait in `deferred` for as long as the
    /// answer may still come.
    is_join_open: bool,
    apps: HashMap<AppId, App>,
    /// The names of the cluster's resources beyond memory and CPU.
    resources: Vec<String>,
    capacity: Size,
    /// What containers that still have processes hold, and how many they are.
    used: Size,
    running: usize,
    tally: creel_wire::guest::Tally,
    devices: devices::Devices,
    /// Accepted containers that have no room yet, oldest first.
    waiting: VecDeque<Job>,
    /// Whether one of those may fit, since room or the queue has changed.
    may_admit: bool,
    /// Records to look at again, by the second from which they may be needless.
    lapses: BinaryHeap<Reverse<(u32, app::Lapse)>>,
    /// Applications whose watchers have endings to hear.
    news: Vec<AppId>,
    commands: VecDeque<Command>,
}

impl Node {
    pub fn new(config: Config, identity: Identity, now: Now) -> Self {
        Self {
            capacity: Size::new(config.memory_mib, config.millicores),
            config,
            identity,
            phase: Phase::Serving,
            address: (Ipv4Addr::UNSPECIFIED, 0).into(),
            failure: None,
            uplink: Uplink::new(now.instant),
            manager: None,
            reports: Default::default(),
            changes: Default::default(),
            problem: None,
            told_problem: None,
            peers: HashMap::new(),
            deferred: Default::default(),
            is_join_open: false,
            apps: HashMap::new(),
            resources: Vec::new(),
            used: Size::default(),
            running: 0,
            tally: Default::default(),
            devices: devices::Devices::default(),
            waiting: VecDeque::new(),
            may_admit: false,
            lapses: BinaryHeap::new(),
            news: Vec::new(),
            commands: VecDeque::new(),
        }
    }

    pub fn handle_frame(&mut self, conn: ConnId, frame: &creel_wire::frame::Frame, now: Now) {
        let handled = if self.uplink.conn() == Some(conn) {
            self.hear_manager(frame, now)
        } else {
            self.hear_peer(conn, frame, now)
        };
        if let Err(error) = handled {
            self.commands.push_back(Command::Reject(conn, error));
        }
    }

    pub fn handle_closed(&mut self, conn: ConnId, why: creel_wire::Error, now: Now) {
        if self.uplink.conn() == Some(conn) {
            self.lose_manager(why, now);
        } else {
            self.drop_peer(conn, now);
        }
    }

    /// What the auxiliary services tell masters has changed.
    pub fn handle_services(&mut self, services: Vec<(String, serde_bytes::ByteBuf)>) {
        self.identity.services = services;
    }

    /// Stops the containers, leaves the cluster, and in the end has a [`Node::take_outcome`].
    pub fn handle_stop(&mut self, now: Now) {
        if let Phase::Serving = self.phase {
            self.phase = Phase::Stopping;
            self.kill_all(Cause::NodeLost, now);
        }
    }

    /// Acts on timers, and sends in batches what the turn's events have led to.
    pub fn finish_turn(&mut self, now: Now) {
        self.tend_uplink(now);
        self.serve_deferred(now);
        self.admit();
        self.tell_watchers();
        self.uplink.report(&mut self.reports, &mut self.commands, now.instant);
        self.drop_lapsed(now);
        if matches!(self.phase, Phase::Stopping) && self.running == 0 {
            self.commands.extend(self.uplink.tell(uplink::GOODBYE, |node| Leave { node }));
            self.phase = Phase::Leaving(now.instant + LEAVE_TIMEOUT);
        }
        if let Phase::Leaving(deadline) = self.phase
            && (deadline <= now.instant || !self.uplink.is_joined())
        {
            self.phase = Phase::Gone;
        }
    }

    pub fn poll_command(&mut self) -> Option<Command> {
        self.commands.pop_front()
    }

    pub fn is_leaving(&self) -> bool {
        !matches!(self.phase, Phase::Serving)
    }

    pub fn is_joined(&self) -> bool {
        self.uplink.is_joined()
    }

    /// How the agent's run has ended, once no container is left and nothing remains to be said.
    pub fn take_outcome(&mut self) -> Option<Result<(), Error>> {
        matches!(self.phase, Phase::Gone).then(|| self.failure.take().map_or(Ok(()), Err))
    }

    pub fn deadline(&self) -> Option<Instant> {
        match self.phase {
            Phase::Serving | Phase::Stopping => self.uplink.deadline(),
            Phase::Leaving(deadline) => Some(deadline),
            Phase::Gone => None,
        }
    }

    fn fail(&mut self, error: Error, now: Now) {
        if let Phase::Serving = self.phase {
            self.failure = Some(error);
        }
        self.handle_stop(now);
    }
}
