//! What an operator decides about a manager.

mod check;
mod depot;
mod engine;
mod groups;
mod kerberos;
mod node_lists;
mod queue;
mod refresh;
mod rule;
mod security;
mod standby;

pub use check::{ConfigError, ConfigErrors, Section};
pub use creel_engine::{Guarantee, Order, Placement};
pub use creel_wire::access::Acl;
pub use depot::DepotConfig;
pub use groups::Groups;
pub use kerberos::KerberosConfig;
pub use node_lists::{Hosts, NodeLists};
pub use queue::{QueueConfig, UserConfig};
pub use rule::Rule;
pub(crate) use rule::{Variable, full_path};
pub use security::{Proxy, Security};
pub use standby::{DepotPlace, StandbyConfig};

use crate::limits::MAX_NAME_BYTES;
use std::collections::{BTreeMap, HashMap};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// The queue that a cluster with no other has, and that takes an application which names none.
pub(crate) const DEFAULT_QUEUE: &str = "root.default";
/// In a list of users, groups, names or labels, this stands for all.
pub(crate) const ANY: &str = "*";

/// A manager's settings.
#[derive(Clone, Debug)]
pub struct Config {
    /// The cluster's folder, which holds the manager's socket.
    pub dir: PathBuf,
    /// Where masters reach the manager. Port 0 picks a free one.
    pub listen: SocketAddr,
    /// How other machines reach it.
    pub network: crate::NetworkConfig,
    /// How it takes turns with other managers, as a [`Standby`](crate::Standby).
    pub standby: Option<StandbyConfig>,
    /// How many threads schedule, from 1 to 64.
    pub shards: usize,
    /// The names of resources beyond memory and CPU; at most six.
    pub resources: Vec<String>,
    /// The settings of `root`, which has the whole cluster and so no share or maximum.
    pub root: QueueConfig,
    /// The queues beneath `root`, parents first. With none, there is `root.default`.
    pub queues: Vec<QueueConfig>,
    /// Which queue an application goes to. The first rule that decides wins.
    pub rules: Vec<Rule>,
    /// Where users' groups come from.
    pub groups: Groups,
    /// Who administers the cluster, beside root and the manager's own user.
    pub admins: Acl,
    /// Tokens, proxy users and the audit log.
    pub security: Security,
    /// How people log in with tickets, if they may.
    pub kerberos: Option<KerberosConfig>,
    /// How it serves Hadoop's clients.
    pub hadoop: creel_wire::guest::HadoopConfig,
    /// How many applications one user may have running in the whole cluster.
    pub user_max_running: Option<u32>,
    /// The users whose limit is another than `user_max_running`.
    pub max_running_by_user: BTreeMap<String, u32>,
    /// Which node an ask takes, of those that it fits.
    pub placement: Placement,
    /// Whether nodes are held for asks that smaller ones would otherwise starve.
    pub reservations: bool,
    /// Whether a queue below its guarantee takes room back.
    pub preemption: bool,
    /// How long a container has between the notice of its preemption and its end.
    pub preemption_notice: Duration,
    /// The labels whose nodes also take asks with no label.
    pub shared_labels: Vec<String>,
    /// The racks of nodes whose agents name none.
    pub topology: Topology,
    /// Which nodes may join.
    pub node_lists: NodeLists,
    /// How long an ask waits for a preferred node before it takes the rack, and as long again
    /// before it takes any node.
    pub locality_delay: Duration,
    /// How often agents and masters show life.
    pub heartbeat: Duration,
    /// How long a silent node takes to be counted lost.
    pub node_expiry: Duration,
    /// How long a silent master takes to fail its attempt.
    pub master_expiry: Duration,
    /// How long a granted container may go unstarted.
    pub container_expiry: Duration,
    /// In place of both, for a master that polls.
    pub polling_expiry: Duration,
    /// How long the keys of tokens sign before new ones take over.
    pub key_lifetime: Duration,
    /// How many failures of its master end an application that gives no number of its own.
    pub max_attempts: u16,
    /// How many applications may be unfinished at once.
    pub max_apps: usize,
    /// The bytes that one user's applications may have the manager keep, in place of the default.
    pub max_user_state: Option<u64>,
    /// How many finished applications are remembered.
    pub max_finished_apps: usize,
    /// Uploads and logs.
    pub depot: DepotConfig,
    /// Where they are: local unless it is given, which it must be if there are standbys.
    pub depot_place: Option<DepotPlace>,
    /// Stop after this long with no unfinished application and no client connected.
    pub idle_exit: Option<Duration>,
    /// Whether the nodes end when this manager does, as on a cluster of one machine. The next manager
    /// then fails the unfinished applications, where it would otherwise go on with them.
    pub ends_with_nodes: bool,
    /// How a refresh gets new settings. With none, nothing can be refreshed.
    pub reload: Option<Reload>,
    /// The servers of other protocols on its port.
    pub guests: creel_wire::guest::Guests,
}

