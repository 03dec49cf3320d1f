//! The keys of tokens, which roll in *generations*.
//!
//! ```text
//! made -> stored -> sent to the agents -> signs -> only checks -> dropped
//! ```
//!
//! A key is dropped once no holder of its tokens can still be without new ones. That time is
//! counted in uptime, from the start again after a restart, since nobody gets a token meanwhile.

use super::{Central, Command};
use crate::clock::{Now, span};
use crate::message::{Instruction, Rekey};
use creel_wire::admin::Rolled;
use creel_wire::agent::{NodeKeys, Order};
use creel_wire::master::MasterNotice;
use creel_wire::token::{Key, Keyring, Use};
use creel_wire::{Code, Error, NodeId};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::sync::mpsc;
use std::time::Duration;

/// The most generations at once. Each goes to every agent, and is tried on a forged token.
pub(super) const MAX_GENERATIONS: usize = 64;
/// Covers the rounding of a token's expiry, and the gap between a desk's looks for silent masters.
const SLACK: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Generation {
    number: u64,
    master: Key,
    node: Key,
    /// Whether an admin has rolled it, or cancelled the token of a node that may have it.
    is_suspect: bool,
    /// The uptime at which it is dropped, once a later one signs.
    #[serde(skip)]
    ends: Option<Duration>,
}

/// The keys that are stored. Those of container tokens are not, so an earlier manager's are void.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ring {
    /// Oldest first, and never empty.
    generations: Vec<Generation>,
    /// The number of the one that signs.
    signing: u64,
    /// When the newest was made, since 1970.
    made: Duration,
    /// As in [`NodeKeys`].
    purges: u64,
    /// Makes the keys by which masters know their clients. It never rolls, since a master is told its
    /// key only once.
    pub clients: Key,
}

impl Ring {
    pub fn new(seed: &Key, now: Now) -> Self {
        let (generations, clients) = (Vec::new(), seed.derive(Use::Client, 0));
        let mut ring = Self { generations, signing: 1, made: now.unix, purges: 0, clients };
        ring.add(seed, now);
        ring
    }

    pub fn is_whole(&self) -> bool {
        self.generations.iter().any(|generation| generation.number == self.signing)
    }

    fn add(&mut self, seed: &Key, now: Now) {
        let number = self.newest() + 1;
        let [master, node] = [Use::Master, Use::Node].map(|what| seed.derive(what, number));
        self.generations.push(Generation { number, master, node, is_suspect: false, ends: None });
        self.made = now.unix;
    }

    fn newest(&self) -> u64 {
        self.generations.last().map_or(0, |generation| generation.number)
    }

    fn signer(&self) -> &Generation {
        let found = self.generations.iter().find(|generation| generation.number == self.signing);
        found.expect("the store is checked")
    }

    fn keyring(&self, key: impl Fn(&Generation) -> Key) -> Keyring {
        let mut keys = self.generations.iter().rev().map(key);
        Keyring { newest: keys.next().expect("one signs"), older: keys.collect() }
    }

    pub fn master_key(&self) -> Key {
        self.signer().master
    }

    pub fn node_key(&self) -> Key {
        self.signer().node
    }

    pub fn master_keys(&self) -> Keyring {
        self.keyring(|generation| generation.master)
    }

    pub fn node_keys(&self) -> Keyring {
        self.keyring(|generation| generation.node)
    }
}

/// What a manager knows of its keys and does not store.
#[derive(Debug, Default)]
pub(super) struct Rolling {
    /// A shard may grant room on a node as soon as the engine has it, sooner than a command would
    /// reach its desk. So each desk is told here first, and looks before it signs or checks.
    desks: Vec<mpsc::Sender<Rekey>>,
    /// Counts the changes to the ring.
    serial: u64,
    /// The uptime at which the newest generation has had its life.
    due: Duration,
    handout: Option<Handout>,
    /// The round that masters' new tokens wait for. The old keys' grace begins after it.
    handover: Option<u64>,
}

/// The newest generation, on its way to the store and the agents.
#[derive(Debug)]
struct Handout {
    round: u64,
    /// The first serial that has it.
    serial: u64,
    /// The joined nodes that have not said that they hold it.
    awaited: BTreeSet<NodeId>,
    /// When those are waited for no longer. It is set once the round is durable.
    deadline: Option<Duration>,
}

