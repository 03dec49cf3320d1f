//! All that one application's master needs: its session, and its agents.

mod agents;
mod event;
mod pump;

pub use event::Event;

use crate::{
    AskId, Driver, Error, GpuModels, Label, Place, Reply, Request, Result, Session, SessionEvent,
    SessionId,
};
use agents::{Agents, Subject};
use creel_wire::call::Call;
use creel_wire::client::{Credentials, Managers, Total};
use creel_wire::frame::read_cbor;
use creel_wire::hello::Welcome;
use creel_wire::hub::ConnId;
use creel_wire::master::{
    Blacklist, Checkpoint, MasterCall, Register, Registered, Resize, Resolve,
};
use creel_wire::node::{
    ForgetTasks, GetContainers, Start, StartContainers, StopContainers, TaskKey, WatchTasks,
};
use creel_wire::token::MasterToken;
use creel_wire::{Code, ContainerNumber, Launch, NodeId, Size};
use hashbrown::HashMap;
use std::collections::VecDeque;

use std::time::{Duration, Instant};

/// The most containers or tasks in one call to an agent.
const CALL_ITEMS: usize = 1024;

/// The credentials that an agent gave this process when it launched it as a master.
pub fn credentials_from_env() -> Result<Credentials> {
    let variable = Credentials::VARIABLE;
    let path = std::env::var_os(variable).ok_or_else(|| {
        Error::Credentials(format!("{variable} is not set, so no agent launched this as a master"))
    })?;
    let unreadable = |why: String| Error::Credentials(format!("{}: {why}", path.display()));
    let bytes = std::fs::read(&path).map_err(|cause| unreadable(cause.to_string()))?;
    read_cbor(&bytes).map_err(|cause| unreadable(cause.message))
}

/// The registration of a master that has no address or page of its own.
pub fn registration(token: MasterToken) -> Register {
    Register { token, host: String::new(), port: 0, tracking_url: None, again: false }
}

/// A registered master. The crate's front page has a whole one.
///
/// Methods that return no `Result` only queue their request: the next [`Master::poll`] sends it,
/// and its answer is an [`Event`]. So a dead or slow agent holds up nothing else. Heartbeats also go
/// from `poll`, so a master that does not poll for the manager's `master_expiry` loses its attempt.
#[derive(Debug)]
pub struct Master {
    driver: Driver,
    id: SessionId,
    registered: Box<Registered>,
    agents: Agents,
    conn_of: HashMap<NodeId, ConnId>,
    node_of: HashMap<ConnId, NodeId>,
    /// By the id of the call.
    locating: HashMap<u64, NodeId>,
    reply: Option<Reply>,
    events: VecDeque<Event>,
    headroom: Option<Total>,
    ended: Option<std::result::Result<(), creel_wire::Error>>,
}

impl Master {
    /// Registers a master that an agent launched.
    pub fn from_env() -> Result<Self> {
        Self::connect(credentials_from_env()?)
    }

    /// Registers with the credentials that a submit without a master returned.
    pub fn connect(credentials: Credentials) -> Result<Self> {
        Self::register(credentials.managers, registration(credentials.token))
    }

    /// Registers a master that has a host, port or page to report.
    pub fn register(managers: impl Into<Managers>, register: Register) -> Result<Self> {
        let mut driver = Driver::new()?;
        let link = driver.link(managers);
        let id = driver.open(link, register);
        let registered = loop {
            match driver.next_event() {
                Some((_, SessionEvent::Registered(registered))) => break registered,
                Some((_, SessionEvent::Ended(Err(why)))) => return Err(Error::Refused(why)),
                Some(_) => {}
                None => driver.wait(None)?,
            }
        };
        let mut agents = Agents::new(registered.node_token.clone());
        registered.nodes.iter().for_each(|node| agents.handle_contact(node, Instant::now()));
        let events = registered.nodes.iter().filter_map(Event::draining).collect();
        Ok(Self {
            driver,
            id,
            registered,
            agents,
            conn_of: HashMap::new(),
            node_of: HashMap::new(),
            locating: HashMap::new(),
            reply: None,
            events,
            headroom: None,
            ended: None,
        })
    }

