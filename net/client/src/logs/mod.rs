//! Reads an application's logs from the agents that hold them, and from their archives.
//!
//! The reader alone knows how far it has come in each log, and asks for the next bytes wherever
//! they are. So the death of a master, an agent or the manager loses and repeats none. At most one
//! round is read ahead of the caller.

mod agents;
mod archives;
mod catalog;
mod depot;
pub mod fuzzing;
mod log;
mod source;

use crate::{Client, Result};
use archives::Archives;
use bytes::Bytes;
use catalog::{Catalog, Step};
use creel_wire::client::{AppReport, NodeContact};
use creel_wire::hub::ConnId;
use creel_wire::logs::{EndLogs, LogInfo, LogName, ReadLogs, Stream};
use creel_wire::{Code, ContainerId, ContainerNumber, Error, NodeId};
use hashbrown::{HashMap, HashSet};
use source::{Link, Source};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// The next bytes of one of a container's outputs.
#[derive(Clone, Debug)]
pub struct Chunk {
    /// The container.
    pub container: ContainerNumber,
    /// Its task's index, if it was started with a task key.
    pub task: Option<u64>,
    /// Which output.
    pub stream: Stream,
    /// How many bytes before these are not to be had. Unless a [`LogEvent::Lost`] says otherwise,
    /// a size cap cut them.
    pub cut: u64,
    /// The bytes, split anywhere.
    pub bytes: Bytes,
    /// Whether the log ends here.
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
    /// Some of a node's output is missing. The rest goes on.
    Lost {
        /// The node's name.
        node: String,
        /// What and why: [`Code::Limit`] if the node could not keep it, and [`Code::Unavailable`]
        /// if the node or an archive cannot be read.
        error: Error,
    },
    /// There is no more.
    End,
}

/// An application's output, from all its nodes at once.
///
/// ```no_run
/// use creel_client::wire::logs::ReadLogs;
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
    /// Whether the application was followed, rather than found over.
    followed: bool,
    tail: Option<u64>,
    /// Set if the logs are to be described and not read.
    listing: Option<Vec<(usize, LogInfo)>>,
    /// The only node to read, if not all.
    node: Option<NodeId>,
    started: bool,
    ended: bool,
    sources: Vec<Source>,
    by_node: HashMap<NodeId, usize>,
    by_conn: HashMap<ConnId, usize>,
    catalog: Catalog,
    round: Vec<Step>,
    depot: Option<depot::Depot>,
    archives: Archives,
    /// Each source's warnings and losses, which are told once.
    said: HashSet<(usize, String)>,
    events: VecDeque<LogEvent>,
}

impl Client {
    /// Reads an application's output. With `request.follow`, it ends when the application does.
    /// Otherwise each log comes whole, in order of task, container and stream.
    pub fn logs(mut self, app: &str, request: ReadLogs) -> Result<Logs> {
        let report = self.watch(app)?;
        if let Some((task, tasks)) =
            request.task.zip(report.tasks).filter(|(task, all)| task >= all)
        {
            let last = tasks.saturating_sub(1);
            let message = format!("{} has no task {task}: its tasks are 0 to {last}", report.id);
            return Err(Error::new(Code::NotFound, message).into());
        }
        let followed = request.follow && !report.state.is_over();
        let mut logs = Logs {
            client: self,
            request,
            report,
            followed,
            tail: None,
            listing: None,
            node: None,
            started: false,
            ended: false,
            sources: Vec::new(),
            by_node: HashMap::new(),
            by_conn: HashMap::new(),
            catalog: Catalog::new(followed),
            round: Vec::new(),
            depot: None,
            archives: Archives::default(),
            said: HashSet::new(),
            events: VecDeque::new(),
        };
        logs.note_nodes(Instant::now())?;
        Ok(logs)
    }
}

impl Logs {
    /// The application, as last reported.
    pub fn report(&self) -> &AppReport {
        &self.report
    }

    /// Starts each log that exists already at its last `lines` lines. Call it before reading.
    pub fn tail(self, lines: u64) -> Self {
        Self { tail: Some(lines), ..self }
    }

    /// Leaves out every other node's logs. Call it before reading.
    pub fn on_node(mut self, node: NodeId) -> Self {
        self.sources.retain(|source| source.contact.id == node);
        self.by_node = self.sources.iter().map(|_| (node, 0)).collect();
        Self { node: Some(node), ..self }
    }

    /// Describes the logs in place of reading them, and gives the events that came on the way.
    pub fn list(self) -> Result<(Vec<LogInfo>, Vec<LogEvent>)> {
        let (logs, events) = self.list_by_node()?;
        Ok((logs.into_iter().map(|(_, log)| log).collect(), events))
    }

    /// The same, with each log's node.
    #[expect(clippy::type_complexity, reason = "it is the last one's, with a pair for each log")]
    pub fn list_by_node(mut self) -> Result<(Vec<(NodeId, LogInfo)>, Vec<LogEvent>)> {
        self.listing = Some(Vec::new());
        let mut events = Vec::new();
        loop {
            match self.poll(None)? {
                Some(LogEvent::End) => break,
                event => events.extend(event),
            }
        }
        let logs = self.listing.into_iter().flatten();
        Ok((logs.map(|(source, log)| (self.sources[source].contact.id, log)).collect(), events))
    }

