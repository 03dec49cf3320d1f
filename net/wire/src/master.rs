//! Master to manager: the calls around the allocation path of [`crate::allocate`].
//!
//! Every call but [`Register`] names a session that was registered on the same connection.

use crate::call::protocol;
use crate::client::{Acls, NodeContact};
use crate::token::{MasterToken, NodeToken};
use crate::{ContainerNumber, Error, NodeId, RackId, Size};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

protocol! {
    /// A master's call.
    MasterCall {
        Register -> Registered,
        Reclaim -> (),
        Resolve -> Resolved,
        Find -> Found,
        Locate -> Vec<NodeContact>,
        Blacklist -> (),
        Resize -> (),
        Checkpoint -> (),
        Collected -> (),
        Track -> (),
        Unregister -> (),
    }
}

impl MasterCall {
    /// The number of the application that it is about.
    pub fn session(&self) -> u32 {
        match self {
            Self::Register(call) => call.token.app.number,
            Self::Reclaim(call) => call.session,
            Self::Resolve(call) => call.session,
            Self::Find(call) => call.session,
            Self::Locate(call) => call.session,
            Self::Blacklist(call) => call.session,
            Self::Resize(call) => call.session,
            Self::Checkpoint(call) => call.session,
            Self::Collected(call) => call.session,
            Self::Track(call) => call.session,
            Self::Unregister(call) => call.session,
        }
    }
}

/// Opens an attempt's session on this connection, or moves it here from a lost one. After the
/// reply, both sides send again what the other has not acknowledged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Register {
    /// The attempt's token.
    pub token: MasterToken,
    /// Where the master serves its own clients, if it does.
    #[serde(default)]
    pub host: String,
    /// The port there.
    #[serde(default)]
    pub port: u16,
    /// The master's own page.
    #[serde(default)]
    pub tracking_url: Option<String>,
    /// Whether this master has had a [`Registered`] before, and so needs no payload or checkpoint.
    #[serde(default)]
    pub again: bool,
}

/// What a master starts from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Registered {
    /// The application's queue.
    pub queue: String,
    /// The most of each resource that one container can have.
    pub maximum: Size,
    /// As submitted.
    pub acls: Acls,
    /// As submitted.
    pub payload: ByteBuf,
    /// The last checkpoint of an earlier attempt; empty if there is none.
    pub checkpoint: ByteBuf,
    /// Containers that earlier attempts left, whether or not they were started. For a master that
    /// [polls](crate::client::Submit::polls), those that run, with its own from before a restart.
    pub survivors: Vec<Survivor>,
    /// The running nodes that hold a survivor or may know the outcome of an earlier task. For a
    /// master that registers `again`, the application's nodes that have left or closed, and for one
    /// that polls, all of them.
    pub nodes: Vec<NodeContact>,
    /// Replaces the token that it registered with.
    pub master_token: MasterToken,
    /// Names this master to agents.
    pub node_token: NodeToken,
    /// The longest that the master should go without sending a frame.
    pub heartbeat_ms: u32,
    /// How often the manager has restarted. When it changes, the channel starts afresh: [`Reclaim`].
    pub epoch: u64,
    /// For a master that polls.
    pub briefing: Briefing,
}

/// What only a master that [polls](crate::client::Submit::polls) is told when it registers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Briefing {
    /// As in [`MasterNotice::Priority`].
    pub priority: i16,
    /// As in [`MasterNotice::Census`].
    pub nodes: u32,
    /// With more than one, a grant that can be made at once may still follow the first update.
    pub shards: u16,
    /// The size of each survivor, which is nothing while its node is absent.
    pub sizes: Vec<Size>,
}

/// Tells a restarted manager which containers the master holds: those with no completion yet.
///
/// Each gets one completion, and any other of the application's is stopped. After the `last` of these
/// calls, the master sends its outstanding asks, changes and releases again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reclaim {
    /// The application's number.
    pub session: u32,
    /// Some of the containers.
    pub containers: Vec<Survivor>,
    /// Where the master has started containers. The old manager may not have stored that they have its logs.
    #[serde(default)]
    pub nodes: Vec<NodeId>,
    /// Whether no more follow.
    pub last: bool,
}

/// A container from an earlier attempt, or from an earlier manager.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Survivor {
    /// Its number.
    pub container: ContainerNumber,
    /// Its node.
    pub node: NodeId,
}

/// Turns names into the numbers that asks carry. A place need not have joined yet.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Resolve {
    /// The application's number.
    pub session: u32,
    /// Names of nodes.
    pub nodes: Vec<String>,
    /// Names of racks.
    pub racks: Vec<String>,
    /// Labels of nodes.
    pub labels: Vec<String>,
    /// Names of GPU models.
    pub gpu_models: Vec<String>,
}

