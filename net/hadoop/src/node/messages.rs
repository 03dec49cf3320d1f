//! The arguments and results of container management.

// A field's meaning is Hadoop's; comments say only what its name does not.
#![allow(missing_docs)]

use crate::records::{BytesEntry, ContainerId, ContainerLaunchContext, ContainerStatus};
use crate::token::Token;
use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub struct Starts {
    #[prost(message, repeated, tag = "1")]
    pub starts: Vec<Start>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Start {
    #[prost(message, required, tag = "1")]
    pub context: ContainerLaunchContext,
    #[prost(message, required, tag = "2")]
    pub token: Token,
}

#[derive(Clone, PartialEq, Message)]
pub struct Started {
    /// What each auxiliary service tells masters.
    #[prost(message, repeated, tag = "1")]
    pub services: Vec<BytesEntry>,
    #[prost(message, repeated, tag = "2")]
    pub succeeded: Vec<ContainerId>,
    #[prost(message, repeated, tag = "3")]
    pub failed: Vec<Failure>,
}

/// The argument of a stop, and of a question for statuses.
#[derive(Clone, PartialEq, Message)]
pub struct Containers {
    #[prost(message, repeated, tag = "1")]
    pub ids: Vec<ContainerId>,
}

/// The argument of an update or an increase.
#[derive(Clone, PartialEq, Message)]
pub struct Updates {
    #[prost(message, repeated, tag = "1")]
    pub tokens: Vec<Token>,
}

/// The result of a stop, an update or an increase.
#[derive(Clone, PartialEq, Message)]
pub struct Outcomes {
    #[prost(message, repeated, tag = "1")]
    pub succeeded: Vec<ContainerId>,
    #[prost(message, repeated, tag = "2")]
    pub failed: Vec<Failure>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Statuses {
    #[prost(message, repeated, tag = "1")]
    pub statuses: Vec<ContainerStatus>,
    #[prost(message, repeated, tag = "2")]
    pub failed: Vec<Failure>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Signal {
    #[prost(message, required, tag = "1")]
    pub id: ContainerId,
    #[prost(int32, required, tag = "2")]
    pub command: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Failure {
    #[prost(message, required, tag = "1")]
    pub id: ContainerId,
    #[prost(message, required, tag = "2")]
    pub thrown: Thrown,
}

#[derive(Clone, PartialEq, Message)]
pub struct Thrown {
    #[prost(string, required, tag = "1")]
    pub message: String,
    #[prost(string, required, tag = "2")]
    pub trace: String,
    /// The client must have it.
    #[prost(string, required, tag = "3")]
    pub class: String,
}
