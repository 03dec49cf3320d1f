//! The manager's central state machine: queues, nodes, applications and attempts.
//!
//! Every protocol's requests end in a method here, so each rule about admission, lifecycles and
//! access is written once. What must follow from a call is queued as [`Command`]s, and those
//! that depend on a change are given out only when the store has it.

mod access;
mod admission;
mod apps;
mod bench;
mod caller;
mod census;
mod drains;
mod exclusions;
mod finding;
mod following;
mod footprints;
mod gate;
mod guests;
mod holding;
mod identity;
mod kerberos;
mod keys;
mod lifecycle;
mod lists;
mod masters;
mod membership;
mod moves;
mod names;
mod node_settings;
mod nodes;
mod pages;
mod people;
mod pools;
mod records;
mod refresh;
mod reports;
mod reservations;
mod restore;
mod roll;
mod roster;
mod saving;
#[cfg(test)]
mod tests;
mod time_limits;
mod tokens;
mod traits;
mod usage;
mod why;

pub(crate) use access::UserCall;
pub(crate) use caller::{Agent, Caller, Proof};
pub(crate) use identity::Identity;
pub(crate) use lists::{Listed, Standing};
pub(crate) use records::Stored;
pub(crate) use tokens::ended as token_ended;

use crate::Config;
use crate::clock::Now;
use crate::message::{Bulletin, Instruction, Signal};
use crate::queues::Queues;
use creel_engine::Cluster;
use creel_wire::agent::Order;
use creel_wire::client::AppReport;
use creel_wire::hello::Welcome;

use creel_wire::{AppId, ContainerId, ContainerNumber, NodeId};
use hashbrown::HashMap;
use std::collections::BTreeSet;
use std::hash::Hash;

use std::time::Duration;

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
    /// Commit this, after all before it, and report by this number.
    Store(u64, creel_store::Batch),
    /// The submission of this application is refused after all.
    Withdrawn(u32, creel_wire::Error),
    /// From now on these check the passes to the depot.
    DepotKeys(creel_wire::token::Keyring),
    /// Close the connections that these tokens have opened.
    TokensEnded(Vec<u64>),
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
    pub identity: Identity,
    engine: Cluster,
    queues: Queues,
    nodes: nodes::Nodes,
    apps: apps::Apps,
    roster: roster::Roster,
    gate: gate::Gate,
    memberships: people::Memberships,
    tokens: tokens::Tokens,
    timers: BTreeSet<(Duration, Timer)>,
    commands: Vec<Command>,
    /// Those that have waited for the store, and go before the others.
    released: Vec<Command>,
    saving: saving::Saving,
    roll: roll::Roll,
    rolling: keys::Rolling,
}

impl Central {
    pub fn new(config: Config, identity: Identity, mut engine: Cluster) -> Self {
        Self {
            queues: Queues::new(&config, &mut engine),
            nodes: nodes::Nodes::new(config.resources.clone()),
            apps: apps::Apps::default(),
            roster: roster::Roster::default(),
            gate: gate::Gate::default(),
            memberships: people::Memberships::new(&config),
            tokens: tokens::Tokens::default(),
            timers: BTreeSet::new(),
            commands: Vec::new(),
            released: Vec::new(),
            saving: saving::Saving::default(),
            roll: roll::Roll::default(),
            rolling: keys::Rolling::default(),
            config,
            identity,
            engine,
        }
    }

    pub fn welcome(&self) -> Welcome {
        let Identity { cluster, epoch, ref presence, .. } = self.identity;
        let (resources, address) = (self.config.resources.clone(), Some(presence.address));
        Welcome {
            cluster,
            resources,
            trust: presence.trust(),
            address,
            epoch,
            managers: presence.managers.clone(),
            takeover_ms: presence.takeover.as_millis() as u32,
            protection: self.protection(),
            ..Welcome::default()
        }
    }

    pub fn welcome_agent(&self) -> Welcome {
        let certificates = self.identity.presence.certificates.as_ref();
        Welcome { certificate: certificates.and_then(|all| all.node.clone()), ..self.welcome() }
    }

    /// What a holder of `token` needs to call from another machine.
    pub fn login(&self, token: Option<creel_wire::login::Bearer>) -> creel_wire::login::Login {
        let presence = &self.identity.presence;
        creel_wire::login::Login {
            managers: match &presence.managers[..] {
                [] => vec![presence.name.clone()],
                all => all.to_vec(),
            },
            trust: presence.trust(),
            kerberos: self.kerberos_offer().filter(|_| token.is_none()),
            token,
        }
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
            Signal::MasterEnded { attempt, exit } => self.on_master_ended(app, attempt, &exit, now),
            Signal::Unresponsive { attempt, why } => {
                self.fail_attempt(app, attempt, why, None, now)
            }
            Signal::Started { container, node, size, is_new } => {
                self.on_container_start((app, container), node, size, is_new, now);
                self.follow_start(app, container, node);
            }
            Signal::Ended(container, exit) => {
                self.on_container_end((app, container), &exit, now);
                self.follow_end(app, container, exit, now);
            }
            Signal::Weighed => drop(self.saving.lingers_for.take_if(|number| *number == app)),
            Signal::TaskEnded(outcome) => {
                *self.app(app).outcomes.entry(outcome).or_default() += 1;
                self.save(app, saving::Urgency::Leisurely);
            }
            Signal::Hosts(nodes) => self.note_hosts(app, nodes),
            Signal::Progress(progress) => self.on_progress(app, progress),
            Signal::Kill(node, number, cause) => {
                self.order(node, Order::Kill(self.container_id(app, number), cause));
            }
            Signal::Revoke(node, number, cause) => self.revoke(app, node, number, cause),
            Signal::Resize(resizing) => {
                let capacity = self.nodes.table[&resizing.node].capacity;
                self.instruct(app, Instruction::Resize(Box::new((resizing, capacity))));
            }
            Signal::Resized(node, number, size) => {
                self.on_container_size((app, number), size, now);
                self.order(node, Order::ResizeContainer(self.container_id(app, number), size));
            }
            Signal::Drained => self.on_drained(app, now),
        }
    }

    /// Acts on the deadlines that have passed.
    pub fn on_time(&mut self, now: Now) {
        self.expire_tokens(now);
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
        self.tend_keys(now);
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        self.timers
            .first()
            .map(|&(due, _)| due)
            .into_iter()
            .chain(self.saving.next_deadline())
            .chain(self.next_key_deadline())
            .chain(self.tokens.next_look)
            .min()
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

    pub fn app_id(&self, number: u32) -> AppId {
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
