//! Submitting an application, and what its master needs to reach the manager.

use crate::access::Acl;
use crate::token::MasterToken;
use crate::{AppId, Launch, Size};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::net::SocketAddr;

/// Gets an id for a later [`Submit`] of the caller's. No other is ever given it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reserve {}

/// A reserved id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reserved {
    /// The id.
    pub app: AppId,
    /// The most of each resource that any node has.
    pub maximum: Size,
}

/// Starts an application.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Submit {
    /// An id from [`Reserve`], or none for a new one. A repeat of it names the same application.
    pub app: Option<AppId>,
    /// A random number, or 0 for none. The same user's repeat of it names the same application.
    pub nonce: u64,
    /// A name for people.
    pub name: String,
    /// The kind of application, such as `shell`.
    pub kind: String,
    /// Words by which to find it, which every user can see.
    pub tags: Vec<String>,
    /// A leaf queue's path or unique name; the default queue if absent.
    pub queue: Option<String>,
    /// Among its queue's applications, the smaller is served first. The queue's default if absent.
    pub priority: Option<i16>,
    /// How long it may run, from its master's start. The queue's default if absent.
    pub time_limit_ms: Option<u64>,
    /// The label of the nodes for its master, and for asks that name none. The queue's default if
    /// absent.
    pub label: Option<String>,
    /// How to start the master. Without it the submitter runs the master, which gets one attempt.
    pub master: Option<MasterSpec>,
    /// Sizes that the master will ask for, so that one that can never be granted fails the submit.
    pub will_ask: Vec<Size>,
    /// The GPU models that those asks will accept; any if empty.
    pub gpu_models: Vec<String>,
    /// How many containers each of those asks will need at once, as a gang; 0 if they are not gangs.
    pub gang: u32,
    /// How many tasks it has, numbered from 0, if it knows.
    pub tasks: Option<u64>,
    /// Whether its master only polls, as Hadoop's do. It then has the manager's `polling_expiry`, and
    /// after a restart it need not say what it holds.
    pub polls: bool,
    /// Handed to the master when it registers, and shown in no report.
    pub payload: ByteBuf,
    /// The checkpoint that its first master starts from, such as an earlier application's.
    pub checkpoint: ByteBuf,
    /// It starts once these, named as in [`GetApp`](super::GetApp), have succeeded, and fails if one does not.
    pub after: Vec<String>,
    /// Who may see and change the application, beside its submitter and admins.
    pub acls: Acls,
}

/// An application's master.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MasterSpec {
    /// What to run.
    pub launch: Launch,
    /// Its container's size.
    pub size: Size,
    /// How many failures of the master end the application; the manager's default if absent.
    pub max_attempts: Option<u16>,
    /// Leave a failed attempt's containers to the next one, rather than killing them.
    pub keep_containers: bool,
    /// How long a failure counts towards `max_attempts`; for ever if absent.
    pub failure_window_ms: Option<u64>,
    /// The label of its node, in place of the application's. An empty one is no label.
    pub label: Option<String>,
}

impl MasterSpec {
    /// The most failures that it may be allowed, and the most attempts for any reason.
    pub const MAX_ATTEMPTS: u16 = 1000;
}

/// Who has rights over an application, beside its submitter and admins.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Acls {
    /// May read its logs, and the whole of its report.
    pub view: Acl,
    /// May also kill it, move it and change its priority.
    pub modify: Acl,
}

/// An accepted submission.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submitted {
    /// The new application.
    pub app: AppId,
    /// For a submitter that runs the master itself.
    pub credentials: Option<Credentials>,
}

/// Gets a token with which the depot takes the caller's uploads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetUploadAccess {}

/// Gets the credentials of a master that the caller runs, as its [`Submitted`] had them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetCredentials {
    /// As in [`GetApp`](super::GetApp).
    pub app: String,
}

/// All that a master needs to reach the manager. A launched master finds them, as CBOR, in the
/// file that [`Credentials::VARIABLE`] names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Credentials {
    /// Where the manager may be.
    pub managers: Managers,
    /// The attempt's token.
    pub token: MasterToken,
    /// The shard that schedules the application. Sessions that share a connection cross no thread
    /// if they share a shard.
    pub shard: u16,
}

impl Credentials {
    /// The environment variable that holds the file's path.
    pub const VARIABLE: &str = "CREEL_CREDENTIALS";
}

/// Where a master looks for the manager, at first and after losing it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Managers {
    /// To be tried in turn.
    pub addresses: Vec<SocketAddr>,
    /// As in [`crate::hello::Welcome::managers`]: to be tried after them.
    pub names: Vec<String>,
    /// A file whose lines, if it can be read, replace them: a manager may restart on another port.
    pub file: Option<crate::OsText>,
    /// How to know it, and its agents.
    pub trust: crate::tls::Trust,
}

impl From<SocketAddr> for Managers {
    fn from(address: SocketAddr) -> Self {
        Self { addresses: vec![address], ..Self::default() }
    }
}
