//! What an operator decides about files.

use serde::{Deserialize, Serialize};

/// `[agent.files]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// What the cache is trimmed to, on all disks together.
    pub cache_bytes: u64,
    /// The most that one file, folder or unpacked archive may hold.
    pub max_bytes: u64,
    /// The most entries in one folder or archive.
    pub max_entries: u64,
    /// How many fetches one user may have under way.
    pub fetches: usize,
    /// The whole environment in which public files are fetched.
    pub public_env: Vec<(String, String)>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            cache_bytes: 10 << 30,
            max_bytes: 64 << 30,
            max_entries: 1_000_000,
            fetches: 4,
            public_env: Vec::new(),
        }
    }
}