impl Central {
    /// What a new desk must be told about keys, in order.
    pub fn subscribe_to_keys(&mut self) -> mpsc::Receiver<Rekey> {
        let (sender, receiver) = mpsc::channel();
        self.rolling.desks.push(sender);
        receiver
    }

    /// Goes on from where the last manager was, once its nodes are restored.
    pub fn resume_keys(&mut self, now: Now) {
        let ring = &self.identity.ring;
        let age = now.unix.saturating_sub(ring.made);
        self.rolling.due = now.uptime.saturating_add(self.config.key_lifetime.saturating_sub(age));
        if ring.signing != ring.newest() {
            self.begin_handout(0);
        }
        self.tell_desks(Rekey::Masters(self.identity.ring.master_keys()));
        self.sign_with(self.identity.ring.signing, 0);
    }

    /// Begins an admin's roll. [`Central::has_rolled`] tells when it is complete. It never shares a
    /// roll that is under way, whose keys a node that has just been shut out may have.
    pub fn roll_keys(&mut self, now: Now) -> Result<Rolled, Error> {
        if self.is_ring_full() {
            let grace = span(self.key_grace());
            let message = format!("{MAX_GENERATIONS} generations of keys are live; wait {grace}");
            return Err(Error::new(Code::Limit, message));
        }
        self.suspect_keys();
        self.add_generation(now);
        let grace_ms = self.key_grace().as_millis().try_into().unwrap_or(u64::MAX);
        Ok(Rolled { generation: self.identity.ring.newest(), grace_ms })
    }

    /// Has the keys roll as soon as they can, since any of them may be in the wrong hands.
    pub(super) fn suspect_keys(&mut self) {
        self.identity.ring.generations.iter_mut().for_each(|old| old.is_suspect = true);
        self.saving.keys = true;
    }

    pub fn has_rolled(&self, roll: &Rolled) -> bool {
        self.identity.ring.signing >= roll.generation
    }

    /// Takes an agent's word that it holds the keys with this serial.
    pub fn on_keys_held(&mut self, node: NodeId, serial: u64) {
        if self.rolling.handout.as_ref().is_some_and(|handout| handout.serial <= serial) {
            self.excuse_from_roll(node);
        }
    }

    pub(super) fn excuse_from_roll(&mut self, node: NodeId) {
        self.rolling.handout.iter_mut().for_each(|handout| _ = handout.awaited.remove(&node));
    }

    /// Gives a node its own key for container tokens. Call it before the engine has the node.
    pub(super) fn key_node(&mut self, node: NodeId, incarnation: u32) {
        self.tell_desks(Rekey::Node(node, incarnation));
    }

    /// Has a node that joins in mid-roll confirm its keys, since the join's answer may be lost.
    pub(super) fn include_in_roll(&mut self, node: NodeId) {
        if let Some(handout) = &mut self.rolling.handout {
            handout.awaited.insert(node);
            self.send_keys(node);
        }
    }

    pub(super) fn keys_of(&self, node: NodeId) -> NodeKeys {
        let (ring, incarnation) = (&self.identity.ring, self.nodes.table[&node].incarnation);
        NodeKeys {
            serial: self.rolling.serial,
            node: ring.node_keys(),
            grant: ring.keyring(|one| self.grant_root(one.number).of_node(node, incarnation)),
            purges: ring.purges,
        }
    }

    /// Takes the steps that are due. Call it once a turn.
    pub(super) fn tend_keys(&mut self, now: Now) {
        if self.rolling.handover.take_if(|round| *round <= self.saving.durable).is_some() {
            let (grace, polled) = (self.key_grace(), self.polled_key_grace());
            let ring = &mut self.identity.ring;
            for old in ring.generations.iter_mut().filter(|old| old.number < ring.signing) {
                // A key that may have been stolen waits for nobody.
                let ends = now.uptime + if old.is_suspect { grace } else { polled };
                old.ends = Some(old.ends.map_or(ends, |earlier| earlier.min(ends)));
            }
        }
        let is_over = |old: &mut Generation| old.ends.is_some_and(|ends| ends <= now.uptime);
        let ring = &mut self.identity.ring;
        let dropped = Vec::from_iter(ring.generations.extract_if(.., is_over));
        ring.purges += u64::from(dropped.iter().any(|old| old.is_suspect));
        if !dropped.is_empty() {
            self.publish_keys();
        }
        if self.next_roll().is_some_and(|due| due <= now.uptime) {
            self.add_generation(now);
        }
        let (durable, patience) = (self.saving.durable, self.config.node_expiry);
        let is_complete = |handout: &mut Handout| {
            handout.round <= durable
                && (handout.awaited.is_empty()
                    || *handout.deadline.get_or_insert(now.uptime + patience) <= now.uptime)
        };
        if let Some(handout) = self.rolling.handout.take_if(is_complete) {
            for node in handout.awaited {
                let name = self.nodes.names.name(node.0);
                tracing::warn!("the keys roll without node {name}, which has not taken them");
            }
            self.complete_roll(now);
        }
    }

