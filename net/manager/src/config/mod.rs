//! What an operator decides about a manager.

mod check;

pub use check::ConfigError;

use crate::limits::MAX_NAME_BYTES;
use creel_engine::{QueueSpec, Quota};
use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

/// A manager's settings.
#[derive(Clone, Debug)]
pub struct Config {
    /// The cluster's folder, which holds the manager's socket.
    pub dir: PathBuf,
    /// Where masters reach the manager. Port 0 picks a free one.
    pub listen: SocketAddr,
    /// How many threads schedule, from 1 to 64.
    pub shards: usize,
    /// The names of resources beyond memory and CPU; at most six.
    pub resources: Vec<String>,
    /// The queues beneath `root`, parents first. With none, there is `root.default`.
    pub queues: Vec<QueueConfig>,
    /// The racks of nodes whose agents name none.
    pub topology: Topology,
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
    /// How many failures of its master end an application that gives no number of its own.
    pub max_attempts: u16,
    /// How many applications may be unfinished at once.
    pub max_apps: usize,
    /// How many finished applications are remembered.
    pub max_finished_apps: usize,
    /// Stop after this long with no unfinished application and no client connected.
    pub idle_exit: Option<Duration>,
}

impl Config {
    /// The defaults, for a cluster whose folder is `dir`.
    pub fn new(dir: PathBuf) -> Self {
        Self {
            dir,
            listen: (Ipv4Addr::LOCALHOST, 0).into(),
            shards: 1,
            resources: Vec::new(),
            queues: Vec::new(),
            topology: Topology::Flat,
            locality_delay: Duration::from_secs(1),
            heartbeat: Duration::from_secs(1),
            node_expiry: Duration::from_secs(20),
            master_expiry: Duration::from_secs(30),
            container_expiry: Duration::from_secs(30),
            max_attempts: 2,
            max_apps: 100_000,
            max_finished_apps: 1000,
            idle_exit: None,
        }
    }

    /// The settings of the manager's engine.
    pub fn engine(&self) -> creel_engine::Config {
        let Self { shards, locality_delay, .. } = *self;
        creel_engine::Config { shards, resources: 2 + self.resources.len(), locality_delay }
    }
}

/// One queue.
#[derive(Clone, Debug)]
pub struct QueueConfig {
    /// Its path, such as `root.research.vision`.
    pub path: String,
    /// Its share among its siblings once guarantees are met, from 0.001 to 1,000,000.
    pub weight: f64,
    /// Below this it is served before any sibling that has its own guarantee.
    pub guarantee: Option<Quota>,
    /// What it may never pass.
    pub maximum: Option<Quota>,
    /// What one user may never pass in it. For a leaf only.
    pub user_maximum: Option<Quota>,
}

impl QueueConfig {
    /// A queue of weight 1, with no guarantee and no maximum.
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), weight: 1.0, guarantee: None, maximum: None, user_maximum: None }
    }

    /// Its settings in the engine.
    pub fn spec(&self) -> QueueSpec {
        let Self { weight, guarantee, maximum, user_maximum, .. } = *self;
        QueueSpec { weight, guarantee, maximum, user_maximum }
    }

    /// Its parent's path.
    pub fn parent(&self) -> &str {
        self.path.rsplit_once('.').map_or("", |(parent, _)| parent)
    }
}

/// Where racks come from. A node that it does not place is in `/default-rack`.
#[derive(Clone, Debug)]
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
