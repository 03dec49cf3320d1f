//! The arguments and results of the admin and HA protocols, on the terms of [`crate::records`].

#![allow(missing_docs)]

use crate::records::{NodeId, Resource};
use prost::Message;

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum Decommission {
    Normal = 1,
    Graceful = 2,
    Forceful = 3,
}

#[derive(Clone, PartialEq, Message)]
pub struct RefreshNodesRequest {
    #[prost(enumeration = "Decommission", optional, tag = "1")]
    pub how: Option<i32>,
    /// Negative for no limit.
    #[prost(int32, optional, tag = "2")]
    pub seconds: Option<i32>,
}

#[derive(Clone, PartialEq, Message)]
pub struct NodeIds {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<NodeId>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ResizeRequest {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<NodeSize>,
}

#[derive(Clone, PartialEq, Message)]
pub struct NodeSize {
    #[prost(message, required, tag = "1")]
    pub node: NodeId,
    #[prost(message, required, tag = "2")]
    pub option: ResourceOption,
}

#[derive(Clone, PartialEq, Message)]
pub struct ResourceOption {
    #[prost(message, required, tag = "1")]
    pub resource: Resource,
}

#[derive(Clone, PartialEq, Message)]
pub struct GroupsRequest {
    #[prost(string, required, tag = "1")]
    pub user: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Groups {
    #[prost(string, repeated, tag = "1")]
    pub names: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum HaState {
    Initializing = 0,
    Active = 1,
    Standby = 2,
}

#[derive(Clone, PartialEq, Message)]
pub struct ServiceStatus {
    #[prost(enumeration = "HaState", required, tag = "1")]
    pub state: i32,
    #[prost(bool, required, tag = "2")]
    pub is_ready: bool,
}
