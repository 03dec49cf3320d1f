//! The master protocol's own messages. As in [`crate::records`], what we always send is `required`.

// A field's meaning is Hadoop's; comments say only what its name does not.
#![allow(missing_docs)]

use crate::records::{AclEntry, Container, ContainerId, ContainerStatus, Empty, FinalStatus};
use crate::records::{NodeId, NodeReport, Priority, Resource, ResourceRequest, ResourceTypeInfo};
use crate::token::Token;
use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub struct RegisterRequest {
    #[prost(string, required, tag = "1")]
    pub host: String,
    /// −1 for none.
    #[prost(int32, required, tag = "2")]
    pub port: i32,
    #[prost(string, optional, tag = "3")]
    pub tracking_url: Option<String>,
    #[prost(message, repeated, tag = "4")]
    pub placement_constraints: Vec<Empty>,
}

#[derive(Clone, PartialEq, Message)]
#[prost(skip_debug)]
pub struct RegisterResponse {
    #[prost(message, required, tag = "1")]
    pub maximum: Resource,
    #[prost(bytes = "vec", required, tag = "2")]
    pub client_key: Vec<u8>,
    #[prost(message, repeated, tag = "3")]
    pub acls: Vec<AclEntry>,
    #[prost(message, repeated, tag = "4")]
    pub survivors: Vec<Container>,
    #[prost(string, required, tag = "5")]
    pub queue: String,
    #[prost(message, repeated, tag = "6")]
    pub node_tokens: Vec<NodeToken>,
    /// What the scheduler counts: 0 for memory, and 1 for cores.
    #[prost(int32, repeated, packed = "false", tag = "7")]
    pub counted: Vec<i32>,
    #[prost(message, repeated, tag = "9")]
    pub resource_types: Vec<ResourceTypeInfo>,
}

impl std::fmt::Debug for RegisterResponse {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RegisterResponse").field("queue", &self.queue).finish_non_exhaustive()
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct NodeToken {
    #[prost(message, required, tag = "1")]
    pub node: NodeId,
    #[prost(message, required, tag = "2")]
    pub token: Token,
}

#[derive(Clone, PartialEq, Message)]
pub struct FinishRequest {
    #[prost(string, required, tag = "1")]
    pub diagnostics: String,
    #[prost(string, optional, tag = "2")]
    pub tracking_url: Option<String>,
    #[prost(enumeration = "FinalStatus", required, tag = "3")]
    pub status: i32,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct FinishResponse {
    #[prost(bool, required, tag = "1")]
    pub is_unregistered: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct AllocateRequest {
    #[prost(message, repeated, tag = "1")]
    pub asks: Vec<ResourceRequest>,
    #[prost(message, repeated, tag = "2")]
    pub releases: Vec<ContainerId>,
    #[prost(message, required, tag = "3")]
    pub blacklist: BlacklistRequest,
    /// That of the last response which the master has had.
    #[prost(int32, required, tag = "4")]
    pub response_id: i32,
    #[prost(float, required, tag = "5")]
    pub progress: f32,
    #[prost(message, repeated, tag = "7")]
    pub updates: Vec<UpdateRequest>,
    #[prost(message, repeated, tag = "10")]
    pub scheduling_requests: Vec<Empty>,
    #[prost(string, optional, tag = "11")]
    pub tracking_url: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct BlacklistRequest {
    #[prost(string, repeated, tag = "1")]
    pub additions: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub removals: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum UpdateKind {
    Increase = 0,
    Decrease = 1,
    Promote = 2,
    Demote = 3,
}

#[derive(Clone, PartialEq, Message)]
pub struct UpdateRequest {
    #[prost(int32, required, tag = "1")]
    pub version: i32,
    #[prost(message, required, tag = "2")]
    pub container: ContainerId,
    #[prost(enumeration = "UpdateKind", required, tag = "3")]
    pub kind: i32,
    #[prost(message, optional, tag = "4")]
    pub capability: Option<Resource>,
    #[prost(int32, optional, tag = "5")]
    pub execution_type: Option<i32>,
}

#[derive(Clone, PartialEq, Message)]
pub struct AllocateResponse {
    #[prost(int32, required, tag = "2")]
    pub response_id: i32,
    #[prost(message, repeated, tag = "3")]
    pub granted: Vec<Container>,
    #[prost(message, repeated, tag = "4")]
    pub ended: Vec<ContainerStatus>,
    #[prost(message, required, tag = "5")]
    pub headroom: Resource,
    #[prost(message, repeated, tag = "6")]
    pub changed_nodes: Vec<NodeReport>,
    #[prost(int32, required, tag = "7")]
    pub cluster_nodes: i32,
    #[prost(message, optional, tag = "8")]
    pub preemption: Option<Preemption>,
    #[prost(message, repeated, tag = "9")]
    pub node_tokens: Vec<NodeToken>,
    #[prost(message, optional, tag = "12")]
    pub master_token: Option<Token>,
    #[prost(message, required, tag = "13")]
    pub priority: Priority,
    #[prost(message, repeated, tag = "15")]
    pub update_errors: Vec<UpdateError>,
    #[prost(message, repeated, tag = "16")]
    pub updated: Vec<Updated>,
}

#[derive(Clone, PartialEq, Message)]
pub struct UpdateError {
    #[prost(string, required, tag = "1")]
    pub reason: String,
    #[prost(message, required, tag = "2")]
    pub request: UpdateRequest,
    #[prost(int32, required, tag = "3")]
    pub current_version: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Updated {
    #[prost(enumeration = "UpdateKind", required, tag = "1")]
    pub kind: i32,
    #[prost(message, required, tag = "2")]
    pub container: Container,
}

#[derive(Clone, PartialEq, Message)]
pub struct Preemption {
    #[prost(message, required, tag = "1")]
    pub strict: StrictContract,
    #[prost(message, required, tag = "2")]
    pub negotiable: Contract,
}

#[derive(Clone, PartialEq, Message)]
pub struct StrictContract {
    #[prost(message, repeated, tag = "1")]
    pub containers: Vec<Victim>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Contract {
    #[prost(message, repeated, tag = "1")]
    pub resources: Vec<Due>,
    #[prost(message, repeated, tag = "2")]
    pub containers: Vec<Victim>,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Victim {
    #[prost(message, required, tag = "1")]
    pub id: ContainerId,
}

/// Room that the master is to give back.
#[derive(Clone, PartialEq, Message)]
pub struct Due {
    #[prost(message, required, tag = "1")]
    pub request: ResourceRequest,
}
