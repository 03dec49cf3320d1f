//! Reads an application's output straight from the agents that hold it.
//!
//! No byte passes through the manager or the master, so a master's death loses and repeats none.
//! Nothing is read ahead of the caller: one that stops asking slows the agents' sending.

use crate::{Client, Reply, Result, Ticket};
use bytes::Bytes;
use creel_wire::call::encode_call;
use creel_wire::client::{AppReport, GetLogAccess, NodeContact, NodeState};
use creel_wire::frame::{Frame, Kind, read_cbor};
use creel_wire::hello::Hello;
use creel_wire::hub::{ConnId, Event};
use creel_wire::node::{EndLogs, NodeNotice, Output, ReadLogs, Stream};
use creel_wire::socket::Address;
use creel_wire::token::NodeToken;
use creel_wire::{Code, ContainerNumber, Error, NodeId};
use hashbrown::{HashMap, HashSet};
use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

/// How long a running node may send nothing while it owes the end of its output.
const SILENCE: Duration = Duration::from_secs(30);
/// The same, for a node that the manager has given up.
const LOST_NODE_SILENCE: Duration = Duration::from_secs(1);
const HELLO_CALL: u64 = 0;
const READ_CALL: u64 = 1;
const END_CALL: u64 = 2;

/// The next bytes of one of a container's outputs.
#[derive(Clone, Debug)]
pub struct Chunk {
    /// The container.
    pub container: ContainerNumber,
    /// Its task's index, if it was started with a task key.
    pub task: Option<u64>,
    /// Which output.
    pub stream: Stream,
    /// The bytes, cut anywhere.
    pub bytes: Bytes,
    /// Whether the stream ends here.
    pub last: bool,
}

/// What a reader of logs learns.
#[derive(Clone, Debug)]
pub enum LogEvent {
    /// Output.
    Output(Chunk),
    /// The application's state, progress or nodes have changed; see [`Logs::report`].
    Changed,
    /// A node has something to tell the reader.
    Warning {
        /// The node's name.
        node: String,
        /// What it said.
        message: String,
    },
    /// A node's output stops short: what it had not yet sent is missing.
    Lost {
        /// The node's name.
        node: String,
        /// Why.
        error: Error,
    },
    /// There is no more.
    End,
}

#[derive(Debug)]
struct Source {
    node: NodeContact,
    /// Whether it has been told to stop following.
    ending: bool,
    /// Counts only time spent waiting, since a caller that is busy elsewhere hears nothing.
    silent: Duration,
}

impl Source {
    fn patience(&self) -> Option<Duration> {
        let limit = if self.node.state == NodeState::Running { SILENCE } else { LOST_NODE_SILENCE };
        self.ending.then(|| limit.saturating_sub(self.silent))
    }
}

/// An application's output, from all its nodes at once.
///
/// ```no_run
/// use creel_client::wire::node::ReadLogs;
/// use creel_client::{Client, LogEvent};
/// use std::io::Write;
///
/// let follow = ReadLogs { follow: true, ..ReadLogs::default() };
/// let mut logs = Client::connect("/srv/creel")?.logs("last", follow)?;
/// loop {
///     match logs.poll(None)? {
///         Some(LogEvent::Output(chunk)) => std::io::stdout().write_all(&chunk.bytes)?,
///         Some(LogEvent::Lost { node, error }) => eprintln!("{node}: {error}"),
///         Some(LogEvent::End) => break,
///         _ => {}
///     }
/// }
/// # Ok::<(), creel_client::Error>(())
/// ```
#[derive(Debug)]
pub struct Logs {
    client: Client,
    request: ReadLogs,
    report: AppReport,
    /// An agent sends from the start, so each is read only once.
    seen: HashSet<(NodeId, SocketAddr)>,
    /// Nodes that wait for a token. Each batch gets a new one, since a job can outlast a token.
    unread: Vec<NodeContact>,
    access: Option<Ticket<GetLogAccess>>,
    sources: HashMap<ConnId, Source>,
    events: VecDeque<LogEvent>,
}

impl Client {
    /// Reads an application's output. With `request.follow`, it ends when the application does.
    pub fn logs(mut self, app: &str, request: ReadLogs) -> Result<Logs> {
        let report = self.watch(app)?;
        let mut logs = Logs {
            client: self,
            request,
            report,
            seen: HashSet::new(),
            unread: Vec::new(),
            access: None,
            sources: HashMap::new(),
            events: VecDeque::new(),
        };
        logs.note_nodes()?;
        Ok(logs)
    }
}

impl Logs {
    /// The application, as last reported.
    pub fn report(&self) -> &AppReport {
        &self.report
    }

    /// The next event, or `None` after `timeout`.
    pub fn poll(&mut self, timeout: Option<Duration>) -> Result<Option<LogEvent>> {
        let (mut left, mut waited) = (timeout, false);
        loop {
            if let Some(event) = self.ready()? {
                return Ok(Some(event));
            }
            if waited && left == Some(Duration::ZERO) {
                return Ok(None);
            }
            self.drop_silent();
            let patience = self.sources.values().filter_map(Source::patience);
            let start = Instant::now();
            self.client.sleep(patience.chain(left).min())?;
            let slept = start.elapsed();
            for source in self.sources.values_mut().filter(|source| source.ending) {
                source.silent += slept;
            }
            (left, waited) = (left.map(|left| left.saturating_sub(slept)), true);
        }
    }

