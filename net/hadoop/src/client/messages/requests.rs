//! Submitting and changing applications, and tokens.

use crate::records::{ApplicationId, AttemptId, ContainerId, ContainerLaunchContext, Empty};
use crate::records::{Priority, Resource, ResourceRequest, Token};
use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub struct NewApplication {
    #[prost(message, required, tag = "1")]
    pub id: ApplicationId,
    #[prost(message, required, tag = "2")]
    pub maximum: Resource,
}

#[derive(Clone, PartialEq, Message)]
pub struct SubmitRequest {
    #[prost(message, required, tag = "1")]
    pub context: SubmissionContext,
}

#[derive(Clone, PartialEq, Message)]
pub struct SubmissionContext {
    #[prost(message, optional, tag = "1")]
    pub id: Option<ApplicationId>,
    #[prost(string, required, tag = "2", default = "N/A")]
    pub name: String,
    #[prost(string, required, tag = "3", default = "default")]
    pub queue: String,
    #[prost(message, optional, tag = "4")]
    pub priority: Option<Priority>,
    #[prost(message, required, tag = "5")]
    pub master: ContainerLaunchContext,
    #[prost(bool, required, tag = "6", default = "true")]
    pub cancel_tokens_when_complete: bool,
    #[prost(bool, required, tag = "7")]
    pub is_unmanaged: bool,
    /// The cluster's default unless it is above 0.
    #[prost(int32, required, tag = "8")]
    pub max_attempts: i32,
    /// The master's size, unless it has `master_requests`.
    #[prost(message, optional, tag = "9")]
    pub resource: Option<Resource>,
    #[prost(string, required, tag = "10", default = "YARN")]
    pub kind: String,
    #[prost(bool, required, tag = "11")]
    pub keep_containers: bool,
    #[prost(string, repeated, tag = "12")]
    pub tags: Vec<String>,
    /// How long a failed attempt counts: for ever unless it is above 0.
    #[prost(int64, required, tag = "13", default = "-1")]
    pub failure_window_ms: i64,
    #[prost(message, optional, tag = "15")]
    pub reservation: Option<Empty>,
    #[prost(string, optional, tag = "16")]
    pub label: Option<String>,
    #[prost(message, repeated, tag = "17")]
    pub master_requests: Vec<ResourceRequest>,
    #[prost(message, repeated, tag = "18")]
    pub timeouts: Vec<Lifetime>,
}

/// The only kind of timeout that there is.
#[derive(Clone, PartialEq, Message)]
pub struct Lifetime {
    #[prost(int64, required, tag = "2")]
    pub seconds: i64,
}

/// An argument that is only an application.
#[derive(Clone, PartialEq, Message)]
pub struct AppRequest {
    #[prost(message, required, tag = "1")]
    pub id: ApplicationId,
}

#[derive(Clone, PartialEq, Message)]
pub struct AttemptRequest {
    #[prost(message, required, tag = "1")]
    pub id: AttemptId,
}

#[derive(Clone, PartialEq, Message)]
pub struct ContainerRequest {
    #[prost(message, required, tag = "1")]
    pub id: ContainerId,
}

#[derive(Clone, PartialEq, Message)]
pub struct KillRequest {
    #[prost(message, required, tag = "1")]
    pub id: ApplicationId,
    #[prost(string, required, tag = "2")]
    pub reason: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Killed {
    #[prost(bool, required, tag = "1")]
    pub is_complete: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct MoveRequest {
    #[prost(message, required, tag = "1")]
    pub id: ApplicationId,
    #[prost(string, required, tag = "2")]
    pub queue: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct PriorityRequest {
    #[prost(message, required, tag = "1")]
    pub id: ApplicationId,
    #[prost(message, required, tag = "2")]
    pub priority: Priority,
}

#[derive(Clone, PartialEq, Message)]
pub struct NewPriority {
    #[prost(message, required, tag = "1")]
    pub priority: Priority,
}

#[derive(Clone, PartialEq, Message)]
pub struct DeadlineRequest {
    #[prost(message, required, tag = "1")]
    pub id: ApplicationId,
    #[prost(message, repeated, tag = "2")]
    pub deadlines: Vec<Deadline>,
}

#[derive(Clone, PartialEq, Message)]
pub struct NewDeadlines {
    #[prost(message, repeated, tag = "1")]
    pub deadlines: Vec<Deadline>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Deadline {
    /// Always 1, for a lifetime.
    #[prost(int32, required, tag = "1", default = "1")]
    pub kind: i32,
    #[prost(string, required, tag = "2")]
    pub date: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct SignalRequest {
    #[prost(message, required, tag = "1")]
    pub id: ContainerId,
    #[prost(int32, required, tag = "2")]
    pub command: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct TokenRequest {
    #[prost(string, required, tag = "1")]
    pub renewer: String,
}

/// The result of getting a token, and the argument of renewing or cancelling one.
#[derive(Clone, PartialEq, Message)]
pub struct OneToken {
    #[prost(message, required, tag = "1")]
    pub token: Token,
}

#[derive(Clone, PartialEq, Message)]
pub struct Renewed {
    #[prost(uint64, required, tag = "1")]
    pub expires_ms: u64,
}
