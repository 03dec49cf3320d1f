//! What an operator decides about the node's checks.

use creel_wire::OsText;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// `[agent.health]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// Each script's path, and then its arguments.
    pub scripts: Vec<Vec<OsText>>,
    /// From the end of a check to its next start.
    pub interval: Duration,
    /// A check that takes longer has failed.
    pub timeout: Duration,
    /// How many failures in a row make a check bad.
    pub sick_after: u32,
    /// How many passes in a row make it good again.
    pub well_after: u32,
    /// The free space below which a disk fails, in MiB, if not the default for its size.
    pub min_free_mib: Option<u64>,
    /// The percentage of use above which it does.
    pub max_used_percent: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            scripts: Vec::new(),
            interval: Duration::from_secs(10),
            timeout: Duration::from_secs(60),
            sick_after: 2,
            well_after: 3,
            min_free_mib: None,
            max_used_percent: 100,
        }
    }
}
