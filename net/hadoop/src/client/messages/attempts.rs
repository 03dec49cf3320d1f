//! Reports on attempts and containers.

use crate::records::{AttemptId, ContainerId, ContainerState, ExecutionType, NodeId};
use crate::records::{Priority, Resource};
use prost::Message;

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum AttemptState {
    Scheduled = 3,
    Launched = 6,
    Failed = 7,
    Running = 8,
    Finishing = 9,
    Finished = 10,
    Killed = 11,
}

#[derive(Clone, PartialEq, Message)]
pub struct OneAttempt {
    #[prost(message, required, tag = "1")]
    pub report: AttemptReport,
}

#[derive(Clone, PartialEq, Message)]
pub struct Attempts {
    #[prost(message, repeated, tag = "1")]
    pub reports: Vec<AttemptReport>,
}

#[derive(Clone, PartialEq, Message)]
pub struct AttemptReport {
    #[prost(message, required, tag = "1")]
    pub id: AttemptId,
    #[prost(string, required, tag = "2")]
    pub host: String,
    #[prost(int32, required, tag = "3")]
    pub port: i32,
    #[prost(string, required, tag = "4")]
    pub tracking_url: String,
    #[prost(string, required, tag = "5")]
    pub diagnostics: String,
    #[prost(enumeration = "AttemptState", required, tag = "6")]
    pub state: i32,
    #[prost(message, optional, tag = "7")]
    pub container: Option<ContainerId>,
    #[prost(string, required, tag = "8")]
    pub original_tracking_url: String,
    #[prost(int64, required, tag = "9")]
    pub started_ms: i64,
    #[prost(int64, required, tag = "10")]
    pub finished_ms: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct OneContainer {
    #[prost(message, required, tag = "1")]
    pub report: ContainerReport,
}

#[derive(Clone, PartialEq, Message)]
pub struct Containers {
    #[prost(message, repeated, tag = "1")]
    pub reports: Vec<ContainerReport>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ContainerReport {
    #[prost(message, required, tag = "1")]
    pub id: ContainerId,
    #[prost(message, required, tag = "2")]
    pub resource: Resource,
    #[prost(message, required, tag = "3")]
    pub node: NodeId,
    #[prost(message, required, tag = "4")]
    pub priority: Priority,
    #[prost(int64, required, tag = "5")]
    pub started_ms: i64,
    #[prost(int64, required, tag = "6")]
    pub finished_ms: i64,
    #[prost(string, optional, tag = "7")]
    pub diagnostics: Option<String>,
    #[prost(string, required, tag = "8")]
    pub log_url: String,
    #[prost(int32, required, tag = "9")]
    pub exit_status: i32,
    #[prost(enumeration = "ContainerState", required, tag = "10")]
    pub state: i32,
    #[prost(string, required, tag = "11")]
    pub node_url: String,
    #[prost(enumeration = "ExecutionType", required, tag = "12")]
    pub execution_type: i32,
}