    /// The next event that needs no waiting.
    pub fn ready(&mut self) -> Result<Option<LogEvent>> {
        loop {
            if let Some(event) = self.events.pop_front() {
                return Ok(Some(event));
            }
            let number = self.report.id.number;
            if let Some(report) = self.client.notices.remove(&number)
                && self.is_following()
            {
                self.report = report;
                self.note_nodes()?;
                return Ok(Some(LogEvent::Changed));
            }
            if let Some(token) = self.access.as_ref().and_then(|t| self.client.take_reply(t)) {
                self.access = None;
                self.open_unread(token?)?;
                continue;
            }
            let Some(event) = self.client.hub.next_event() else { break };
            match self.client.handle(event) {
                Some(Event::Frame(id, frame)) => {
                    if let Err(error) = self.handle_frame(id, frame) {
                        self.client.hub.close(id, error);
                    }
                }
                Some(Event::Closed(id, error)) => {
                    let source = self.sources.remove(&id);
                    self.events.extend(source.map(|s| LogEvent::Lost { node: s.node.name, error }));
                }
                _ => {}
            }
        }
        if self.is_following() || self.access.is_some() {
            self.client.check_open()?;
            return Ok(None);
        }
        Ok(self.sources.is_empty().then_some(LogEvent::End))
    }

    fn is_following(&self) -> bool {
        self.request.follow && !self.report.state.is_over()
    }

    fn note_nodes(&mut self) -> Result<()> {
        let nodes = &self.report.nodes;
        self.unread.extend(nodes.iter().filter(|n| self.seen.insert((n.id, n.address))).cloned());
        if !self.unread.is_empty() && self.access.is_none() {
            self.access = Some(self.client.send(GetLogAccess { app: self.report.id })?);
        }
        if self.is_following() {
            return Ok(());
        }
        let running = nodes.iter().filter(|node| node.state == NodeState::Running);
        let running: HashSet<_> = running.map(|node| node.address).collect();
        for (&id, source) in &mut self.sources {
            source.ending = true;
            if !running.contains(&source.node.address) {
                source.node.state = NodeState::Lost;
            }
            if let Some(out) = self.client.hub.output(id) {
                encode_call(out, END_CALL, EndLogs {})?;
            }
        }
        Ok(())
    }

    fn open_unread(&mut self, token: NodeToken) -> Result<()> {
        let follow = self.is_following();
        for node in self.unread.drain(..) {
            match self.client.hub.connect(&Address::Tcp(node.address)) {
                Ok(id) => {
                    if let Some(out) = self.client.hub.output(id) {
                        encode_call(out, HELLO_CALL, Hello::Node(token.clone()))?;
                        encode_call(out, READ_CALL, ReadLogs { follow, ..self.request.clone() })?;
                    }
                    let source = Source { node, ending: !follow, silent: Duration::ZERO };
                    self.sources.insert(id, source);
                }
                Err(cause) => {
                    let error = Error::new(Code::Unavailable, format!("cannot connect: {cause}"));
                    self.events.push_back(LogEvent::Lost { node: node.name, error });
                }
            }
        }
        Ok(())
    }

    fn handle_frame(&mut self, id: ConnId, frame: Frame) -> std::result::Result<(), Error> {
        let Some(source) = self.sources.get_mut(&id) else { return Ok(()) };
        source.silent = Duration::ZERO;
        match frame.kind {
            Kind::Output => {
                let (head, bytes) = Output::split(&frame.body)?;
                self.events.push_back(LogEvent::Output(Chunk {
                    container: ContainerNumber(head.container.get()),
                    task: Some(head.task.get()).filter(|&task| task != u64::MAX),
                    stream: head.stream,
                    bytes: frame.body.slice_ref(bytes),
                    last: head.last,
                }));
            }
            Kind::Reply => {
                let reply = Reply::read(frame.body)?;
                Ticket::<ReadLogs>::new(READ_CALL).redeem(&reply).transpose()?;
            }
            Kind::NodeNotice => match read_cbor(&frame.body)? {
                NodeNotice::Warning(message) => {
                    let node = source.node.name.clone();
                    self.events.push_back(LogEvent::Warning { node, message });
                }
                NodeNotice::LogsEnd => {
                    self.sources.remove(&id);
                    self.client.hub.detach(id);
                }
                NodeNotice::Ended(_) => {}
            },
            kind => return Err(crate::unexpected(kind)),
        }
        Ok(())
    }

    fn drop_silent(&mut self) {
        for (&id, source) in &self.sources {
            if source.patience() == Some(Duration::ZERO) {
                self.client.hub.close(id, Error::new(Code::Unavailable, "its agent is silent"));
            }
        }
    }
}
