//! The line to the manager: the connection, and the node's membership.

use super::Command;
use super::reports::Reports;
use creel_wire::agent::{Joined, NodeKeys};

use creel_wire::NodeId;
use creel_wire::call::{Call, encode_call};
use creel_wire::channel::Channel;
use creel_wire::frame::Kind;
use creel_wire::hub::ConnId;
use creel_wire::report::Report;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

const FIRST_RETRY: Duration = Duration::from_millis(10);
/// A restarted manager schedules nothing here until the node has called.
const LONGEST_RETRY: Duration = Duration::from_millis(200);
/// How long the manager has to answer a hello. A machine that is gone says nothing at all.
const HELLO_TIMEOUT: Duration = Duration::from_secs(5);
/// How long it has to answer a join, which may run its topology script.
pub const JOIN_TIMEOUT: Duration = Duration::from_secs(60);
/// How long containers run on with no word from any manager. Until then it is likelier to be
/// restarting than to have given their tasks to other nodes.
pub const MANAGER_PATIENCE: Duration = Duration::from_secs(15 * 60);
/// The number of a goodbye, whose answer is awaited. No other call's number means anything.
pub const GOODBYE: u64 = 1;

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
    pub keys: NodeKeys,
    pub channel: Channel,
    pub expiry: Duration,
    /// Whether the manager has spoken within the expiry, and so may still count the node as running.
    pub alive: bool,
    heartbeat: Duration,
    next_beat: Instant,
}

#[derive(Debug)]
pub struct Uplink {
    pub link: Link,
    pub member: Option<Membership>,
    /// When a manager last spoke, or else the agent started; `None` once patience has run out.
    pub heard: Option<Instant>,
    /// The least that the manager lets Hadoop's callers choose.
    pub protection: creel_wire::guest::Protection,
    retry: Duration,
}

impl Uplink {
    pub fn new(now: Instant) -> Self {
        Self {
            link: Link::Down(now),
            member: None,
            heard: Some(now),
            protection: Default::default(),
            retry: FIRST_RETRY,
        }
    }

    pub fn conn(&self) -> Option<ConnId> {
        match self.link {
            Link::Down(_) | Link::Dialling => None,
            Link::Greeting(conn, _) | Link::Joining(conn, ..) | Link::Joined(conn) => Some(conn),
        }
    }

    pub fn is_joining(&self) -> bool {
        matches!(self.link, Link::Joining(..))
    }

    pub fn is_joined(&self) -> bool {
        matches!(self.link, Link::Joined(_))
    }

    pub fn expires(&self) -> Option<Instant> {
        let member = self.member.as_ref().filter(|member| member.alive)?;
        Some(self.heard? + member.expiry)
    }

    pub fn despairs(&self) -> Option<Instant> {
        Some(self.heard? + MANAGER_PATIENCE)
    }

    pub fn deadline(&self) -> Option<Instant> {
        let step = match self.link {
            Link::Down(at) | Link::Greeting(_, at) | Link::Joining(_, at, _) => Some(at),
            Link::Dialling => None,
            Link::Joined(_) => self.member.as_ref().map(|member| member.next_beat),
        };
        step.into_iter().chain(self.expires()).chain(self.despairs()).min()
    }

    pub fn connected(&mut self, conn: ConnId, now: Instant) {
        self.link = Link::Greeting(conn, now + HELLO_TIMEOUT);
    }

    /// Returns whether this is the first failure since the node last joined.
    pub fn disconnected(&mut self, now: Instant) -> bool {
        self.link = Link::Down(now + self.retry);
        let next = (self.retry * 2).min(LONGEST_RETRY);
        std::mem::replace(&mut self.retry, next) == FIRST_RETRY
    }

    /// Takes the answer to a join.
    pub fn joined(&mut self, conn: ConnId, cluster: u64, joined: &Joined, now: Instant) {
        (self.link, self.retry, self.heard) = (Link::Joined(conn), FIRST_RETRY, Some(now));
        let heartbeat = Duration::from_millis(joined.heartbeat_ms.max(1).into());
        self.member = Some(Membership {
            cluster,
            node: joined.node,
            keys: joined.keys.clone(),
            channel: Channel::opposite(joined.node.0, joined.position),
            expiry: Duration::from_millis(joined.expiry_ms.into()),
            alive: true,
            heartbeat,
            next_beat: now + heartbeat,
        });
    }

    /// Sends what has happened, and a beat if one is due. Beats go even while reports flow, since
    /// the manager answers only them.
    pub fn report(
        &mut self,
        reports: &mut Reports,
        commands: &mut VecDeque<Command>,
        now: Instant,
    ) {
        let (Link::Joined(conn), Some(member)) = (self.link, &mut self.member) else { return };
        let mut out = Vec::new();
        let mut sent = reports.write(&mut member.channel, &mut out, now);
        if member.next_beat <= now {
            member.next_beat = now + member.heartbeat;
            let beat = |out: &mut Vec<u8>| Report::default().write(out);
            sent = sent.and(member.channel.beat(&mut out, Kind::Report, beat));
        }
        commands.extend((!out.is_empty()).then_some(Command::Send(conn, out)));
        commands.extend(sent.err().map(|error| Command::Reject(conn, error)));
    }

    /// A call about this node, if it is joined.
    pub fn tell<C: Call>(&self, number: u64, about: impl FnOnce(NodeId) -> C) -> Option<Command> {
        let (Link::Joined(conn), Some(member)) = (self.link, &self.member) else { return None };
        Some(call(conn, number, about(member.node)))
    }
}

pub fn call(conn: ConnId, number: u64, call: impl Call) -> Command {
    let mut out = Vec::new();
    match encode_call(&mut out, number, call) {
        Ok(()) => Command::Send(conn, out),
        Err(error) => Command::Reject(conn, error),
    }
}