/// The numbers, in the order of the names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Resolved {
    /// Of the nodes.
    pub nodes: Vec<NodeId>,
    /// Of the racks.
    pub racks: Vec<RackId>,
    /// Of the labels, each from 1 and below [`Ask::NO_LABEL`](crate::allocate::Ask::NO_LABEL).
    pub labels: Vec<u16>,
    /// Of the GPU models, each under 32.
    pub gpu_models: Vec<u8>,
}

/// Looks among the joined nodes for what some names mean now. Unlike [`Resolve`], it stores none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Find {
    /// The application's number.
    pub session: u32,
    /// Names or IP addresses of machines, or names of nodes. `:PORT` picks one agent.
    pub hosts: Vec<String>,
    /// Names of racks, with or without a first `/`.
    pub racks: Vec<String>,
}

/// What was found, in the order of the names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Found {
    /// The nodes on each host.
    pub hosts: Vec<Vec<NodeId>>,
    /// Each rack, if it has a node.
    pub racks: Vec<Option<RackId>>,
}

/// Says how to reach the nodes that grants name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Locate {
    /// The application's number.
    pub session: u32,
    /// The nodes.
    pub nodes: Vec<NodeId>,
}

/// Replaces the places where the attempt takes no new container.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blacklist {
    /// The application's number.
    pub session: u32,
    /// The nodes.
    pub nodes: Vec<NodeId>,
    /// The racks.
    pub racks: Vec<RackId>,
}

/// Grows or shrinks a container that its master has started. Its GPUs cannot change.
///
/// The reply says only that the request is taken, and [`MasterNotice::Resized`] gives its outcome.
/// A shrink is done at once, and growth waits its turn for room on the container's node. A later
/// request for the same container replaces one that waits, and the container's end drops it; the
/// one that is replaced or dropped gets no notice.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resize {
    /// The application's number.
    pub session: u32,
    /// The container.
    pub container: ContainerNumber,
    /// Its whole new size, and not the difference.
    pub size: Size,
}

/// Replaces what the application's next attempt will be told.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The application's number.
    pub session: u32,
    /// Bytes that only the master reads.
    pub state: ByteBuf,
}

/// Says that a master that [polls](crate::client::Submit::polls) has learned of these containers'
/// ends, so that a restarted manager need not tell it again. Those that it released need no mention.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Collected {
    /// The application's number.
    pub session: u32,
    /// The containers.
    pub containers: Vec<ContainerNumber>,
}

/// Replaces the master's own page.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Track {
    /// The application's number.
    pub session: u32,
    /// As in [`Register`].
    pub tracking_url: Option<String>,
}

/// Ends the application, with no further attempt. Leftover containers are killed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unregister {
    /// The application's number.
    pub session: u32,
    /// 0 for success. `creel wait` exits with it.
    pub exit_code: i32,
    /// Why, for people.
    #[serde(default)]
    pub diagnostics: String,
}

/// The rarer things that the manager tells a master, in order with its updates.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MasterNotice {
    /// One ask was refused. The rest of its frame went ahead.
    Refused {
        /// The ask's id.
        ask: u64,
        /// Why.
        error: Error,
    },
    /// These containers will be stopped, as [`crate::Cause::Preempted`], unless they end first or
    /// are spared.
    Preempting {
        /// The containers.
        containers: Vec<ContainerNumber>,
        /// How long they have.
        notice_ms: u32,
    },
    /// The room of these containers is no longer wanted, so their notice is withdrawn.
    Spared {
        /// The containers.
        containers: Vec<ContainerNumber>,
    },
    /// The outcome of a [`Resize`].
    Resized {
        /// The container.
        container: ContainerNumber,
        /// Its new size, or why it keeps the old one.
        size: Result<Size, Error>,
    },
    /// Nodes have left, or come back. A bundled master also gets its own when it registers.
    Nodes(Vec<NodeContact>),
    /// For a master that polls: the application's priority has changed.
    Priority(i16),
    /// For a master that polls: nodes have joined or changed, and this many take work.
    Census(u32),
    /// Replaces the master token, for later hellos and registrations.
    MasterToken(MasterToken),
    /// Replaces the node token, before that expires or its key does.
    NodeToken(NodeToken),
    /// Unnumbered: the session is not registered on this connection, so its frame was ignored.
    Resync,
    /// Unnumbered: the attempt is over, for the given reason, and the master must stop.
    Shutdown(String),
}
