//! Containers: how they are asked for, granted and ended.

use super::{ContainerId, NodeId, Priority, Resource, Token};
use creel_wire::{Cause, Exit};
use prost::Message;

/// The exit status of a container that has not ended, or never had a process.
pub const NO_STATUS: i32 = -1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum ExecutionType {
    Guaranteed = 1,
    Opportunistic = 2,
}

/// One row of a master's table of asks.
#[derive(Clone, PartialEq, Message)]
pub struct ResourceRequest {
    #[prost(message, required, tag = "1")]
    pub priority: Priority,
    /// A host, a rack or `*`.
    #[prost(string, required, tag = "2")]
    pub place: String,
    #[prost(message, required, tag = "3")]
    pub capability: Resource,
    #[prost(int32, required, tag = "4")]
    pub count: i32,
    #[prost(bool, required, tag = "5", default = "true")]
    pub relax_locality: bool,
    #[prost(string, optional, tag = "6")]
    pub label: Option<String>,
    #[prost(int64, required, tag = "8", default = "-1")]
    pub allocation_request_id: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Container {
    #[prost(message, required, tag = "1")]
    pub id: ContainerId,
    #[prost(message, required, tag = "2")]
    pub node: NodeId,
    #[prost(string, required, tag = "3")]
    pub node_http_address: String,
    #[prost(message, required, tag = "4")]
    pub resource: Resource,
    #[prost(message, required, tag = "5")]
    pub priority: Priority,
    #[prost(message, optional, tag = "6")]
    pub token: Option<Token>,
    #[prost(enumeration = "ExecutionType", required, tag = "7")]
    pub execution_type: i32,
    #[prost(int64, required, tag = "8", default = "-1")]
    pub allocation_request_id: i64,
    #[prost(int32, required, tag = "9")]
    pub version: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum ContainerState {
    New = 1,
    Running = 2,
    Complete = 3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum ContainerSubState {
    Scheduled = 1,
    Running = 2,
    Paused = 3,
    Completing = 4,
    Done = 5,
}

#[derive(Clone, PartialEq, Message)]
pub struct ContainerStatus {
    #[prost(message, required, tag = "1")]
    pub id: ContainerId,
    #[prost(enumeration = "ContainerState", required, tag = "2")]
    pub state: i32,
    #[prost(string, required, tag = "3")]
    pub diagnostics: String,
    #[prost(int32, required, tag = "4", default = "-1000")]
    pub exit_status: i32,
    #[prost(message, optional, tag = "5")]
    pub capability: Option<Resource>,
    #[prost(enumeration = "ExecutionType", required, tag = "6")]
    pub execution_type: i32,
    #[prost(enumeration = "ContainerSubState", optional, tag = "8")]
    pub sub_state: Option<i32>,
}

impl ContainerStatus {
    pub fn running(id: ContainerId) -> Self {
        let sub_state = Some(ContainerSubState::Running.into());
        Self { id, state: ContainerState::Running.into(), sub_state, ..Self::default() }
    }

    pub fn ended(id: ContainerId, exit: &Exit) -> Self {
        Self {
            id,
            state: ContainerState::Complete.into(),
            diagnostics: diagnostics(exit),
            exit_status: exit_status(exit),
            sub_state: Some(ContainerSubState::Done.into()),
            ..Self::default()
        }
    }
}

/// A program's own code, or the negative one by which masters know that it is not to blame.
pub fn exit_status(exit: &Exit) -> i32 {
    match exit.cause {
        Cause::Exited | Cause::LaunchFailed if exit.code == Exit::NO_CODE => NO_STATUS,
        Cause::Exited | Cause::LaunchFailed => exit.code,
        Cause::Released | Cause::Expired | Cause::NodeLost | Cause::Drained => -100,
        Cause::Preempted => -102,
        Cause::OutOfMemory => -104,
        Cause::Stopped => -105,
        Cause::Disowned | Cause::TimedOut | Cause::Cancelled => -106,
        Cause::AppEnded => -107,
    }
}

/// An ending in words; none for a success.
pub fn diagnostics(exit: &Exit) -> String {
    let what = match exit.cause {
        Cause::Exited if exit.code == 0 => return exit.note.clone(),
        Cause::Exited => &format!("exited with code {}", exit.code),
        Cause::LaunchFailed => "could not start",
        Cause::Released => "was released by its master",
        Cause::Stopped => "was stopped by its master",
        Cause::Expired => "was not started in time",
        _ => exit.outcome().phrase(),
    };
    let separator = if exit.note.is_empty() { "" } else { ": " };
    format!("The container {what}{separator}{}", exit.detail())
}
