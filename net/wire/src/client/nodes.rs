//! The call that lists nodes, and what it says of each.

use crate::admin::Drain;
use crate::agent::Enforcement;
use crate::{NodeId, Size};
use serde::{Deserialize, Serialize};
use std::net::SocketAddr;

/// Reports on nodes, in order of number. An answer is one page, and an empty page is the last.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ListNodes {
    /// Only those with this number or higher.
    pub from: u32,
    /// Only those with these names, unless there are none.
    pub names: Vec<String>,
}

impl ListNodes {
    /// The most names that one call may give.
    pub const MAX_NAMES: usize = 4096;

    /// For one node.
    pub fn named(name: impl Into<String>) -> Self {
        Self { from: 0, names: vec![name.into()] }
    }

    /// The call for what follows a page of this one's, unless nothing can.
    pub fn next(&self, page: &[NodeReport]) -> Option<Self> {
        let from = page.last()?.contact.id.0.checked_add(1)?;
        (page.len() != self.names.len()).then(|| Self { from, names: self.names.clone() })
    }
}

/// Where a node is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeState {
    /// It takes work.
    Running,
    /// Its agent reports a problem. It takes no new work, and keeps what runs.
    Unhealthy,
    /// An admin has closed it. It takes no new work, and keeps what runs until the deadline.
    Draining,
    /// It is draining, and holds no container. Only a [`NodeReport`] tells the two apart.
    Drained,
    /// It fell silent.
    Lost,
    /// Its agent said goodbye.
    Shutdown,
}

impl NodeState {
    /// Whether the node is in the cluster, with an agent that keeps its containers and logs.
    pub fn is_joined(self) -> bool {
        !matches!(self, Self::Lost | Self::Shutdown)
    }
}

/// How to reach a node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeContact {
    /// Its number.
    pub id: NodeId,
    /// Its name.
    pub name: String,
    /// See [`is_alias`](crate::agent::is_alias).
    pub is_alias: bool,
    /// Its rack's name.
    pub rack: String,
    /// Its agent's address.
    pub address: SocketAddr,
    /// Its state.
    pub state: NodeState,
    /// Counts its fresh starts. With a new one, all that ran there before is lost. An agent that
    /// restarts and keeps its containers keeps this too.
    pub incarnation: u32,
    /// If it is draining, when what still runs there is stopped, in milliseconds since 1970.
    pub deadline_ms: Option<u64>,
}

/// A node and its load.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeReport {
    /// Which node.
    pub contact: NodeContact,
    /// What it offers.
    pub capacity: Size,
    /// What is granted on it.
    pub used: Size,
    /// How many containers have started there and not ended.
    pub containers: u32,
    /// Its label.
    pub label: Option<String>,
    /// The model of its GPUs.
    pub gpu_model: Option<String>,
    /// How it holds containers to their sizes.
    pub enforcement: Enforcement,
    /// What its agent says is wrong with it.
    pub problem: Option<String>,
    /// The drain that it is under, or would be if it joined.
    pub drain: Option<Drain>,
}

impl NodeReport {
    /// Why it takes no work, for people. A draining node may be sick too.
    pub fn reason(&self) -> String {
        match (&self.drain, &self.problem) {
            (Some(drain), Some(problem)) => format!("{}; also unhealthy: {problem}", drain.reason),
            (Some(drain), None) => drain.reason.clone(),
            (None, problem) => problem.clone().unwrap_or_default(),
        }
    }
}
