//! Agent to manager: joining and leaving, and the orders that come back.
//!
//! A joined node's [`crate::report::Report`]s and its orders share one channel.

use crate::access::Enroll;
use crate::allocate::Grant;
use crate::call::protocol;
use crate::channel::Position;
use crate::client::Credentials;
use crate::login::Login;
use crate::token::Keyring;
use crate::{AppId, Cause, ContainerId, Exit, Launch, NodeId, Size, User};
use serde::{Deserialize, Serialize};
use std::net::SocketAddr;

protocol! {
    /// An agent's call.
    AgentCall {
        Enroll -> Login,
        Join -> Joined,
        SetHealth -> (),
HoldKeys -> (),
        Leave -> (),
    }
}

/// The label of `creel bench`'s pretend nodes, which no queue may use. Only those who could be agents
/// can submit with it. Such nodes and applications are in no report once they are gone.
pub const BENCH_LABEL: &str = "creel-bench";

/// Offers a node, or moves its channel here from a lost connection.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Join {
    /// The node's name, unique in the cluster.
    pub name: String,
    /// See [`is_alias`].
    #[serde(default)]
    pub is_alias: bool,
    /// A random number that the node keeps when its agent restarts. Another under a name that is
    /// still connected is refused; under one that is not, it replaces the node.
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
    /// The containers that have not ended, and those whose ends the manager may not have passed on.
    #[serde(default)]
    pub containers: Vec<Held>,
    /// How it holds containers to their sizes.
    #[serde(default)]
    pub enforcement: Enforcement,
    /// As in [`SetHealth`].
    #[serde(default)]
    pub problem: Option<String>,
}

impl Join {
    /// A healthy node with no label and no past.
    pub fn new(name: String, instance: u64, address: SocketAddr, capacity: Size) -> Self {
        let (rack, label, gpu_model, apps, containers, enforcement, problem) = Default::default();
        Self {
            name,
            is_alias: true,
            instance,
            rack,
            address,
            capacity,
            label,
            gpu_model,
            apps,
            containers,
            enforcement,
            problem,
        }
    }
}

/// Whether the name of a node on this machine is not the machine's own, short or whole, and so
/// means nothing to a name server.
pub fn is_alias(node: &str) -> bool {
    !is_same_host(node, &crate::machine::host_name())
}

fn is_same_host(one: &str, other: &str) -> bool {
    one.split('.').zip(other.split('.')).all(|(one, other)| one.eq_ignore_ascii_case(other))
}

/// A container that a joining node has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Held {
    /// Which.
    pub container: ContainerId,
    /// Its size now.
    pub size: Size,
    /// Its GPUs, as in [`Grant::devices`].
    pub devices: u32,
    /// How it ended, if it has.
    pub exit: Option<Exit>,
}

/// How a node holds containers to their sizes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Enforcement {
    /// A cgroup for each, in the unified hierarchy.
    CgroupV2,
    /// A cgroup for each, in a hierarchy for each controller.
    CgroupV1,
    /// It watches their resident memory.
    #[default]
    Monitor,
}

/// Says that a node has become sick or well. A sick one gets no new work, and keeps what runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetHealth {
    /// The node.
    pub node: NodeId,
    /// What is wrong with it, if anything is.
    pub problem: Option<String>,
}

/// A node's place in the cluster.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Joined {
    /// Its number.
    pub node: NodeId,
    /// Its rack.
    pub rack: String,
    /// Whether the manager knows the node's containers. If not, whatever runs is disowned.
    pub resumed: bool,
    /// Where the manager's end of the channel stands. It sends again the orders after that, and
    /// the agent reports again what may not have arrived.
    pub position: Position,
    /// Checks tokens.
    pub keys: NodeKeys,
    /// Where any process of the node reaches the manager's depot.
    pub depot: SocketAddr,
    /// How to know it.
    pub trust: crate::tls::Trust,
    /// The path or URL where logs go, if not to the depot.
    pub log_store: Option<String>,

    /// The longest that the agent should go without a report.
    pub heartbeat_ms: u32,
    /// How long a silent node takes to be counted lost.
    pub expiry_ms: u32,
}

/// The keys that a node holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeKeys {
    /// Rises with each change, while one manager runs.
    pub serial: u64,
    /// They check node tokens, and the newest makes the depot's.
    pub node: Keyring,
    /// They check container tokens, and are this node's alone. They are new when it joins and is
    /// not resumed, and at each start of a manager.
    pub grant: Keyring,
    /// Counts the times that keys which may have been stolen were dropped.
    pub purges: u64,
}

/// Answers [`Order::Keys`]. The manager signs with new keys once every node has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HoldKeys {
    /// The node.
    pub node: NodeId,
    /// That of the keys which it now holds.
    pub serial: u64,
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
    /// The application is ending, and this container's start has not been heard of. Start no more of
    /// its containers, and do as for `Kill`. One that never started is reported as ended all the same.
    Revoke(ContainerId, Cause),
    /// The application is over: stop its containers, start no more, and keep only its logs.
    FinishApp(AppId),
    /// The manager has forgotten the application: delete its logs.
    ForgetApp(AppId),
    /// The node has a new capacity.
    Resize(Size),
    /// A started container has a new size, with the same GPUs. One that has ended is ignored.
    ResizeContainer(ContainerId, Size),
    /// Send the signal with this number to a container's main process group, if it runs.
    SignalContainer(ContainerId, i32),
    /// These replace its keys, unless it holds later ones.
    Keys(Box<NodeKeys>),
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

#[cfg(test)]
mod tests {
    use super::is_same_host;

    #[test]
    fn a_hosts_name_may_be_short_or_whole() {
        let names = ["w7", "W7.example.org", "w7-1", "w7.example.org-1", "gpu"];
        let same = names.map(|name| is_same_host(name, "w7.example.org"));
        assert_eq!(same, [true, true, false, false, false]);
    }
}
