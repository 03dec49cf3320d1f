//! Reports on nodes, labels and resources.

use crate::records::{NodeId, NodeReport, NodeState, ResourceTypeInfo};
use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub struct Metrics {
    #[prost(message, required, tag = "1")]
    pub nodes: NodeCounts,
}

#[derive(Clone, PartialEq, Message)]
pub struct NodeCounts {
    #[prost(int32, required, tag = "1")]
    pub joined: i32,
    #[prost(int32, required, tag = "2")]
    pub decommissioned: i32,
    #[prost(int32, required, tag = "3")]
    pub active: i32,
    #[prost(int32, required, tag = "4")]
    pub lost: i32,
    #[prost(int32, required, tag = "5")]
    pub unhealthy: i32,
    #[prost(int32, required, tag = "6")]
    pub rebooted: i32,
    #[prost(int32, required, tag = "7")]
    pub decommissioning: i32,
    #[prost(int32, required, tag = "8")]
    pub shut_down: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct NodesRequest {
    #[prost(enumeration = "NodeState", repeated, tag = "1", packed = "false")]
    pub states: Vec<i32>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Nodes {
    #[prost(message, repeated, tag = "1")]
    pub reports: Vec<NodeReport>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ResourceTypes {
    #[prost(message, repeated, tag = "1")]
    pub types: Vec<ResourceTypeInfo>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Labels {
    /// For clients that are older than `labels`.
    #[prost(string, repeated, tag = "1")]
    pub names: Vec<String>,
    #[prost(message, repeated, tag = "2")]
    pub labels: Vec<Label>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Label {
    #[prost(string, required, tag = "1")]
    pub name: String,
    #[prost(bool, required, tag = "2")]
    pub is_exclusive: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct LabelsByNode {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<LabelsOfNode>,
}

#[derive(Clone, PartialEq, Message)]
pub struct LabelsOfNode {
    #[prost(message, required, tag = "1")]
    pub node: NodeId,
    #[prost(string, repeated, tag = "2")]
    pub labels: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct LabelsRequest {
    #[prost(string, repeated, tag = "1")]
    pub labels: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct NodesByLabel {
    #[prost(message, repeated, tag = "1")]
    pub labels: Vec<NodesOfLabel>,
}

#[derive(Clone, PartialEq, Message)]
pub struct NodesOfLabel {
    #[prost(string, required, tag = "1")]
    pub label: String,
    #[prost(message, repeated, tag = "2")]
    pub nodes: Vec<NodeId>,
}
