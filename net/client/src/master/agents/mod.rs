//! A master's calls to agents, with no socket and no clock.
//!
//! An agent is located and called when it is first needed. Every call is safe to repeat, so a lost
//! connection is made again and the unanswered calls are resent. An agent that stays away is
//! reported, and then tried at intervals until it answers.

#[cfg(test)]
mod tests;

use super::Event;
use crate::Reply;
use creel_wire::call::{Call, encode_call};
use creel_wire::client::NodeContact;
use creel_wire::frame::{Frame, Kind, read_cbor};
use creel_wire::hello::Hello;
use creel_wire::node::{GetContainers, NodeNotice, StartContainers, StopContainers, WatchTasks};
use creel_wire::token::NodeToken;
use creel_wire::{Code, ContainerNumber, Error, NodeId};
use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

/// How long an agent may say nothing while a call waits.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);
/// How many connections in a row may fail before an agent is unreachable.
const DIALS: u32 = 3;
/// How often an unreachable agent is tried.
const PROBE_INTERVAL: Duration = Duration::from_secs(2);
const HELLO_CALL: u64 = 0;

/// What the driver must do.
#[derive(Debug)]
pub(super) enum Command {
    Locate(NodeId),
    Connect(NodeId, SocketAddr, String),
    Send(NodeId, Vec<u8>),
    Close(NodeId),
    /// The node has started a container.
    NoteHost(NodeId),
    Tell(Event),
}

/// What a call's answer is about.
#[derive(Debug)]
pub(super) enum Subject {
    Start(Vec<ContainerNumber>),
    Stop(Vec<ContainerNumber>),
    Status(Vec<ContainerNumber>),
    Watch,
    /// A watch made again on a new connection, which reports what ended in between.
    Rewatch,
    Forget,
}

#[derive(Debug, Default)]
struct Agent {
    address: Option<SocketAddr>,
    /// Its node's, which its certificate may bear.
    name: String,
    /// Being located, or connected to.
    active: bool,
    connected: bool,
    watched: bool,
    failures: u32,
    unreachable: Option<Error>,
    calls: BTreeMap<u64, (Subject, Vec<u8>)>,
    /// When to give up on an answer, or if unreachable, when to try again.
    deadline: Option<Instant>,
}

#[derive(Debug)]
pub(super) struct Agents {
    pub token: NodeToken,
    pub commands: VecDeque<Command>,
    agents: BTreeMap<NodeId, Agent>,
    last_call: u64,
    /// No later than the earliest deadline.
    pub next_timeout: Option<Instant>,
}

impl Agents {
    pub fn new(token: NodeToken) -> Self {
        let (commands, agents) = Default::default();
        Self { token, commands, agents, last_call: HELLO_CALL, next_timeout: None }
    }

    pub fn call(&mut self, node: NodeId, subject: Subject, call: impl Call, now: Instant) {
        self.last_call += 1;
        let mut frame = Vec::new();
        let encoded = encode_call(&mut frame, self.last_call, call);
        let agent = self.agents.entry(node).or_default();
        if let Some(error) = encoded.err().or_else(|| agent.unreachable.clone()) {
            return self.answer(node, subject, Err(error));
        }
        if agent.connected {
            self.commands.push_back(Command::Send(node, frame.clone()));
        }
        agent.calls.insert(self.last_call, (subject, frame));
        if !agent.active {
            self.dial(node, now);
        } else if agent.connected && agent.deadline.is_none() {
            self.set_deadline(node, Some(now + ANSWER_TIMEOUT));
        }
    }

    /// The manager has said where a node is, asked or not.
    pub fn handle_contact(&mut self, contact: &NodeContact, now: Instant) {
        let node = contact.id;
        let agent = self.agents.entry(node).or_default();
        if !contact.state.is_joined() {
            if agent.active || agent.watched {
                let message = format!("node {} has left the cluster", contact.name);
                self.give_up(node, Error::new(Code::Unavailable, message), now);
            } else {
                agent.address = None;
            }
            return;
        }
        agent.name.clone_from(&contact.name);
        let moved = agent.address.replace(contact.address) != Some(contact.address);
        if (agent.active || agent.unreachable.is_some()) && (moved || !agent.connected) {
            self.dial(node, now);
        }
    }

    pub fn handle_frame(&mut self, node: NodeId, frame: Frame, now: Instant) -> Result<(), Error> {
        let agent = self.agents.entry(node).or_default();
        match frame.kind {
            Kind::Reply => {
                let reply = Reply::read(frame.body)?;
                let is_back = agent.unreachable.take().is_some();
                let rewatch = is_back && agent.watched;
                if is_back {
                    self.commands.push_back(Command::Tell(Event::Reachable(node)));
                }
                let call = agent.calls.remove(&reply.id);
                // An agent that greets and then drops every call must not be called for ever.
                if call.is_some() || agent.calls.is_empty() {
                    agent.failures = 0;
                }
                let deadline = (!agent.calls.is_empty()).then(|| now + ANSWER_TIMEOUT);
                self.set_deadline(node, deadline);
                if let Some((subject, _)) = call {
                    self.answer(node, subject, Ok(reply));
                }
                if rewatch {
                    self.call(node, Subject::Rewatch, WatchTasks {}, now);
                }
            }
            Kind::NodeNotice => {
                if let NodeNotice::Ended(tasks) = read_cbor(&frame.body)? {
                    self.tell(tasks.into_iter().map(|task| Event::TaskEnded(node, task)));
                }
            }
            kind => return Err(crate::unexpected(kind)),
        }
        Ok(())
    }

