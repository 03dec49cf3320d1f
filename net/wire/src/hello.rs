//! The first call on every connection, which says who is calling.

use crate::call::Call;
use crate::depot::Pass;
use crate::frame::Kind;
use crate::login::Bearer;
use crate::tls::Trust;
use crate::token::{MasterToken, NodeToken};
use serde::{Deserialize, Serialize};

/// Who is calling. A refused hello is answered with a fatal frame.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hello {
    /// A client or admin, to the manager's Unix socket, where the kernel names the caller, or through a
    /// guest's door.
    Client,
    /// An agent, to the manager's Unix socket, as the manager's own user or root.
    Agent,
    /// A client or admin anywhere, with a login or a delegation token.
    RemoteClient(Bearer),
    /// A client with a token or without, acting for the user with this name. Each call checks that it may.
    Proxy(String, Option<Bearer>),
    /// A client with a Kerberos ticket; see [`crate::login::kerberos`].
    Kerberos,
    /// An agent anywhere, with a join token or its node's own.
    RemoteAgent(Bearer),
    /// A master, to the manager. The thread that schedules this application takes the connection.
    Master(MasterToken),
    /// A master, or a reader of an application's logs, to an agent.
    Node(NodeToken),
    /// Anyone with a pass, to the manager. Its depot takes the connection.
    Depot(Pass),
    /// Anyone, to the manager. Its welcome has only the cluster and the epoch, and ends the call.
    Probe,
    /// A [guest](crate::guest) on its own behalf, through its host's door.
    Guest,
    /// An agent's web server, to the manager, for a visitor who has shown no token. It can only look.
    Relayed(Box<Relay>),
}

/// What an agent has learned of a visitor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Relay {
    /// The node's token, unless the agent calls on the manager's socket.
    pub agent: Option<Bearer>,
    /// The visitor's address.
    pub from: std::net::SocketAddr,
    /// Who the visitor is.
    pub claim: Claim,
}

/// A [`Shown`](crate::guest::Shown) that means the same on another machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Claim {
    /// The node's kernel has named the account with this name.
    Account(String),
    /// It has shown a Kerberos ticket of this principal's.
    Principal(String),
    /// It claims this name.
    Name(String),
}

impl Call for Hello {
    const KIND: Kind = Kind::Hello;
    type Envelope = Self;
    type Reply = Welcome;
}

/// The answer to a hello.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Welcome {
    /// When the cluster started, in milliseconds since 1970: the first part of every id.
    pub cluster: u64,
    /// The names of the resources that follow memory and CPU in a [`crate::Size`].
    pub resources: Vec<String>,
    /// How to know the cluster's servers.
    pub trust: Trust,
    /// From a manager, the address at which other machines reach it.
    pub address: Option<std::net::SocketAddr>,
    /// For an agent alone: what it is to show, unless it must have its own.
    pub certificate: Option<crate::tls::Certificate>,
    /// From a manager, how many the cluster has had before it.
    pub epoch: u64,
    /// If the cluster has standbys: every manager as `HOST:PORT`, the active one first.
    pub managers: Vec<String>,
    /// How long the active one may be silent before another takes over.
    pub takeover_ms: u32,
    /// From a manager, the least that Hadoop's callers may choose, there and on its nodes.
    pub protection: crate::guest::Protection,
    /// From a standby's Unix socket, in place of all else. It ends the call.
    pub referral: Option<crate::standby::Referral>,
}