    /// The next event, or `None` after `timeout`. To read an archive may take longer.
    pub fn poll(&mut self, timeout: Option<Duration>) -> Result<Option<LogEvent>> {
        let (mut left, mut waited) = (timeout, false);
        loop {
            if let Some(event) = self.ready()? {
                return Ok(Some(event));
            }
            if waited && left == Some(Duration::ZERO) {
                return Ok(None);
            }
            let start = Instant::now();
            let timers = self.sources.iter().filter_map(|source| match source.link {
                Link::Down(at) => at.map(|at| at.saturating_duration_since(start)),
                _ => source.patience(),
            });
            self.client.turn(timers.chain(left).min())?;
            let slept = start.elapsed();
            for source in self.sources.iter_mut().filter(|source| source.patience().is_some()) {
                source.silent += slept;
            }
            (left, waited) = (left.map(|left| left.saturating_sub(slept)), true);
        }
    }

    /// The next event that needs no waiting for an agent.
    pub fn ready(&mut self) -> Result<Option<LogEvent>> {
        while self.events.is_empty() && !self.ended && self.advance(Instant::now())? {}
        Ok(self.events.pop_front().or(self.ended.then_some(LogEvent::End)))
    }

    /// Returns whether there may be more to do without waiting.
    fn advance(&mut self, now: Instant) -> Result<bool> {
        if let Some(report) = self.client.notices.remove(&self.report.id.number)
            && self.is_following()
        {
            self.report = report;
            self.note_nodes(now)?;
            self.events.push_back(LogEvent::Changed);
        }
        self.dial(now)?;
        while let Some(event) = self.client.foreign.pop_front() {
            self.hear(event, now);
        }
        for at in 0..self.sources.len() {
            if self.sources[at].patience() == Some(Duration::ZERO) {
                self.fail(at, "it is silent".into(), now);
            }
        }
        self.load_archives()?;
        if !self.is_following() {
            let given_up = self.sources.iter_mut().map(|s| s.may_give_up(self.followed, now));
            if given_up.filter(|&given_up| given_up).count() > 0 {
                self.catalog.unpark();
            }
        }
        let busy =
            self.sources.iter().all(|source| source.owed.is_empty()) && self.next_round(now)?;
        for (source, name, why) in std::mem::take(&mut self.catalog.losses) {
            let message = format!("some of {} is lost: {why}", self.describe(&name));
            self.lose(source, Code::Limit, message);
        }
        // A call to the manager takes in whatever else arrives meanwhile.
        let noticed =
            self.is_following() && self.client.notices.contains_key(&self.report.id.number);
        Ok(busy || noticed || !self.client.foreign.is_empty())
    }

    /// Hands over the round that is complete, and begins another. Returns whether there is one.
    fn next_round(&mut self, now: Instant) -> Result<bool> {
        let deliver = |chunk| self.events.push_back(LogEvent::Output(chunk));
        self.catalog.settle(std::mem::take(&mut self.round), deliver);
        // To keep logs in order, all must be known. A follower waits only to try each node once.
        let can_go = match self.followed {
            true => self.started || self.sources.iter().all(Source::has_been_tried),
            false => self.sources.iter().all(Source::is_known),
        };
        if !can_go {
            return Ok(false);
        }
        if !std::mem::replace(&mut self.started, true) {
            self.catalog.start(self.tail);
            if let Some(listing) = &mut self.listing {
                *listing = self.catalog.list();
            }
        }
        self.round = self.catalog.plan(|source| self.sources[source].is_known());
        self.fetch()?;
        self.read_archives()?;
        if self.round.is_empty() {
            self.wind_up(now);
        }
        Ok(!self.round.is_empty())
    }

    /// All that is known has been read: lets go of nodes that have no more, and ends with the last.
    fn wind_up(&mut self, now: Instant) {
        let following = self.is_following();
        let is_spent = |source: &Source| {
            matches!(source.link, Link::Up(_)) && source.listed.is_some_and(|listed| listed.last)
        };
        let spent =
            Vec::from_iter((0..self.sources.len()).filter(|&at| is_spent(&self.sources[at])));
        self.disconnect(&spent);
        spent.into_iter().for_each(|at| self.sources[at].hang_up(following, now));
        self.ended = !following && self.sources.iter().all(|source| source.link == Link::Done);
        for at in (0..self.sources.len()).filter(|_| self.ended).collect::<Vec<_>>() {
            if let Some(lack) = self.sources[at].lack() {
                self.lose(at, Code::Unavailable, lack);
            }
        }
    }

    fn is_following(&self) -> bool {
        self.followed && !self.report.state.is_over()
    }

    fn note_nodes(&mut self, now: Instant) -> Result<()> {
        let following = self.is_following();
        let is_read = |contact: &&NodeContact| self.node.is_none_or(|only| only == contact.id);
        for contact in self.report.nodes.iter().filter(is_read) {
            let at = *self.by_node.entry(contact.id).or_insert_with(|| {
                self.sources.push(Source::new(contact.clone(), now));
                self.sources.len() - 1
            });
            self.sources[at].hear_manager(contact, following, now);
        }
        for at in (0..self.sources.len()).filter(|_| !following) {
            self.sources[at].ending = true;
            self.send(at, EndLogs {})?;
        }
        self.catalog.unpark();
        Ok(())
    }

    fn describe(&self, LogName { role, container, stream }: &LogName) -> String {
        let container = ContainerId { app: self.report.id, number: *container };
        match role.task() {
            Some(task) => format!("task {task}'s {stream} ({container})"),
            None => format!("the {stream} of {container}"),
        }
    }

    fn lose(&mut self, source: usize, code: Code, message: String) {
        if self.said.insert((source, message.clone())) {
            let node = self.sources[source].contact.name.clone();
            self.events.push_back(LogEvent::Lost { node, error: Error::new(code, message) });
        }
    }
}
