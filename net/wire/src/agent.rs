//! Agent to manager: joining and leaving, and the orders that come back.
//!
//! A joined node's [`crate::report::Report`]s and its orders share one channel.

use crate::allocate::Grant;
use crate::call::protocol;
use crate::client::Credentials;
use crate::token::Key;
use crate::{AppId, Cause, ContainerId, Launch, NodeId, Size, User};
use serde::{Deserialize, Serialize};
use std::net::SocketAddr;

protocol! {
    /// An agent's call.
    AgentCall {
        Join -> Joined,
        Leave -> (),
    }
}

/// Offers a node, or moves its channel here from a lost connection.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Join {
    /// The node's name, unique in the cluster.
    pub name: String,
    /// A random number that names this run of the agent. Another run under a name that is still
    /// connected is refused; under one that is not, it replaces the node.
    pub instance: u64,
    /// Its rack; if absent, the manager's topology decides.
    pub rack: Option<String>,
    /// Where masters reach it.
    pub address: SocketAddr,
    /// What it offers.
    pub capacity: Size,
    /// Its label, if it has one.
    #[serde(default)]
    pub label: Option<String>,
    /// The model of its GPUs, if it has any and names it.
    #[serde(default)]
    pub gpu_model: Option<String>,
    /// The applications that have run here and are not forgotten. A node that was lost has missed
    /// orders, so the manager repeats [`Order::FinishApp`] and [`Order::ForgetApp`] where they apply.
    #[serde(default)]
    pub apps: Vec<AppId>,
}

/// A node's place in the cluster.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Joined {
    /// Its number.
    pub node: NodeId,
    /// Its rack.
    pub rack: String,
    /// Whether the manager still knows this run of the agent. If so, both sides send again what the
    /// other has not acknowledged. If not, the channel starts afresh, and whatever runs is disowned.
    pub resumed: bool,
    /// Checks node and container tokens.
    pub key: Key,
    /// The longest that the agent should go without a report.
    pub heartbeat_ms: u32,
    /// How long a silent node takes to be counted lost.
    pub expiry_ms: u32,
}

/// Takes a node out at once, rather than after its silence.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Leave {
    /// The node.
    pub node: NodeId,
}

/// What the manager tells an agent to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// Start a master. A failure is reported as the container's end.
    StartMaster(Box<StartMaster>),
    /// Stop a container, and report its end with this cause.
    Kill(ContainerId, Cause),
    /// The application is over: stop its containers, start no more, and keep only its logs.
    FinishApp(AppId),
    /// The manager has forgotten the application: delete its logs.
    ForgetApp(AppId),
    /// The node has a new capacity.
    Resize(Size),
    /// A started container has a new size, with the same GPUs. One that has ended is ignored.
    ResizeContainer(ContainerId, Size),
    /// Unnumbered: the node is not joined on this connection, so its report was ignored.
    Resync,
}

/// A master to start.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StartMaster {
    /// Its application.
    pub app: AppId,
    /// The submitter.
    pub user: User,
    /// Its container.
    pub grant: Grant,
    /// What to run.
    pub launch: Launch,
    /// What it needs to register.
    pub credentials: Credentials,
}
