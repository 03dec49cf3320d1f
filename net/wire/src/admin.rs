//! Admin to manager. The caller must be the manager's own user or root.

use crate::Size;
use crate::call::protocol;
use serde::{Deserialize, Serialize};

protocol! {
    /// An admin's call.
    AdminCall {
        ResizeNode -> (),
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