impl Config {
    /// The defaults, for a cluster whose folder is `dir`.
    pub fn new(dir: PathBuf) -> Self {
        Self {
            dir,
            listen: (Ipv4Addr::LOCALHOST, 0).into(),
            network: Default::default(),
            standby: None,
            depot_place: None,
            shards: 1,
            resources: Vec::new(),
            root: QueueConfig::new("root"),
            queues: Vec::new(),
            rules: Vec::new(),
            groups: Groups::System,
            admins: Acl::default(),
            security: Security::default(),
            kerberos: None,
            hadoop: Default::default(),
            user_max_running: None,
            max_running_by_user: BTreeMap::new(),
            placement: Placement::First,
            reservations: true,
            preemption: true,
            preemption_notice: Duration::from_secs(15),
            shared_labels: Vec::new(),
            topology: Topology::Flat,
            node_lists: NodeLists::default(),
            locality_delay: Duration::from_secs(1),
            heartbeat: Duration::from_secs(1),
            node_expiry: Duration::from_secs(20),
            master_expiry: Duration::from_secs(30),
            container_expiry: Duration::from_secs(30),
            polling_expiry: Duration::from_secs(600),
            key_lifetime: Duration::from_secs(24 * 3600),
            max_attempts: 2,
            max_apps: 100_000,
            max_user_state: None,
            max_finished_apps: 1000,
            depot: DepotConfig::default(),
            idle_exit: None,
            ends_with_nodes: false,
            reload: None,
            guests: Default::default(),
        }
    }

    /// Every queue that it defines, parents first: `root`, then `queues` or else `root.default`.
    pub fn all_queues(&self) -> Vec<QueueConfig> {
        let default = self.queues.is_empty().then(|| QueueConfig::new(DEFAULT_QUEUE));
        [&self.root].into_iter().chain(&self.queues).cloned().chain(default).collect()
    }

    /// `max_user_state`. ZooKeeper has little room, and one user can hold three times this.
    pub(crate) fn user_state(&self) -> u64 {
        self.max_user_state.unwrap_or(if self.standby.is_some() { 64 << 20 } else { 1 << 30 })
    }

    /// Whether any setting depends on a user's groups. If none does, nobody need look them up.
    pub fn uses_groups(&self) -> bool {
        let templates =
            |queue| std::iter::successors(Some(queue), |q: &&QueueConfig| q.template.as_deref());
        let queues = [&self.root].into_iter().chain(&self.queues).flat_map(templates);
        let acls = queues.flat_map(|queue| queue.submit.iter().chain([&queue.admin]));
        let proxies = self.security.proxies.values().map(|proxy| &proxy.people);
        acls.chain([&self.admins]).chain(proxies).any(|acl| !acl.groups.is_empty())
            || self.rules.iter().any(Rule::uses_groups)
    }
}

/// Reads a manager's settings again, or gives every error in them, a line each. It may block.
#[derive(Clone)]
pub struct Reload(pub Arc<dyn Fn() -> Result<Config, String> + Send + Sync>);

impl std::fmt::Debug for Reload {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Reload")
    }
}

/// The rack of a node that nothing places.
pub const DEFAULT_RACK: &str = "/default-rack";

/// Where racks come from. A node that it does not place is in [`DEFAULT_RACK`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Topology {
    /// It places no node.
    Flat,
    /// Racks by node name.
    Table(HashMap<String, String>),
    /// A program that is given a node's name and prints its rack.
    Script(PathBuf),
}

/// Checks that a rack is spelled as in Hadoop. Were `r1` allowed, it would be another rack than `/r1`.
pub fn check_rack(name: &str) -> Result<(), String> {
    let plain = |c: char| c.is_alphanumeric() || c.is_ascii_punctuation();
    if name.starts_with('/') && name.len() <= MAX_NAME_BYTES && name.chars().all(plain) {
        return Ok(());
    }
    Err(format!("{name:?} cannot name a rack: write a path with no spaces, such as /rack1"))
}

/// Checks that a node's label is one that a queue's settings could name.
pub fn check_label(name: &str) -> Result<(), String> {
    let remedy = || format!("{name:?} cannot name a label: use letters, digits, - and _");
    is_word(name).then_some(()).ok_or_else(remedy)
}

/// Whether this can name a queue, a resource or a label.
pub(crate) fn is_word(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(is_in_word)
}

/// Whether the name of a queue or a label can have this character.
pub fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || "-_".contains(character)
}

/// Whether a list has this name, or `*`.
pub(crate) fn lists(list: &[String], name: &str) -> bool {
    list.iter().any(|listed| listed == ANY || listed == name)
}