    /// The node could not be located or called, or its connection has ended.
    pub fn handle_loss(&mut self, node: NodeId, why: &Error, now: Instant) {
        let agent = self.agents.entry(node).or_default();
        (agent.address, agent.active, agent.connected) = (None, false, false);
        agent.failures += 1;
        if agent.failures >= DIALS || agent.unreachable.is_some() {
            let message = format!("its agent cannot be reached: {why}");
            self.give_up(node, Error::new(Code::Unavailable, message), now);
        } else if agent.watched || !agent.calls.is_empty() {
            self.dial(node, now);
        } else {
            agent.deadline = None;
        }
    }

    pub fn handle_timeout(&mut self, now: Instant) {
        if self.next_timeout.is_none_or(|timeout| now < timeout) {
            return;
        }
        let due = self.agents.iter().filter(|(_, agent)| agent.deadline.is_some_and(|d| d <= now));
        for (node, active) in due.map(|(&node, agent)| (node, agent.active)).collect::<Vec<_>>() {
            if active {
                let message = format!("its agent did not answer within {ANSWER_TIMEOUT:?}");
                self.give_up(node, Error::new(Code::Unavailable, message), now);
            } else {
                self.dial(node, now);
            }
        }
        self.next_timeout = self.agents.values().filter_map(|agent| agent.deadline).min();
    }

    fn dial(&mut self, node: NodeId, now: Instant) {
        let agent = self.agents.entry(node).or_default();
        (agent.active, agent.connected) = (true, agent.address.is_some());
        let Some(address) = agent.address else {
            // A slow manager is not the agent's fault.
            agent.deadline = None;
            return self.commands.push_back(Command::Locate(node));
        };
        let mut frames = Vec::new();
        encode_call(&mut frames, HELLO_CALL, Hello::Node(self.token.clone()))
            .expect("a token that came in a frame fits in one");
        agent.calls.values().for_each(|(_, frame)| frames.extend_from_slice(frame));
        self.commands.extend([
            Command::Connect(node, address, agent.name.clone()),
            Command::Send(node, frames),
        ]);
        let rewatch = agent.watched && agent.unreachable.is_none();
        self.set_deadline(node, Some(now + ANSWER_TIMEOUT));
        if rewatch {
            self.call(node, Subject::Rewatch, WatchTasks {}, now);
        }
    }

    fn give_up(&mut self, node: NodeId, error: Error, now: Instant) {
        let watched = self.agents.get(&node).is_some_and(|agent| agent.watched);
        let fresh = Agent { unreachable: Some(error.clone()), watched, ..Agent::default() };
        let agent = self.agents.insert(node, fresh).unwrap_or_default();
        self.commands.push_back(Command::Close(node));
        if agent.unreachable.is_none() {
            self.tell([Event::Unreachable(node, error.clone())]);
        }
        for (subject, _) in agent.calls.into_values() {
            self.answer(node, subject, Err(error.clone()));
        }
        self.set_deadline(node, Some(now + PROBE_INTERVAL));
    }

    fn set_deadline(&mut self, node: NodeId, deadline: Option<Instant>) {
        self.agents.entry(node).or_default().deadline = deadline;
        self.next_timeout = self.next_timeout.into_iter().chain(deadline).min();
    }

    fn answer(&mut self, node: NodeId, subject: Subject, reply: Result<Reply, Error>) {
        match subject {
            Subject::Start(containers) => {
                let events =
                    Vec::from_iter(each::<StartContainers, _>(containers, reply, Event::Started));
                if events.iter().any(|event| matches!(event, Event::Started(_, Ok(())))) {
                    self.commands.push_back(Command::NoteHost(node));
                }
                self.tell(events);
            }
            Subject::Stop(containers) => {
                self.tell(each::<StopContainers, _>(containers, reply, Event::Stopped));
            }
            Subject::Status(containers) => {
                self.tell(each::<GetContainers, _>(containers, reply, Event::Status));
            }
            Subject::Watch => {
                let tasks = reply.and_then(|reply| reply.decode::<WatchTasks>());
                self.agents.entry(node).or_default().watched |= tasks.is_ok();
                self.tell([Event::Tasks(node, tasks)]);
            }
            Subject::Rewatch => {
                let tasks = reply.and_then(|reply| reply.decode::<WatchTasks>());
                let ended = tasks.into_iter().flatten().filter(|task| task.exit.is_some());
                self.tell(ended.map(|task| Event::TaskEnded(node, task)));
            }
            // An outcome that is not forgotten costs only memory, until the application ends.
            Subject::Forget => {}
        }
    }

    fn tell(&mut self, events: impl IntoIterator<Item = Event>) {
        self.commands.extend(events.into_iter().map(Command::Tell));
    }
}

/// One event for each container of a call, whether the call as a whole succeeded or not.
fn each<C: Call<Reply = Vec<Result<T, Error>>>, T>(
    containers: Vec<ContainerNumber>,
    reply: Result<Reply, Error>,
    event: fn(ContainerNumber, Result<T, Error>) -> Event,
) -> impl Iterator<Item = Event> {
    let mut results = reply.and_then(|reply| reply.decode::<C>()).map(Vec::into_iter);
    containers.into_iter().map(move |container| {
        let missing = || Err(Error::malformed("the agent's answer left this container out"));
        match &mut results {
            Ok(results) => event(container, results.next().unwrap_or_else(missing)),
            Err(error) => event(container, Err(error.clone())),
        }
    })
}
