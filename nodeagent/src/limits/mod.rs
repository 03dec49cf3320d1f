//! Holding containers to their sizes.
//!
//! The agent has one [`Warden`], which decides how. It sends each keeper a [`Host`], of which the
//! keeper makes the [`Fence`] that its containers run in, one after another.
//!
//! | Module | Job |
//! |---|---|
//! | `cgroup` | the kernel's groups, of either version |
//! | `census` | what `/proc` says of a container's processes |
//! | `meter`, `pace`, `breach` | its peak, when to look next, and what to report. No I/O |

mod breach;
mod census;
mod cgroup;
mod fence;
mod meter;
mod oom_score;
mod pace;
mod settings;
mod warden;

pub use fence::Fence;
pub use settings::{Enforce, Settings};
pub use warden::{Host, Warden};

fn memory_bytes(size: creel_wire::Size) -> u64 {
    u64::from(size.memory_mib()) << 20
}

/// The number after `key` in a file of the kernel's that has a key and a number on each line.
fn field(text: &str, key: &str) -> Option<u64> {
    let values = text.lines().filter_map(|line| line.strip_prefix(key)?.strip_prefix([' ', '\t']));
    values.filter_map(|value| value.split_whitespace().next()?.parse().ok()).next()
}
