//! How a container ended.

use serde::{Deserialize, Serialize};
use zerocopy::{Immutable, IntoBytes, KnownLayout, TryFromBytes, Unaligned};

/// Why a container ended.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    TryFromBytes,
    IntoBytes,
    Immutable,
    KnownLayout,
    Unaligned,
)]
#[serde(rename_all = "snake_case")]
#[repr(u8)]
pub enum Cause {
    /// Its program ended by itself.
    Exited = 0,
    /// Its program could not be started.
    LaunchFailed = 1,
    /// Its master released it.
    Released = 2,
    /// Its master stopped it at the agent.
    Stopped = 3,
    /// It was granted and never started.
    Expired = 4,
    /// Its node was lost, restarted or shut down.
    NodeLost = 5,
    /// Its application or attempt ended.
    AppEnded = 6,
    /// The manager did not know it.
    Disowned = 7,
    /// The manager took its room for a queue that was below its guarantee.
    Preempted = 8,
    /// It used more memory than its size. The note gives its peak and its limit.
    OutOfMemory = 9,
    /// Its application ran past its time limit.
    TimedOut = 10,
    /// Someone killed its application.
    Cancelled = 11,
}

impl Cause {
    /// Whether the ending is the program's own doing, and so uses up an attempt or a retry.
    pub fn blames_program(self) -> bool {
        matches!(self, Self::Exited | Self::LaunchFailed | Self::OutOfMemory)
    }
}

/// A container's ending.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    /// Why it ended.
    pub cause: Cause,
    /// As a shell would report it: the program's code, 128 plus a signal, 127 for a program that
    /// was not found and 126 for one that could not run. [`Exit::NO_CODE`] if there was no process.
    pub code: i32,
    /// What a person needs to know beyond the cause; often empty.
    #[serde(default)]
    pub note: String,
}

impl Exit {
    /// The code of a container whose process never started or was not seen to end.
    pub const NO_CODE: i32 = -1;
}

/// What one container has really used, or several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// The most memory that any one of them held at once.
    pub peak_bytes: u64,
    /// The CPU time of them all.
    pub cpu_micros: u64,
}

impl Usage {
    /// The usage of these containers and of others.
    pub fn and(self, others: Self) -> Self {
        Self {
            peak_bytes: self.peak_bytes.max(others.peak_bytes),
            cpu_micros: self.cpu_micros.saturating_add(others.cpu_micros),
        }
    }
}
