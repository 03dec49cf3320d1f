//! What an operator decides about limits.

use serde::{Deserialize, Serialize};

/// `[agent.limits]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// What holds containers to their sizes.
    pub enforce: Enforce,
    /// Whether a container is held to its CPU even when cores are idle.
    pub cpu_cap: bool,
    /// The most processes and threads that one container may have.
    pub max_processes: u32,
}

impl Settings {
    /// The most processes that Linux can have.
    pub const MAX_PROCESSES: u32 = 1 << 22;
}

impl Default for Settings {
    fn default() -> Self {
        // Above a large JVM's threads, and under a third of the kernel's default `pid_max`.
        Self { enforce: Enforce::Auto, cpu_cap: false, max_processes: 10_000 }
    }
}

/// A choice of enforcement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Enforce {
    /// Cgroups if the agent can make them, and otherwise the monitor.
    Auto,
    /// Cgroups, or the agent does not start.
    Cgroup,
    /// The monitor.
    Monitor,
}
