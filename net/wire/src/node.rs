//! Master to agent: start, stop and watch containers, and read their output.
//!
//! A connection serves the one application that its node token names. Once an agent has seen an
//! attempt's token, it refuses every earlier attempt's calls. A token of attempt 0 only reads.

use crate::allocate::Grant;
use crate::call::protocol;
use crate::frame::Records;
use crate::{ContainerNumber, Error, Exit, Launch, OsText};
use serde::{Deserialize, Serialize};
use zerocopy::little_endian::U64;
use zerocopy::{Immutable, IntoBytes, KnownLayout, TryFromBytes, Unaligned};

protocol! {
    /// A call to an agent.
    NodeCall {
        StartContainers -> Vec<Result<(), Error>>,
        StopContainers -> Vec<Result<(), Error>>,
        GetContainers -> Vec<Result<ContainerStatus, Error>>,
        WatchTasks -> Vec<ContainerStatus>,
        ForgetTasks -> (),
        GetServices -> Vec<(String, serde_bytes::ByteBuf)>,
        ReadLogs -> (),
        EndLogs -> (),
    }
}

/// Starts containers that run one program, with a result for each. An accepted container whose
/// program then cannot start ends as [`crate::Cause::LaunchFailed`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StartContainers {
    /// What they run.
    pub launch: Launch,
    /// The containers.
    pub containers: Vec<Start>,
}

/// One container to start. Sending it again is harmless.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Start {
    /// Its token.
    pub grant: Grant,
    /// What it is for. The agent starts no second container under a key that it remembers.
    pub task: Option<TaskKey>,
    /// Variables of its own, which override the launch's.
    #[serde(default)]
    pub env: Vec<(OsText, OsText)>,
}

/// A master's name for one run of one task. It means the same to every attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskKey {
    /// Which task.
    pub index: u64,
    /// Which run of it, from 0.
    pub run: u32,
}

/// Stops containers, with a result for each: SIGTERM, the grace period, then SIGKILL.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StopContainers {
    /// The containers.
    pub containers: Vec<ContainerNumber>,
}

/// Reports on containers, with a result for each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetContainers {
    /// The containers.
    pub containers: Vec<ContainerNumber>,
}

/// Reports on every task that runs here or whose outcome is remembered, and from then on sends a
/// [`NodeNotice::Ended`] for each that ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WatchTasks {}

/// Lets the agent forget outcomes that the master's stored checkpoint covers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ForgetTasks {
    /// The tasks.
    pub tasks: Vec<TaskKey>,
}

/// Lists the node's auxiliary services, each with what masters need to use it, such as its port.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetServices {}

/// A container, as its agent sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContainerStatus {
    /// Its number.
    pub container: ContainerNumber,
    /// Its task.
    pub task: Option<TaskKey>,
    /// How it ended, if it has.
    pub exit: Option<Exit>,
}

/// Sends the application's output on this node, from the start, in [`Output`] frames, and then a
/// [`NodeNotice::LogsEnd`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReadLogs {
    /// Keep sending what is written until [`EndLogs`].
    pub follow: bool,
    /// Only this task's runs.
    pub task: Option<u64>,
    /// The masters' output, in place of the other containers'.
    pub masters: bool,
}

/// Stops following: the agent sends what has been written so far, and then the end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EndLogs {}

/// What an agent says unasked.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeNotice {
    /// Watched tasks have ended.
    Ended(Vec<ContainerStatus>),
    /// Something that a reader of the logs should be told, such as a missing folder.
    Warning(String),
    /// All the output that was asked for has been sent.
    LogsEnd,
}

/// Which of a container's outputs.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    TryFromBytes,
    IntoBytes,
    Immutable,
    KnownLayout,
    Unaligned,
)]
#[repr(u8)]
pub enum Stream {
    /// Standard output.
    Stdout = 1,
    /// Standard error.
    Stderr = 2,
}

/// The start of an output frame. The rest of the body is the next bytes of that stream.
#[derive(Clone, Copy, Debug, TryFromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Output {
    /// A [`ContainerNumber`].
    pub container: U64,
    /// Its task's index, or `u64::MAX` if it has none.
    pub task: U64,
    /// Which stream.
    pub stream: Stream,
    /// Whether the stream ends with these bytes. One that stays empty may get no frame at all.
    pub last: bool,
}

impl Output {
    /// Splits a body into its head and its bytes.
    pub fn split(body: &[u8]) -> Result<(&Output, &[u8]), Error> {
        let mut records = Records(body);
        Ok((records.one()?, records.0))
    }
}
