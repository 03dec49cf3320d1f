//! Client to manager: the cluster's totals, and their recent history.

use crate::client::{AppState, NodeState, Total};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Counts all that the cluster has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetTotals {}

/// The cluster in numbers. A state that nothing is in is left out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TotalsReport {
    /// When this manager became the active one, in milliseconds since 1970.
    pub started_ms: u64,
    /// The names of the resources that follow memory and CPU in each sum.
    pub resources: Vec<String>,
    /// Every node that has ever joined. One that is drained counts as draining.
    pub nodes: BTreeMap<NodeState, u64>,
    /// The applications that the manager remembers.
    pub apps: BTreeMap<AppState, u64>,
    /// How many have ended under this manager.
    pub ended: BTreeMap<AppState, u64>,
    /// How many ids of applications the cluster has ever given out.
    pub submitted: u64,
    /// What the joined nodes add up to.
    pub capacity: Total,
    /// What those of them that take work add up to.
    pub offered: Total,
    /// What is granted.
    pub used: Total,
    /// How many containers are held.
    pub containers: u64,
    /// How many more are asked for.
    pub pending: u64,
    /// How many this manager has granted.
    pub grants: u64,
}

/// Gets the cluster's recent history, oldest first: at most an hour, and none of an earlier manager's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GetHistory {
    /// How far back to go; as far as there is if absent.
    pub span_ms: Option<u64>,
    /// The most samples to give, which makes each longer; 300 if absent.
    pub points: Option<u32>,
}

/// A short period. The samples of one history are equally long, and leave no gap.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sample {
    /// When it ended, in milliseconds since 1970.
    pub at_ms: u64,
    /// The mean of what the nodes that take work offered.
    pub capacity: Total,
    /// The mean of what was granted.
    pub used: Total,
    /// The mean number of containers.
    pub containers: u64,
    /// The mean number that were asked for.
    pub pending: u64,
    /// Containers granted, each second.
    pub grants_per_s: f64,
    /// Containers ended or released, each second.
    pub ends_per_s: f64,
    /// The median time from ask to grant, if anything was granted.
    pub wait_p50_us: Option<u64>,
    /// Its 99th percentile.
    pub wait_p99_us: Option<u64>,
}