    pub(super) fn next_key_deadline(&self) -> Option<Duration> {
        let handout = self.rolling.handout.as_ref().and_then(|handout| handout.deadline);
        [self.identity.ring.generations[0].ends, self.next_roll(), handout]
            .into_iter()
            .flatten()
            .min()
    }

    fn next_roll(&self) -> Option<Duration> {
        let is_urgent = self.identity.ring.generations.last().is_some_and(|last| last.is_suspect);
        let due = if is_urgent { Duration::ZERO } else { self.rolling.due };
        (self.rolling.handout.is_none() && !self.is_ring_full()).then_some(due)
    }

    fn is_ring_full(&self) -> bool {
        self.identity.ring.generations.len() >= MAX_GENERATIONS
    }

    /// By then every grant has expired, and every master has been heard or has lost its attempt,
    /// though it may have had to wait for absent nodes.
    fn key_grace(&self) -> Duration {
        let config = &self.config;
        config.container_expiry.max(config.master_expiry).max(config.node_expiry) + SLACK
    }

    /// The same, while masters that poll may be silent for longer.
    fn polled_key_grace(&self) -> Duration {
        let is_polled = self.apps.table.values().any(|app| app.polls && !app.is_decided());
        let expiry = if is_polled { self.config.polling_expiry } else { Duration::ZERO };
        self.key_grace().max(expiry + SLACK)
    }

    fn grant_root(&self, generation: u64) -> Key {
        self.identity.seed.derive(Use::Container, generation)
    }

    fn add_generation(&mut self, now: Now) {
        self.identity.ring.add(&self.identity.seed, now);
        self.rolling.due = now.uptime.saturating_add(self.config.key_lifetime);
        self.publish_keys();
        self.begin_handout(self.saving.next_round());
    }

    fn begin_handout(&mut self, round: u64) {
        let (serial, awaited) = (self.rolling.serial, self.joined_nodes());
        self.rolling.handout = Some(Handout { round, serial, awaited, deadline: None });
    }

    /// Tells all who check tokens that the ring has changed. Orders wait until it is stored.
    fn publish_keys(&mut self) {
        (self.rolling.serial, self.saving.keys) = (self.rolling.serial + 1, true);
        self.tell_desks(Rekey::Masters(self.identity.ring.master_keys()));
        self.commands.push(Command::DepotKeys(self.identity.ring.node_keys()));
        self.joined_nodes().into_iter().for_each(|node| self.send_keys(node));
    }

    fn complete_roll(&mut self, now: Now) {
        let generation = self.identity.ring.newest();
        self.sign_with(generation, self.saving.next_round());
        self.saving.keys = true;
        let running = self.apps.table.iter().filter(|(_, app)| !app.is_decided());
        let running = running.map(|(&number, app)| (number, app.attempts.len() as u16));
        for (app, attempt) in Vec::from_iter(running) {
            let master = MasterNotice::MasterToken(self.master_token(app, attempt));
            let node = MasterNotice::NodeToken(self.node_token(app, attempt, now));
            [master, node].into_iter().for_each(|new| self.instruct(app, Instruction::Notify(new)));
        }
        tracing::info!("the keys have rolled to generation {generation}");
    }

    fn sign_with(&mut self, generation: u64, round: u64) {
        (self.identity.ring.signing, self.rolling.handover) = (generation, Some(round));
        self.tell_desks(Rekey::Grants(self.grant_root(generation)));
    }

    fn joined_nodes(&self) -> BTreeSet<NodeId> {
        let joined = self.nodes.table.iter().filter(|(_, node)| node.state.is_joined());
        joined.map(|(&id, _)| id).collect()
    }

    fn send_keys(&mut self, node: NodeId) {
        self.order(node, Order::Keys(Box::new(self.keys_of(node))));
    }

    fn tell_desks(&self, news: Rekey) {
        // A desk is gone only when the manager is stopping.
        self.rolling.desks.iter().for_each(|desk| drop(desk.send(news.clone())));
    }
}
