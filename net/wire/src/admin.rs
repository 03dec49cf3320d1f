//! Admin to manager. The caller must be root, the manager's own user or one of its `admins`.

use crate::Size;
use crate::call::protocol;
use crate::client::QueueState;
use crate::standby::Failover;
use serde::{Deserialize, Serialize};

protocol! {
    /// An admin's call.
    AdminCall {
        ResizeNode -> (),
        DrainNodes -> (),
        ResumeNodes -> (),
        RefreshNodes -> NodesRefreshed,
        RefreshQueues -> Refreshed,
        SetQueueState -> QueueState,
        RollKeys -> Rolled,
        Audit -> AuditReport,
        Failover -> String,
        Stop -> (),
    }
}

/// Changes what a node offers, until its agent offers something new. What runs there keeps running.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResizeNode {
    /// The node's name.
    pub node: String,
    /// Its new capacity.
    pub capacity: Size,
}

/// Closes nodes to new work, and tells the masters: all of them, or none. It replaces an earlier drain.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DrainNodes {
    /// Their names.
    pub nodes: Vec<String>,
    /// How long until what still runs there is stopped. If absent, it never is.
    pub within_ms: Option<u64>,
    /// Why, for people.
    pub reason: String,
}

/// A drain that is in force.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drain {
    /// When what still runs is stopped, in milliseconds since 1970.
    pub deadline_ms: Option<u64>,
    /// Why, for people.
    pub reason: String,
}

/// Ends the drains of nodes: all of them, or none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResumeNodes {
    /// Their names.
    pub nodes: Vec<String>,
}

/// Reads the manager's configuration file again, and applies its lists of nodes: both, or neither.
/// A refusal's message has one line for each error.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RefreshNodes {
    /// How long excluded nodes may drain, in place of the manager's `exclude_deadline`.
    pub within_ms: Option<u64>,
}

/// What new lists of nodes did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NodesRefreshed {
    /// The names of the nodes that are newly shut out.
    pub excluded: Vec<String>,
    /// The names of those that no longer are.
    pub admitted: Vec<String>,
    /// What the admin should know, such as an entry that names no node.
    pub warnings: Vec<String>,
}

/// Reads the manager's configuration file again, and applies its queues, users and placement rules:
/// all of them, or none. A refusal's message has one line for each error.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RefreshQueues {}

/// What a refresh did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Refreshed {
    /// The paths of new queues.
    pub added: Vec<String>,
    /// The paths of queues that are gone.
    pub removed: Vec<String>,
    /// What the admin should know, such as a changed setting that only a restart applies.
    pub warnings: Vec<String>,
}

/// Stops or starts a queue and all beneath it, and answers with the state that it then has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetQueueState {
    /// Its path or unique name.
    pub queue: String,
    /// [`QueueState::Running`] starts it, and either other state stops it.
    pub state: QueueState,
}

/// Replaces the keys of all signed tokens. The answer comes once the new ones sign.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RollKeys {}

/// A roll of the keys.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Rolled {
    /// How many sets of keys the cluster has had.
    pub generation: u64,
    /// How much longer the old ones are good.
    pub grace_ms: u64,
}

/// Checks the engine's invariants.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Audit {}

/// What an audit found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AuditReport {
    /// Each broken invariant, in words. Empty if the audit is clean.
    pub faults: Vec<String>,
    /// How many containers are granted and not yet released.
    pub containers: u64,
}

/// Stops the manager.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stop {}
