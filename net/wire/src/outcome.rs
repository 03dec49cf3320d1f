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
    /// Its node was lost or shut down.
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
    /// Its node was being drained, and the deadline came.
    Drained = 12,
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

    /// The ending of such a container.
    #[inline]
    pub fn unseen(cause: Cause, note: impl Into<String>) -> Self {
        Self { cause, code: Self::NO_CODE, note: note.into() }
    }

    /// The note, for a sentence that has named the outcome already.
    pub fn detail(&self) -> &str {
        self.note.strip_prefix("out of memory: ").unwrap_or(&self.note)
    }

    /// The kind of ending that it is.
    pub fn outcome(&self) -> Outcome {
        match self.cause {
            Cause::Exited if self.code == 0 => Outcome::Succeeded,
            Cause::Exited | Cause::LaunchFailed => Outcome::Failed,
            Cause::OutOfMemory => Outcome::OutOfMemory,
            Cause::Preempted => Outcome::Preempted,
            Cause::Drained => Outcome::Drained,
            Cause::NodeLost => Outcome::NodeLost,
            Cause::TimedOut => Outcome::TimedOut,
            Cause::Cancelled
            | Cause::Released
            | Cause::Stopped
            | Cause::Expired
            | Cause::AppEnded
            | Cause::Disowned => Outcome::Cancelled,
        }
    }
}

/// The kinds of ending that reports count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Its program exited with 0.
    Succeeded,
    /// Its program exited with another code, or could not start.
    Failed,
    /// See [`Cause::OutOfMemory`].
    OutOfMemory,
    /// See [`Cause::Preempted`].
    Preempted,
    /// See [`Cause::Drained`].
    Drained,
    /// See [`Cause::NodeLost`].
    NodeLost,
    /// See [`Cause::TimedOut`].
    TimedOut,
    /// It was stopped because it was no longer wanted.
    Cancelled,
}

impl Outcome {
    /// Every one, in order.
    pub const ALL: [Self; 8] = [
        Self::Succeeded,
        Self::Failed,
        Self::OutOfMemory,
        Self::Preempted,
        Self::Drained,
        Self::NodeLost,
        Self::TimedOut,
        Self::Cancelled,
    ];

    /// What befell a container, to follow "a task" or "the master".
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::OutOfMemory => "ran out of memory",
            Self::Preempted => "was preempted",
            Self::Drained => "was stopped by its node's drain",
            Self::NodeLost => "lost its node",
            Self::TimedOut => "timed out",
            Self::Cancelled => "was stopped",
        }
    }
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
