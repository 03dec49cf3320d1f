//! The line to the manager: the connection, the node's membership, and the reports that it owes.

use super::Command;
use creel_wire::agent::{Joined, Leave};
use creel_wire::allocate::Completion;
use creel_wire::call::{Call, encode_call};
use creel_wire::channel::Channel;
use creel_wire::frame::Kind;
use creel_wire::hub::ConnId;
use creel_wire::report::{Ended, Report, Started};
use creel_wire::token::Key;
use creel_wire::{ContainerId, Exit, NodeId};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

const FIRST_RETRY: Duration = Duration::from_millis(10);
const LONGEST_RETRY: Duration = Duration::from_secs(1);
/// How long the manager has to answer a hello and a join, which may run its topology script.
const JOIN_TIMEOUT: Duration = Duration::from_secs(60);
/// The most starts, and the most ends, in one report. With their notes they fit a frame.
const REPORT_RECORDS: usize = 4096;

/// How far the connection has come. Each step has a time at which to dial or give up.
#[derive(Clone, Copy, Debug)]
pub enum Link {
    Down(Instant),
    Dialling,
    Greeting(ConnId, Instant),
    /// Holds the cluster that the welcome named.
    Joining(ConnId, Instant, u64),
    Joined(ConnId),
}

/// The node's place in a cluster, which outlasts a connection.
#[derive(Debug)]
pub struct Membership {
    pub cluster: u64,
    pub node: NodeId,
    pub key: Key,
    pub channel: Channel,
    pub expiry: Duration,
    /// When the manager last spoke; `None` once that is longer ago than the expiry.
    pub heard: Option<Instant>,
    heartbeat: Duration,
    next_beat: Instant,
    started: Vec<Started>,
    ended: Vec<(ContainerId, Exit)>,
}

#[derive(Debug)]
pub struct Uplink {
    pub link: Link,
    pub member: Option<Membership>,
    retry: Duration,
}

impl Uplink {
    pub fn new(now: Instant) -> Self {
        Self { link: Link::Down(now), member: None, retry: FIRST_RETRY }
    }

    pub fn conn(&self) -> Option<ConnId> {
        match self.link {
            Link::Down(_) | Link::Dialling => None,
            Link::Greeting(conn, _) | Link::Joining(conn, ..) | Link::Joined(conn) => Some(conn),
        }
    }

    pub fn is_joined(&self) -> bool {
        matches!(self.link, Link::Joined(_))
    }

    /// Whether the manager may still count this node as running.
    pub fn is_alive(&self) -> bool {
        self.member.as_ref().is_some_and(|member| member.heard.is_some())
    }

    pub fn expires(&self) -> Option<Instant> {
        self.member.as_ref().and_then(|member| Some(member.heard? + member.expiry))
    }

    pub fn deadline(&self) -> Option<Instant> {
        let step = match self.link {
            Link::Down(at) | Link::Greeting(_, at) | Link::Joining(_, at, _) => Some(at),
            Link::Dialling => None,
            Link::Joined(_) => self.member.as_ref().map(|member| member.next_beat),
        };
        step.into_iter().chain(self.expires()).min()
    }

    pub fn connected(&mut self, conn: ConnId, now: Instant) {
        self.link = Link::Greeting(conn, now + JOIN_TIMEOUT);
    }

    /// Returns whether this is the first failure since the node last joined.
    pub fn disconnected(&mut self, now: Instant) -> bool {
        self.link = Link::Down(now + self.retry);
        let next = (self.retry * 2).min(LONGEST_RETRY);
        std::mem::replace(&mut self.retry, next) == FIRST_RETRY
    }

    /// Takes the answer to a join. Returns the frames to send again.
    pub fn joined(&mut self, conn: ConnId, cluster: u64, joined: &Joined, now: Instant) -> Vec<u8> {
        (self.link, self.retry) = (Link::Joined(conn), FIRST_RETRY);
        let heartbeat = Duration::from_millis(joined.heartbeat_ms.max(1).into());
        let member = self.member.get_or_insert_with(|| Membership {
            cluster,
            node: joined.node,
            key: joined.key,
            channel: Channel::new(joined.node.0),
            expiry: Duration::from_millis(joined.expiry_ms.into()),
            heard: None,
            heartbeat,
            next_beat: now + heartbeat,
            started: Vec::new(),
            ended: Vec::new(),
        });
        member.heard = Some(now);
        member.channel.unacknowledged().to_vec()
    }

    pub fn started(&mut self, container: ContainerId) {
        if let Some(member) = &mut self.member {
            let (app, container) = (container.app.number.into(), container.number.0.into());
            member.started.push(Started { app, container });
        }
    }

    pub fn ended(&mut self, container: ContainerId, exit: Exit) {
        if let Some(member) = &mut self.member {
            member.ended.push((container, exit));
        }
    }

    /// Sends what has happened, and a beat if one is due. Beats go even while reports flow, since
    /// the manager answers only them.
    pub fn report(&mut self, commands: &mut VecDeque<Command>, now: Instant) {
        let (Link::Joined(conn), Some(member)) = (self.link, &mut self.member) else { return };
        let mut out = Vec::new();
        let mut sent = member.write_reports(&mut out);
        if member.next_beat <= now {
            member.next_beat = now + member.heartbeat;
            let beat = |out: &mut Vec<u8>| Report::default().write(out);
            sent = sent.and(member.channel.beat(&mut out, Kind::Report, beat));
        }
        commands.extend((!out.is_empty()).then_some(Command::Send(conn, out)));
        commands.extend(sent.err().map(|error| Command::Reject(conn, error)));
    }

    pub fn leave(&mut self, commands: &mut VecDeque<Command>) {
        if let (Link::Joined(conn), Some(member)) = (self.link, &self.member) {
            commands.push_back(call(conn, Leave { node: member.node }));
        }
    }
}

impl Membership {
    fn write_reports(&mut self, out: &mut Vec<u8>) -> Result<(), creel_wire::Error> {
        while !(self.started.is_empty() && self.ended.is_empty()) {
            let starts = self.started.len().min(REPORT_RECORDS);
            // No end may pass its start.
            let ends = if starts < self.started.len() { 0 } else { self.ended.len() };
            let ends = &self.ended[..ends.min(REPORT_RECORDS)];
            let notes: String = ends.iter().map(|(_, exit)| &*exit.note).collect();
            let ended: Vec<Ended> = ends.iter().map(|(id, exit)| record(*id, exit)).collect();
            let report = Report {
                started: &self.started[..starts],
                used: &[],
                ended: &ended,
                notes: notes.as_bytes(),
            };
            self.channel.send(out, Kind::Report, |out| report.write(out))?;
            self.started.drain(..starts);
            self.ended.drain(..ended.len());
        }
        Ok(())
    }
}

fn record(container: ContainerId, exit: &Exit) -> Ended {
    let completion = Completion {
        container: container.number.0.into(),
        code: exit.code.into(),
        note_bytes: (exit.note.len() as u16).into(),
        cause: exit.cause,
        reserved: 0,
    };
    Ended { app: container.app.number.into(), completion }
}

/// A call to the manager. Only one is ever outstanding, so its number means nothing.
pub fn call(conn: ConnId, call: impl Call) -> Command {
    let mut out = Vec::new();
    match encode_call(&mut out, 0, call) {
        Ok(()) => Command::Send(conn, out),
        Err(error) => Command::Reject(conn, error),
    }
}
