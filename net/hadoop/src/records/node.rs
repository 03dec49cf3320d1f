//! Nodes.

use super::Resource;
use creel_wire::client::{self, NodeContact};
use prost::Message;
use std::net::Ipv4Addr;

/// A node's name in Hadoop, and the address of both its RPC and its pages.
#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub struct NodeId {
    #[prost(string, required, tag = "1")]
    pub host: String,
    #[prost(int32, required, tag = "2")]
    pub port: i32,
}

/// What Hadoop's programs call a node's machine. They dial it, and match it with where data is.
/// Several nodes may have the same.
pub fn host(node: &NodeContact) -> String {
    host_of(&node.name, node.is_alias, node.address.ip())
}

/// The same, of the node with this name and address.
pub fn host_of(name: &str, is_alias: bool, ip: std::net::IpAddr) -> String {
    match ip {
        ip if ip == Ipv4Addr::LOCALHOST => "localhost".into(),
        ip if ip.is_loopback() || is_alias => ip.to_string(),
        _ => name.into(),
    }
}

/// What they call its rack.
pub fn rack(node: &NodeContact) -> String {
    format!("/{}", node.rack.trim_start_matches('/'))
}

impl From<&NodeContact> for NodeId {
    fn from(node: &NodeContact) -> Self {
        Self { host: host(node), port: node.address.port().into() }
    }
}

impl std::fmt::Display for NodeId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum NodeState {
    New = 1,
    Running = 2,
    Unhealthy = 3,
    Decommissioned = 4,
    Lost = 5,
    Rebooted = 6,
    Decommissioning = 7,
    Shutdown = 8,
}

impl From<client::NodeState> for NodeState {
    fn from(state: client::NodeState) -> Self {
        match state {
            client::NodeState::Running => Self::Running,
            client::NodeState::Unhealthy => Self::Unhealthy,
            client::NodeState::Draining => Self::Decommissioning,
            client::NodeState::Drained => Self::Decommissioned,
            client::NodeState::Lost => Self::Lost,
            client::NodeState::Shutdown => Self::Shutdown,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum NodeUpdate {
    Usable = 0,
    Unusable = 1,
    Decommissioning = 2,
}

#[derive(Clone, PartialEq, Message)]
pub struct NodeReport {
    #[prost(message, required, tag = "1")]
    pub id: NodeId,
    #[prost(string, required, tag = "2")]
    pub http_address: String,
    #[prost(string, required, tag = "3")]
    pub rack: String,
    #[prost(message, required, tag = "4")]
    pub used: Resource,
    #[prost(message, required, tag = "5")]
    pub capability: Resource,
    #[prost(int32, required, tag = "6")]
    pub containers: i32,
    #[prost(enumeration = "NodeState", required, tag = "7")]
    pub state: i32,
    #[prost(string, required, tag = "8")]
    pub health_report: String,
    #[prost(int64, required, tag = "9")]
    pub last_health_report_ms: i64,
    #[prost(string, repeated, tag = "10")]
    pub labels: Vec<String>,
    /// In seconds.
    #[prost(uint32, optional, tag = "13")]
    pub decommissioning_timeout: Option<u32>,
    /// Only for a master.
    #[prost(enumeration = "NodeUpdate", optional, tag = "14")]
    pub update: Option<i32>,
}

impl NodeReport {
    /// With no sizes, load or labels.
    pub fn of_contact(node: &NodeContact, now_ms: u64) -> Self {
        let id = NodeId::from(node);
        let seconds_left = |at: u64| (at.saturating_sub(now_ms) / 1000).min(i32::MAX as u64) as u32;
        Self {
            http_address: id.to_string(),
            id,
            rack: rack(node),
            state: NodeState::from(node.state).into(),
            last_health_report_ms: now_ms as i64,
            decommissioning_timeout: node.deadline_ms.map(seconds_left),
            ..Self::default()
        }
    }

    pub fn of(node: &client::NodeReport, names: &[String], now_ms: u64) -> Self {
        Self {
            used: Resource::of(node.used, names),
            capability: Resource::room(node.capacity, names),
            containers: node.containers as i32,
            health_report: node.problem.clone().unwrap_or_default(),
            labels: node.label.iter().cloned().collect(),
            ..Self::of_contact(&node.contact, now_ms)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::host_of;

    #[test]
    fn a_node_goes_by_a_name_that_can_be_dialled() {
        let host = |is_alias, ip: [u8; 4]| host_of("w7", is_alias, ip.into());
        assert_eq!([host(false, [10, 0, 0, 7]), host(true, [10, 0, 0, 7])], ["w7", "10.0.0.7"]);
        assert_eq!(host(false, [127, 0, 0, 1]), "localhost");
    }
}
