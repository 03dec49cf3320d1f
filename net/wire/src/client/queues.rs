//! The calls that look at queues and at the whole cluster, and their answers.

use super::Total;
use crate::Size;
use serde::{Deserialize, Serialize};

/// Reports on every queue, parents first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListQueues {}

/// Whether a queue takes applications.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueueState {
    /// It does.
    Running,
    /// It takes no new one, and some of its own are not over.
    Draining,
    /// It takes no new one, and has none.
    Stopped,
}

/// How a queue ranks what is directly beneath it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueueOrder {
    /// The least dominant share first.
    Drf,
    /// The least memory first.
    Fair,
    /// The oldest application first.
    Fifo,
}

/// A queue and its load.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueueReport {
    /// Its path, such as `root.default`.
    pub path: String,
    /// Its state.
    pub state: QueueState,
    /// Its order.
    pub order: QueueOrder,
    /// Its weight among its siblings.
    pub weight: f64,
    /// What it is guaranteed on today's cluster.
    pub guarantee: Total,
    /// Its hard maximum on today's cluster, if it has one.
    pub maximum: Option<Total>,
    /// What it holds.
    pub used: Total,
    /// How many containers its applications wait for.
    pub pending: u64,
    /// How many of its applications are not over.
    pub apps: u64,
    /// How many of those count against its `max_running`.
    pub running: u64,
}

/// Says what holds in every queue, parents first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListQueueTerms {}

/// What holds in a queue, for the caller.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueueTerms {
    /// Its path.
    pub path: String,
    /// Whether its lists let the caller submit to it.
    pub may_submit: bool,
    /// Whether they let the caller change any application in it.
    pub may_administer: bool,
    /// The labels that its applications may use; `*` is all.
    pub labels: Vec<String>,
    /// The label of an application that gives none.
    pub default_label: Option<String>,
    /// How many applications beneath it may run.
    pub max_running: Option<u32>,
    /// The fraction of it that masters may book.
    pub masters_share: Option<f64>,
    /// Whether preemption may take from it.
    pub preemptable: bool,
}

/// Reports on the cluster as a whole.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetCluster {}

/// The cluster as a whole.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClusterReport {
    /// How many nodes are joined, whether or not they take work.
    pub nodes: u32,
    /// How many shards schedule them.
    pub shards: u16,
    /// What they add up to.
    pub capacity: Total,
    /// The distinct capacities among them.
    pub node_sizes: Vec<Size>,
    /// The labels whose nodes also take work that has none.
    pub shared_labels: Vec<String>,
}
