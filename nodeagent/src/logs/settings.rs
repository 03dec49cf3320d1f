//! What an operator decides about logs.

use super::disk::SEGMENT_BYTES;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// `[agent.logs]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// What is kept of one log, in MiB: half from its start and half from its end.
    pub max_log_mib: u64,
    /// What all the logs on the node's disk may add up to, in MiB.
    pub max_node_mib: u64,
    /// Whether logs are archived, at the manager or in its `log_store`.
    pub aggregate: bool,
    /// The time between a running application's archives.
    pub roll: Duration,
    /// How long output is held for an attached reader that is not connected.
    pub attach_wait: Duration,
}

impl Settings {
    /// The least `max_log_mib`: a segment for each end.
    pub const MIN_LOG_MIB: u64 = (2 * SEGMENT_BYTES) >> 20;

    /// How many bytes are kept of a log's start, and of its end.
    pub(super) fn half_log(&self) -> u64 {
        (self.max_log_mib.saturating_mul(1 << 20) / 2 / SEGMENT_BYTES).max(1) * SEGMENT_BYTES
    }

    pub(super) fn node_bytes(&self) -> u64 {
        self.max_node_mib.saturating_mul(1 << 20)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_log_mib: 256,
            max_node_mib: 16 << 10,
            aggregate: true,
            roll: Duration::from_secs(60),
            attach_wait: Duration::from_secs(120),
        }
    }
}
