//! Reports on applications.

use crate::records::{ApplicationId, AttemptId, FinalStatus, Priority, Resource, Token};
use prost::Message;

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum AppState {
    New = 1,
    NewSaving = 2,
    Submitted = 3,
    Accepted = 4,
    Running = 5,
    Finished = 6,
    Failed = 7,
    Killed = 8,
}

/// Whose applications to list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum Scope {
    All = 0,
    Viewable = 1,
    Own = 2,
}

#[derive(Clone, PartialEq, Message)]
pub struct AppsRequest {
    #[prost(string, repeated, tag = "1")]
    pub kinds: Vec<String>,
    #[prost(enumeration = "AppState", repeated, tag = "2", packed = "false")]
    pub states: Vec<i32>,
    #[prost(string, repeated, tag = "3")]
    pub users: Vec<String>,
    #[prost(string, repeated, tag = "4")]
    pub queues: Vec<String>,
    #[prost(int64, optional, tag = "5")]
    pub limit: Option<i64>,
    #[prost(int64, optional, tag = "6")]
    pub started_from_ms: Option<i64>,
    #[prost(int64, optional, tag = "7")]
    pub started_to_ms: Option<i64>,
    #[prost(int64, optional, tag = "8")]
    pub finished_from_ms: Option<i64>,
    #[prost(int64, optional, tag = "9")]
    pub finished_to_ms: Option<i64>,
    #[prost(string, repeated, tag = "10")]
    pub tags: Vec<String>,
    #[prost(enumeration = "Scope", optional, tag = "11")]
    pub scope: Option<i32>,
    #[prost(string, required, tag = "12")]
    pub name: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct OneApp {
    #[prost(message, required, tag = "1")]
    pub report: ApplicationReport,
}

#[derive(Clone, PartialEq, Message)]
pub struct Apps {
    #[prost(message, repeated, tag = "1")]
    pub reports: Vec<ApplicationReport>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ApplicationReport {
    #[prost(message, required, tag = "1")]
    pub id: ApplicationId,
    #[prost(string, required, tag = "2")]
    pub user: String,
    #[prost(string, required, tag = "3")]
    pub queue: String,
    #[prost(string, required, tag = "4")]
    pub name: String,
    #[prost(string, required, tag = "5")]
    pub host: String,
    #[prost(int32, required, tag = "6")]
    pub port: i32,
    #[prost(message, optional, tag = "7")]
    pub client_token: Option<Token>,
    #[prost(enumeration = "AppState", required, tag = "8")]
    pub state: i32,
    /// Through the manager's proxy.
    #[prost(string, required, tag = "9")]
    pub tracking_url: String,
    #[prost(string, required, tag = "10")]
    pub diagnostics: String,
    /// When it was submitted.
    #[prost(int64, required, tag = "11")]
    pub started_ms: i64,
    #[prost(int64, required, tag = "12")]
    pub finished_ms: i64,
    #[prost(enumeration = "FinalStatus", required, tag = "13")]
    pub final_status: i32,
    #[prost(message, required, tag = "14")]
    pub usage: UsageReport,
    #[prost(string, required, tag = "15")]
    pub original_tracking_url: String,
    #[prost(message, optional, tag = "16")]
    pub attempt: Option<AttemptId>,
    #[prost(float, required, tag = "17")]
    pub progress: f32,
    #[prost(string, required, tag = "18")]
    pub kind: String,
    #[prost(message, optional, tag = "19")]
    pub master_token: Option<Token>,
    #[prost(string, repeated, tag = "20")]
    pub tags: Vec<String>,
    #[prost(enumeration = "Aggregation", required, tag = "21")]
    pub log_aggregation: i32,
    #[prost(bool, required, tag = "22")]
    pub is_unmanaged: bool,
    #[prost(message, required, tag = "23")]
    pub priority: Priority,
    #[prost(string, required, tag = "24")]
    pub label: String,
    #[prost(string, required, tag = "25")]
    pub master_label: String,
    #[prost(message, repeated, tag = "26")]
    pub timeouts: Vec<TimeoutEntry>,
    #[prost(int64, required, tag = "27")]
    pub launched_ms: i64,
    #[prost(int64, required, tag = "28")]
    pub submitted_ms: i64,
}

/// How far the gathering of an application's logs has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum Aggregation {
    Disabled = 1,
    NotStarted = 2,
    Running = 3,
    Succeeded = 4,
}

#[derive(Clone, PartialEq, Message)]
pub struct UsageReport {
    #[prost(int32, required, tag = "1")]
    pub containers: i32,
    #[prost(int32, required, tag = "2")]
    pub reserved_containers: i32,
    #[prost(message, required, tag = "3")]
    pub used: Resource,
    #[prost(message, required, tag = "4")]
    pub reserved: Resource,
    #[prost(message, required, tag = "5")]
    pub needed: Resource,
    #[prost(int64, required, tag = "6")]
    pub memory_seconds: i64,
    #[prost(int64, required, tag = "7")]
    pub vcore_seconds: i64,
    #[prost(float, required, tag = "8")]
    pub queue_percent: f32,
    #[prost(float, required, tag = "9")]
    pub cluster_percent: f32,
    #[prost(message, repeated, tag = "12")]
    pub seconds: Vec<Count>,
    #[prost(message, repeated, tag = "13")]
    pub preempted_seconds: Vec<Count>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Count {
    #[prost(string, required, tag = "1")]
    pub name: String,
    #[prost(int64, required, tag = "2")]
    pub value: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct TimeoutEntry {
    /// Always 1, for a lifetime.
    #[prost(int32, required, tag = "1", default = "1")]
    pub kind: i32,
    #[prost(message, required, tag = "2")]
    pub timeout: Timeout,
}

#[derive(Clone, PartialEq, Message)]
pub struct Timeout {
    /// As in its entry.
    #[prost(int32, required, tag = "1", default = "1")]
    pub kind: i32,
    #[prost(string, required, tag = "2", default = "UNLIMITED")]
    pub date: String,
    #[prost(int64, required, tag = "3", default = "-1")]
    pub seconds_left: i64,
}
