//! Master to agent: start, stop and watch containers, and read their output.
//!
//! A connection serves the one application that its node token names. Once an agent has seen an
//! attempt's token, it refuses every earlier attempt's calls. A token of attempt 0 only reads.

use crate::allocate::Grant;
use crate::call::protocol;
use crate::logs::{Listed, LogInfo, Part};
use crate::{ContainerNumber, Error, Exit, Launch, OsText, Size};
use serde::{Deserialize, Serialize};

pub use crate::logs::{EndLogs, FetchLogs, ReadLogs, Stream};

protocol! {
    /// A call to an agent.
    NodeCall {
        StartContainers -> Vec<Result<(), Error>>,
        StopContainers -> Vec<Result<(), Error>>,
        SignalContainer -> (),
        GetContainers -> Vec<Result<ContainerStatus, Error>>,
        GetSizes -> Vec<Option<Size>>,
        WatchTasks -> Vec<ContainerStatus>,
        ForgetTasks -> (),
        GetServices -> Vec<(String, serde_bytes::ByteBuf)>,
        ReadLogs -> (),
        FetchLogs -> (),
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

/// Sends a signal to a container's main process group, if it runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignalContainer {
    /// The container.
    pub container: ContainerNumber,
    /// The signal's number.
    pub signal: i32,
}

/// Reports on containers, with a result for each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetContainers {
    /// The containers.
    pub containers: Vec<ContainerNumber>,
}

/// Gives each container's size, after any resize, unless the node does not know it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetSizes {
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

/// What an agent says unasked.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeNotice {
    /// Watched tasks have ended.
    Ended(Vec<ContainerStatus>),
    /// Something that a reader of the logs should be told, such as a missing folder.
    Warning(String),
    /// Logs that are new to the reader, or have changed.
    Logs(Vec<LogInfo>),
    /// The archives up to this one may have what the node no longer has.
    Archived(Part),
    /// Every log has been listed.
    Listed(Listed),
}
