//! The manager's central state machine: queues, nodes, applications and attempts.
//!
//! Every protocol's requests end in a method here, so each rule about admission, lifecycles and
//! access is written once. What must follow from a call is queued as [`Command`]s.

mod admission;
mod apps;
mod census;
mod drains;
mod exclusions;
mod gate;
mod lifecycle;
mod masters;
mod membership;
mod moves;
mod names;
mod node_settings;
mod nodes;
mod people;
mod pools;
mod refresh;
mod reports;
#[cfg(test)]
mod tests;
mod time_limits;
mod traits;
mod usage;
mod why;

use crate::Config;
use crate::clock::Now;
use crate::message::{Bulletin, Instruction, Signal};
use crate::queues::Queues;
use creel_engine::Cluster;
use creel_wire::agent::Order;
use creel_wire::client::AppReport;
use creel_wire::hello::Welcome;
use creel_wire::token::Key;
use creel_wire::{AppId, ContainerId, ContainerNumber, NodeId};
use hashbrown::HashMap;
use std::collections::BTreeSet;
use std::hash::Hash;
use std::net::SocketAddr;
use std::time::Duration;

/// What sets one run of a manager apart from every other.
#[derive(Clone, Debug)]
pub(crate) struct Identity {
    pub cluster: u64,
    pub address: SocketAddr,
    pub uid: u32,
    pub master_key: Key,
    pub node_key: Key,
}

/// What the centre needs done.
#[derive(Debug)]
pub(crate) enum Command {
    /// For the desk of the application with this number.
    Instruct(u32, Instruction),
    Announce(Bulletin),
    /// For a node's agent, if the node is joined.
    Order(NodeId, Order),
    /// Open a fresh channel to a node.
    Connect(NodeId),
    /// Forget the channel to a node.
    Disconnect(NodeId),
    /// An application's state, queue or priority has changed.
    AppMoved(u32),
    /// Its progress or nodes have.
    AppProgressed(u32),
    AppOver(Box<AppReport>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    NodeExpiry,
    DrainDeadline(NodeId),
    NodeToken {
        app: u32,
        attempt: u16,
    },
    /// A master that has unregistered has had its time to exit.
    MasterGrace {
        app: u32,
    },
    TimeLimit {
        app: u32,
    },
}

#[derive(Debug)]
pub(crate) struct Central {
    /// As at the start. What a refresh can change is read from `queues`.
    pub config: Config,
    identity: Identity,
    engine: Cluster,
    queues: Queues,
    nodes: nodes::Nodes,
    apps: apps::Apps,
    gate: gate::Gate,
    memberships: people::Memberships,
    timers: BTreeSet<(Duration, Timer)>,
    commands: Vec<Command>,
}

impl Central {
    pub fn new(config: Config, identity: Identity, mut engine: Cluster) -> Self {
        Self {
            queues: Queues::new(&config, &mut engine),
            nodes: nodes::Nodes::new(config.resources.clone()),
            apps: apps::Apps::default(),
            gate: gate::Gate::default(),
            memberships: people::Memberships::new(&config),
            timers: BTreeSet::new(),
            commands: Vec::new(),
            config,
            identity,
            engine,
        }
    }

    pub fn welcome(&self) -> Welcome {
        Welcome { cluster: self.identity.cluster, resources: self.config.resources.clone() }
    }

    pub fn has_unfinished_apps(&self) -> bool {
        self.apps.unfinished() > 0
    }

    /// Takes in what an application's desk has to say.
    pub fn on_signal(&mut self, app: u32, signal: Signal, now: Now) {
        match signal {
            Signal::Call { caller, attempt, call, survivors } => {
                self.on_master_call(app, attempt, caller, call, survivors, now);
            }
            Signal::MasterGranted(grant) => self.on_master_granted(app, grant, now),
            Signal::MasterEnded { attempt, exit } => self.on_master_ended(app, attempt, &exit),
            Signal::Unresponsive { attempt, why } => self.fail_attempt(app, attempt, why, None),
            Signal::TaskEnded(outcome) => *self.app(app).outcomes.entry(outcome).or_default() += 1,
            Signal::Progress(progress) => self.on_progress(app, progress),
            Signal::Kill(node, number, cause) => {
                self.order(node, Order::Kill(self.container_id(app, number), cause));
            }
            Signal::Resize(resizing) => {
                let capacity = self.nodes.table[&resizing.node].capacity;
                self.instruct(app, Instruction::Resize(Box::new((resizing, capacity))));
            }
            Signal::Resized(node, number, size) => {
                self.order(node, Order::ResizeContainer(self.container_id(app, number), size));
            }
            Signal::Drained => self.on_drained(app, now),
        }
    }

    /// Acts on the deadlines that have passed.
    pub fn on_time(&mut self, now: Now) {
        while let Some(&(due, timer)) = self.timers.first()
            && due <= now.uptime
        {
            self.timers.pop_first();
            match timer {
                Timer::NodeExpiry => self.expire_nodes(now),
                Timer::DrainDeadline(node) => self.review_node(node, now),
                Timer::NodeToken { app, attempt } => self.renew_node_token(app, attempt, now),
                Timer::MasterGrace { app } => self.end_master_grace(app),
                Timer::TimeLimit { app } => self.on_time_limit(app),
            }
        }
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        self.timers.first().map(|&(due, _)| due)
    }

    /// What must be done now, in order.
    pub fn take_commands(&mut self) -> Vec<Command> {
        std::mem::take(&mut self.commands)
    }

    fn set_timer(&mut self, due: Duration, timer: Timer) {
        self.timers.insert((due, timer));
    }

    fn instruct(&mut self, app: u32, instruction: Instruction) {
        self.commands.push(Command::Instruct(app, instruction));
    }

    fn order(&mut self, node: NodeId, order: Order) {
        self.commands.push(Command::Order(node, order));
    }

    fn app_id(&self, number: u32) -> AppId {
        AppId { cluster: self.identity.cluster, number }
    }

    fn container_id(&self, app: u32, number: ContainerNumber) -> ContainerId {
        ContainerId { app: self.app_id(app), number }
    }
}

/// Changes how many there are of something, which is listed only while there are any.
fn count<K: Hash + Eq + Copy>(counts: &mut HashMap<K, u32>, key: K, by: i32) {
    let count = counts.entry(key).or_default();
    *count = count.strict_add_signed(by);
    if *count == 0 {
        counts.remove(&key);
    }
}
