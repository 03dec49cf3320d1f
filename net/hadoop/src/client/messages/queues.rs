//! Reports on queues. Shares are from 0 to 1.

use super::ApplicationReport;
use crate::records::Resource;
use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub struct QueueRequest {
    #[prost(string, required, tag = "1")]
    pub name: String,
    #[prost(bool, required, tag = "2")]
    pub with_apps: bool,
    #[prost(bool, required, tag = "3")]
    pub with_children: bool,
    #[prost(bool, required, tag = "4")]
    pub is_recursive: bool,
}

/// With none if there is no such queue.
#[derive(Clone, PartialEq, Message)]
pub struct OneQueue {
    #[prost(message, optional, tag = "1")]
    pub info: Option<QueueInfo>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum QueueState {
    Stopped = 1,
    Running = 2,
    Draining = 3,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueueInfo {
    #[prost(string, required, tag = "1")]
    pub name: String,
    /// Its share of its parent.
    #[prost(float, required, tag = "2")]
    pub capacity: f32,
    #[prost(float, required, tag = "3")]
    pub maximum_capacity: f32,
    /// What it holds, over its share.
    #[prost(float, required, tag = "4")]
    pub current_capacity: f32,
    #[prost(enumeration = "QueueState", required, tag = "5")]
    pub state: i32,
    #[prost(message, repeated, tag = "6")]
    pub children: Vec<QueueInfo>,
    #[prost(message, repeated, tag = "7")]
    pub apps: Vec<ApplicationReport>,
    #[prost(string, repeated, tag = "8")]
    pub labels: Vec<String>,
    #[prost(string, optional, tag = "9")]
    pub default_label: Option<String>,
    #[prost(message, required, tag = "10")]
    pub statistics: QueueStatistics,
    #[prost(bool, required, tag = "11")]
    pub is_safe_from_preemption: bool,
    #[prost(message, repeated, tag = "12")]
    pub partitions: Vec<Partition>,
    #[prost(bool, required, tag = "13")]
    pub is_safe_from_own_preemption: bool,
    #[prost(float, required, tag = "14")]
    pub weight: f32,
    #[prost(string, required, tag = "15")]
    pub path: String,
    #[prost(int32, required, tag = "16")]
    pub max_running: i32,
    #[prost(string, required, tag = "17")]
    pub scheduler: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueueStatistics {
    #[prost(int64, required, tag = "1")]
    pub apps_submitted: i64,
    #[prost(int64, required, tag = "2")]
    pub apps_running: i64,
    #[prost(int64, required, tag = "3")]
    pub apps_pending: i64,
    #[prost(int64, required, tag = "4")]
    pub apps_completed: i64,
    #[prost(int64, required, tag = "5")]
    pub apps_killed: i64,
    #[prost(int64, required, tag = "6")]
    pub apps_failed: i64,
    #[prost(int64, required, tag = "8")]
    pub available_memory: i64,
    #[prost(int64, required, tag = "9")]
    pub allocated_memory: i64,
    #[prost(int64, required, tag = "12")]
    pub available_vcores: i64,
    #[prost(int64, required, tag = "13")]
    pub allocated_vcores: i64,
    #[prost(int64, required, tag = "16")]
    pub allocated_containers: i64,
    #[prost(int64, required, tag = "17")]
    pub pending_containers: i64,
}

/// A queue's shares of the nodes with one label.
#[derive(Clone, PartialEq, Message)]
pub struct Partition {
    #[prost(string, required, tag = "1")]
    pub label: String,
    #[prost(message, required, tag = "2")]
    pub shares: Shares,
}

#[derive(Clone, PartialEq, Message)]
pub struct Shares {
    #[prost(float, required, tag = "1")]
    pub capacity: f32,
    #[prost(float, required, tag = "2")]
    pub absolute_capacity: f32,
    #[prost(float, required, tag = "3")]
    pub maximum_capacity: f32,
    #[prost(float, required, tag = "4")]
    pub absolute_maximum_capacity: f32,
    #[prost(float, required, tag = "5")]
    pub masters_share: f32,
    #[prost(message, required, tag = "6")]
    pub effective_minimum: Resource,
    #[prost(message, required, tag = "7")]
    pub effective_maximum: Resource,
    #[prost(message, required, tag = "8")]
    pub configured_minimum: Resource,
    #[prost(message, required, tag = "9")]
    pub configured_maximum: Resource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum Right {
    Submit = 1,
    Administer = 2,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueueRights {
    #[prost(message, repeated, tag = "1")]
    pub queues: Vec<RightsInQueue>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RightsInQueue {
    #[prost(string, required, tag = "1")]
    pub name: String,
    #[prost(enumeration = "Right", repeated, tag = "2", packed = "false")]
    pub rights: Vec<i32>,
}