    /// The payload, the limits, and what earlier attempts left.
    pub fn registered(&self) -> &Registered {
        &self.registered
    }

    /// The cluster's start time and the names of its resources.
    pub fn welcome(&self) -> &Welcome {
        self.driver.welcome()
    }

    /// The next event, or `None` after `timeout`. After [`Event::Shutdown`] it is an error.
    pub fn poll(&mut self, timeout: Option<Duration>) -> Result<Option<Event>> {
        let (start, mut left) = (Instant::now(), timeout);
        while self.events.is_empty() {
            self.check_live()?;
            self.turn(left)?;
            left = timeout.map(|timeout| timeout.saturating_sub(start.elapsed()));
            if left == Some(Duration::ZERO) {
                break;
            }
        }
        Ok(self.ready())
    }

    /// The next event, however long it takes.
    pub fn next_event(&mut self) -> Result<Event> {
        loop {
            if let Some(event) = self.poll(None)? {
                return Ok(event);
            }
        }
    }

    /// The next event that has already arrived. Taking all of these before acting makes batches.
    pub fn ready(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// Asks for containers, each of which comes as [`Event::Granted`]. See [`Session::ask`].
    pub fn ask(&mut self, request: Request) -> AskId {
        self.session().ask(request)
    }

    /// Raises or lowers what an ask still waits for. [`Event::Changed`] says by how much it did.
    pub fn change(&mut self, ask: AskId, by: i64) {
        self.session().change(ask, by);
    }

    /// Withdraws an ask. [`Event::Changed`] says how many containers will now not come.
    pub fn cancel(&mut self, ask: AskId) {
        self.session().cancel(ask);
    }

    /// Gives a container back, killing it if it runs. One that has ended needs no release.
    pub fn release(&mut self, container: ContainerNumber) {
        self.session().release(container);
    }

    /// Sets the progress, from 0 to 1.
    pub fn set_progress(&mut self, progress: f32) {
        self.session().set_progress(progress);
    }

    /// The places with these names: nodes first, then racks. They need not have joined yet.
    pub fn places(&mut self, nodes: &[&str], racks: &[&str]) -> Result<Vec<Place>> {
        let (nodes, racks) = (owned(nodes), owned(racks));
        let found = self.call(|session| Resolve { session, nodes, racks, ..Resolve::default() })?;
        let nodes = found.nodes.into_iter().map(Place::Node);
        Ok(nodes.chain(found.racks.into_iter().map(Place::Rack)).collect())
    }

    /// The label with this name.
    pub fn label(&mut self, name: &str) -> Result<Label> {
        let labels = vec![name.into()];
        let found = self.call(|session| Resolve { session, labels, ..Resolve::default() })?;
        let unanswered = || creel_wire::Error::malformed("the manager numbered no label");
        Ok(Label(*found.labels.first().ok_or_else(unanswered)?))
    }

    /// The GPU models with these names. No name at all gives [`GpuModels::ANY`].
    pub fn gpu_models(&mut self, names: &[impl AsRef<str>]) -> Result<GpuModels> {
        let gpu_models = owned(names);
        let found = self.call(|session| Resolve { session, gpu_models, ..Resolve::default() })?;
        let bits = found.gpu_models.into_iter().map(|model| 1u32.unbounded_shl(model.into()));
        Ok(GpuModels(bits.fold(0, |all, bit| all | bit)))
    }

    /// Asks that a started container have this size. [`Event::Resized`] follows: at once for a
    /// shrink, and for growth when its node has room. See [`Resize`].
    pub fn resize(&mut self, container: ContainerNumber, size: Size) -> Result<()> {
        self.call(|session| Resize { session, container, size })
    }

    /// Replaces the places where this attempt takes no new container.
    pub fn blacklist(&mut self, places: &[Place]) -> Result<()> {
        let (mut nodes, mut racks) = (Vec::new(), Vec::new());
        for &place in places {
            match place {
                Place::Node(node) => nodes.push(node),
                Place::Rack(rack) => racks.push(rack),
            }
        }
        self.call(|session| Blacklist { session, nodes, racks })
    }

    /// Replaces what the next attempt will find in [`Registered::checkpoint`].
    pub fn checkpoint(&mut self, state: Vec<u8>) -> Result<()> {
        self.call(|session| Checkpoint { session, state: state.into() })
    }

    /// Starts one program in granted containers, on any nodes. Each gets an [`Event::Started`].
    pub fn start(&mut self, launch: &Launch, containers: impl IntoIterator<Item = Start>) {
        let mut containers: Vec<_> = containers.into_iter().collect();
        containers.sort_by_key(|start| start.grant.node_id());
        let by_node = containers.chunk_by(|a, b| a.grant.node == b.grant.node);
        for batch in by_node.flat_map(|on_node| on_node.chunks(CALL_ITEMS)) {
            let numbers = batch.iter().map(|start| start.grant.container_number());
            let call = StartContainers { launch: launch.clone(), containers: batch.to_vec() };
            let node = batch[0].grant.node_id();
            self.agents.call(node, Subject::Start(numbers.collect()), call, Instant::now());
        }
    }

    /// Stops containers of one node. Each gets an [`Event::Stopped`], and later its completion.
    pub fn stop(&mut self, node: NodeId, containers: &[ContainerNumber]) {
        for batch in containers.chunks(CALL_ITEMS) {
            let call = StopContainers { containers: batch.to_vec() };
            self.agents.call(node, Subject::Stop(batch.to_vec()), call, Instant::now());
        }
    }

    /// Asks after containers of one node. Each gets an [`Event::Status`].
    pub fn status(&mut self, node: NodeId, containers: &[ContainerNumber]) {
        for batch in containers.chunks(CALL_ITEMS) {
            let call = GetContainers { containers: batch.to_vec() };
            self.agents.call(node, Subject::Status(batch.to_vec()), call, Instant::now());
        }
    }

    /// Shuts earlier attempts out of a node and asks for its tasks: [`Event::Tasks`] now, and
    /// [`Event::TaskEnded`] at least once for each that ends, even across the agent's restart.
    pub fn watch_tasks(&mut self, node: NodeId) {
        self.agents.call(node, Subject::Watch, WatchTasks {}, Instant::now());
    }

    /// Lets a node forget outcomes that a stored checkpoint covers.
    pub fn forget_tasks(&mut self, node: NodeId, tasks: &[TaskKey]) {
        for batch in tasks.chunks(CALL_ITEMS) {
            let call = ForgetTasks { tasks: batch.to_vec() };
            self.agents.call(node, Subject::Forget, call, Instant::now());
        }
    }

    /// Ends the application with this exit code, 0 for success. Its containers are killed.
    pub fn unregister(mut self, exit_code: i32, diagnostics: impl Into<String>) -> Result<()> {
        self.session().unregister(exit_code, diagnostics.into());
        loop {
            match self.ended {
                Some(how) => return how.map_err(Error::Shutdown),
                None => self.turn(None)?,
            }
        }
    }

    fn session(&mut self) -> &mut Session {
        self.driver.session(self.id)
    }

    fn check_live(&self) -> Result<()> {
        let unregistered = || creel_wire::Error::new(Code::Shutdown, "the master unregistered");
        let why = self.ended.clone().map(|how| how.err().unwrap_or_else(unregistered));
        why.map_or(Ok(()), |why| Err(Error::Shutdown(why)))
    }

    /// Waits for the manager's answer. Events that arrive meanwhile are kept.
    fn call<C: Call<Envelope = MasterCall>>(
        &mut self,
        call: impl FnOnce(u32) -> C,
    ) -> Result<C::Reply> {
        let session = self.session();
        let ticket = session.call(call(session.number()))?;
        loop {
            if let Some(result) = self.reply.take().and_then(|reply| ticket.redeem(&reply)) {
                return Ok(result?);
            }
            self.check_live()?;
            self.turn(None)?;
        }
    }
}

fn owned(names: &[impl AsRef<str>]) -> Vec<String> {
    names.iter().map(|name| name.as_ref().into()).collect()
}
