//! The managers of a cluster that has several, of which one is active.

use serde::{Deserialize, Serialize};
use std::fmt;

/// The most managers that a cluster remembers.
pub const MAX_MANAGERS: usize = 16;

/// Asks which managers there are. Anyone who has been named may.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListManagers {}

/// Has the active manager give way, and answers with its successor's name before it does.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Failover {
    /// A standby's name, or only its host. If absent, the one that has waited longest.
    pub to: Option<String>,
}

/// One manager.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ManagerReport {
    /// As `HOST:PORT`.
    pub name: String,
    /// What it does now.
    pub role: ManagerRole,
}

/// What a manager does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ManagerRole {
    /// It serves.
    Active,
    /// It is ready to.
    Standby,
    /// ZooKeeper does not hear from it.
    Down,
}

/// What a standby tells a caller on its own machine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Referral {
    /// Empty while it is out of touch with ZooKeeper.
    pub managers: Vec<ManagerReport>,
}

impl fmt::Display for Referral {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the manager here is a standby, and ")?;
        match self.managers.iter().find(|manager| manager.role == ManagerRole::Active) {
            Some(active) => write!(
                f,
                "the active one is {}. Run `creel admin token --user NAME` on that machine, and here the \
                 command that it prints; commands then find whichever is active",
                active.name.escape_debug()
            ),
            None if self.managers.is_empty() => f.write_str("is waiting for ZooKeeper"),
            None => f.write_str("none is active yet; try again shortly"),
        }
    }
}
