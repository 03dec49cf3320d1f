//! Admin to manager. The caller must be root, the manager's own user or one of its `admins`.

use crate::Size;
use crate::call::protocol;
use crate::client::QueueState;
use serde::{Deserialize, Serialize};

protocol! {
    /// An admin's call.
    AdminCall {
        ResizeNode -> (),
        RefreshQueues -> Refreshed,
        SetQueueState -> QueueState,
        Audit -> AuditReport,
        Stop -> (),
    }
}

/// Changes what a node offers. What runs there keeps running.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResizeNode {
    /// The node's name.
    pub node: String,
    /// Its new capacity.
    pub capacity: Size,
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
