//! Client to manager: submit, watch and kill applications, and look at the cluster.

use crate::access::{Acl, CancelToken, IssueToken, Issued, ListTokens, RenewToken};
use crate::access::{GetGroups, TokenReport, WhoAmI, You};
use crate::admin::Drain;
use crate::agent::Enforcement;
use crate::call::protocol;
use crate::metrics::{GetHistory, GetTotals, Sample, TotalsReport};
use crate::profile::{GetProfile, ShardProfile};
use crate::standby::{ListManagers, ManagerReport};
use crate::token::{DepotToken, MasterToken, NodeToken};
use crate::why::{Explanation, Why};
use crate::{AppId, Cause, ContainerId, ContainerNumber, Launch, NodeId, Outcome, Size, Usage};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::collections::BTreeMap;
use std::net::SocketAddr;

pub use crate::containers::{ContainerReport, Containers, ListContainers, ListNodeContainers};
pub use crate::lists::{ListApps, ListNodes};

protocol! {
    /// A client's call.
    ClientCall {
        Reserve -> Reserved,
        Submit -> Submitted,
        GetCredentials -> Credentials,
        Kill -> AppReport,
        Move -> AppReport,
        SetPriority -> AppReport,
        SetDeadline -> AppReport,
        FailAttempt -> (),
        SignalContainer -> (),
        Why -> Explanation,
        GetApp -> AppReport,
        GetSummary -> AppReport,
        ListApps -> Vec<AppReport>,
        Watch -> AppReport,
        ListContainers -> Containers,
        ListNodeContainers -> Vec<ContainerReport>,
        GetCheckpoint -> ByteBuf,
        GetLogAccess -> NodeToken,
        GetUploadAccess -> DepotToken,
        ListNodes -> Vec<NodeReport>,
        ListQueues -> Vec<QueueReport>,
        ListQueueTerms -> Vec<QueueTerms>,
        GetCluster -> ClusterReport,
        GetTotals -> TotalsReport,
        GetHistory -> Vec<Sample>,
        GetProfile -> Vec<ShardProfile>,
        ListManagers -> Vec<ManagerReport>,
        IssueToken -> Issued,
        RenewToken -> TokenReport,
        CancelToken -> Vec<u64>,
        ListTokens -> Vec<TokenReport>,
        WhoAmI -> You,
        GetGroups -> Vec<String>,
    }
}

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
    /// It starts once these, named as in [`GetApp`], have succeeded, and fails if one does not.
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

/// Gets the credentials of a master that the caller runs, as its [`Submitted`] had them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetCredentials {
    /// As in [`GetApp`].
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

impl Credentials {
    /// The environment variable that holds the file's path.
    pub const VARIABLE: &str = "CREEL_CREDENTIALS";
}

/// Ends an application, and answers once it has ended. One that is already over stays as it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kill {
    /// As in [`GetApp`].
    pub app: String,
    /// Why, for its diagnostics.
    #[serde(default)]
    pub reason: String,
}

impl Kill {
    /// With no reason.
    pub fn new(app: impl Into<String>) -> Self {
        Self { app: app.into(), reason: String::new() }
    }
}

/// Ends an attempt as if its master had failed. One that is already over stays as it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailAttempt {
    /// As in [`GetApp`].
    pub app: String,
    /// From 1.
    pub attempt: u16,
}

/// Has a running container's agent send its program a signal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignalContainer {
    /// The container.
    pub container: ContainerId,
    /// The signal's number.
    pub signal: i32,
}

/// Changes an application's time limit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetDeadline {
    /// As in [`GetApp`].
    pub app: String,
    /// When it is to end, in milliseconds since 1970. Any further wait for its master puts that off.
    pub at_ms: u64,
}

/// Moves an application, with all that it holds and asks for, to another queue.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Move {
    /// As in [`GetApp`].
    pub app: String,
    /// A leaf queue's path or unique name.
    pub queue: String,
}

/// Changes an application's priority.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetPriority {
    /// As in [`GetApp`].
    pub app: String,
    /// As in [`Submit`].
    pub priority: i16,
}

/// Reports on one application.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetApp {
    /// Its id, a unique tail of its id, or `last` for the caller's latest.
    pub app: String,
}

/// Likewise, but with only its last attempt, as in a list, and only its master's node. It suits a
/// caller who polls, since it costs the same however many nodes the application has used.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetSummary {
    /// As in [`GetApp`].
    pub app: String,
}

/// Reports on an application now, and again in a notice when its state, progress or nodes change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Watch {
    /// As in [`GetApp`].
    pub app: String,
}

/// Gets the last checkpoint of an application that has not succeeded; empty if there is none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetCheckpoint {
    /// As in [`GetApp`].
    pub app: String,
}

/// Gets a token with which agents and the depot serve an application's logs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetLogAccess {
    /// The application.
    pub app: AppId,
}

/// Gets a token with which the depot takes the caller's uploads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetUploadAccess {}

/// Reports on every queue, parents first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListQueues {}

/// Says what holds in every queue, parents first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListQueueTerms {}

/// What holds in a queue, for the caller.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueueTerms {
    /// Its path.
    pub path: String,
    /// Whether its lists let the caller submit to it.
    pub may_submit: bool,
    /// Whether they let the caller change any application in it.
    pub may_administer: bool,
    /// The labels that its applications may use; `*` is all.
    pub labels: Vec<String>,
    /// The label of an application that gives none.
    pub default_label: Option<String>,
    /// How many applications beneath it may run.
    pub max_running: Option<u32>,
    /// The fraction of it that masters may book.
    pub masters_share: Option<f64>,
    /// Whether preemption may take from it.
    pub preemptable: bool,
}

/// Reports on the cluster as a whole.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetCluster {}

/// Where an application is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AppState {
    /// Its master has yet to register.
    Accepted,
    /// Its master has registered.
    Running,
    /// Its outcome is decided, and its last containers are being stopped.
    Finishing,
    /// Its master reported success.
    Succeeded,
    /// Its master reported failure, or ran out of attempts.
    Failed,
    /// Someone killed it.
    Killed,
    /// It ran past its time limit.
    TimedOut,
}

impl AppState {
    /// Whether the application is over, with no container left.
    pub fn is_over(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Killed | Self::TimedOut)
    }
}

/// A sum of sizes.
pub type Total = [u64; Size::RESOURCES];

/// An application. For a caller who may not read its logs, its name and tracking URL, its masters'
/// hosts and ports, and all diagnostics are empty.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AppReport {
    /// Its id.
    pub id: AppId,
    /// Its name.
    pub name: String,
    /// Its kind.
    pub kind: String,
    /// As in [`Submit`].
    #[serde(default)]
    pub tags: Vec<String>,
    /// Whether anything is left out for this caller.
    #[serde(default)]
    pub is_censored: bool,
    /// Whether its submitter runs its master.
    #[serde(default)]
    pub is_unmanaged: bool,
    /// Its submitter.
    pub user: String,
    /// Its queue's path.
    pub queue: String,
    /// Its state.
    pub state: AppState,
    /// The state in which it ends, from the moment that is decided.
    #[serde(default)]
    pub outcome: Option<AppState>,
    /// The label of its asks that name none.
    #[serde(default)]
    pub label: Option<String>,
    /// The label of its master's node.
    #[serde(default)]
    pub master_label: Option<String>,
    /// Among its queue's applications, the smaller is served first.
    #[serde(default)]
    pub priority: i16,
    /// What it waits for, as [`Explanation::summary`] puts it; empty if it waits for nothing. Only a
    /// reply is sure to have it, and a change in it alone sends watchers no notice.
    #[serde(default)]
    pub reason: String,
    /// From 0 to 1.
    pub progress: f32,
    /// The code that its master gave on unregistering.
    pub exit_code: Option<i32>,
    /// Why it ended as it did.
    pub diagnostics: String,
    /// In milliseconds since 1970.
    pub submitted_ms: u64,
    /// When its first master started, in milliseconds since 1970.
    #[serde(default)]
    pub started_ms: Option<u64>,
    /// How long it may run from then.
    #[serde(default)]
    pub time_limit_ms: Option<u64>,
    /// In milliseconds since 1970.
    pub finished_ms: Option<u64>,
    /// The machine that it was submitted from, which for the manager's own socket is loopback.
    #[serde(default)]
    pub submitted_from: Option<std::net::IpAddr>,
    /// The master's own page.
    pub tracking_url: Option<String>,
    /// How many containers it holds.
    pub containers: u64,
    /// What they add up to.
    pub used: Total,
    /// How many more it has asked for.
    pub pending: u64,
    /// As in [`Submit`].
    #[serde(default)]
    pub tasks: Option<u64>,
    /// What its containers have really used, its masters' among them.
    #[serde(default)]
    pub usage: Usage,
    /// The size of each container that has started, times the seconds for which it has run.
    #[serde(default)]
    pub booked_seconds: Total,
    /// How many of the containers that its masters started have ended in each way.
    #[serde(default)]
    pub outcomes: BTreeMap<Outcome, u64>,
    /// Its attempts, oldest first. A list has only the last, with no diagnostics.
    pub attempts: Vec<AttemptReport>,
    /// The nodes on which its containers have started, and which so hold its logs.
    pub nodes: Vec<NodeContact>,
}

/// Where an attempt is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AttemptState {
    /// It waits for its master's container.
    Scheduled,
    /// Its master is starting.
    Launched,
    /// Its master has registered.
    Running,
    /// Its master unregistered.
    Finished,
    /// Its master ended or fell silent without unregistering.
    Failed,
    /// Its application was killed, or ran past its time limit.
    Killed,
}

/// One run of an application's master.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttemptReport {
    /// From 1.
    pub attempt: u16,
    /// Its state.
    pub state: AttemptState,
    /// The name of the node that ran its master.
    pub node: Option<String>,
    /// Its master's container, once that has been granted.
    #[serde(default)]
    pub container: Option<ContainerNumber>,
    /// When it began, in milliseconds since 1970.
    #[serde(default)]
    pub started_ms: u64,
    /// When the next began or the application was over, likewise.
    #[serde(default)]
    pub finished_ms: Option<u64>,
    /// The host that its master registered.
    pub host: String,
    /// The port that its master registered.
    pub port: u16,
    /// What ended its master, unless that unregistered or fell silent.
    #[serde(default)]
    pub cause: Option<Cause>,
    /// Why it failed.
    pub diagnostics: String,
}

/// Where a node is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeState {
    /// It takes work.
    Running,
    /// Its agent reports a problem. It takes no new work, and keeps what runs.
    Unhealthy,
    /// An admin has closed it. It takes no new work, and keeps what runs until the deadline.
    Draining,
    /// It is draining, and holds no container. Only a [`NodeReport`] tells the two apart.
    Drained,
    /// It fell silent.
    Lost,
    /// Its agent said goodbye.
    Shutdown,
}

impl NodeState {
    /// Whether the node is in the cluster, with an agent that keeps its containers and logs.
    pub fn is_joined(self) -> bool {
        !matches!(self, Self::Lost | Self::Shutdown)
    }
}

/// How to reach a node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeContact {
    /// Its number.
    pub id: NodeId,
    /// Its name.
    pub name: String,
    /// See [`is_alias`](crate::agent::is_alias).
    #[serde(default)]
    pub is_alias: bool,
    /// Its rack's name.
    pub rack: String,
    /// Its agent's address.
    pub address: SocketAddr,
    /// Its state.
    pub state: NodeState,
    /// Counts its fresh starts. With a new one, all that ran there before is lost. An agent that
    /// restarts and keeps its containers keeps this too.
    pub incarnation: u32,
    /// If it is draining, when what still runs there is stopped, in milliseconds since 1970.
    #[serde(default)]
    pub deadline_ms: Option<u64>,
}

/// A node and its load.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeReport {
    /// Which node.
    pub contact: NodeContact,
    /// What it offers.
    pub capacity: Size,
    /// What is granted on it.
    pub used: Size,
    /// How many containers have started there and not ended.
    #[serde(default)]
    pub containers: u32,
    /// Its label.
    #[serde(default)]
    pub label: Option<String>,
    /// The model of its GPUs.
    #[serde(default)]
    pub gpu_model: Option<String>,
    /// How it holds containers to their sizes.
    #[serde(default)]
    pub enforcement: Enforcement,
    /// What its agent says is wrong with it.
    #[serde(default)]
    pub problem: Option<String>,
    /// The drain that it is under, or would be if it joined.
    #[serde(default)]
    pub drain: Option<Drain>,
}

/// Whether a queue takes applications.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueueState {
    /// It does.
    Running,
    /// It takes no new one, and some of its own are not over.
    Draining,
    /// It takes no new one, and has none.
    Stopped,
}

/// How a queue ranks what is directly beneath it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueueOrder {
    /// The least dominant share first.
    Drf,
    /// The least memory first.
    Fair,
    /// The oldest application first.
    Fifo,
}

/// A queue and its load.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueueReport {
    /// Its path, such as `root.default`.
    pub path: String,
    /// Its state.
    pub state: QueueState,
    /// Its order.
    pub order: QueueOrder,
    /// Its weight among its siblings.
    pub weight: f64,
    /// What it is guaranteed on today's cluster.
    pub guarantee: Total,
    /// Its hard maximum on today's cluster, if it has one.
    pub maximum: Option<Total>,
    /// What it holds.
    pub used: Total,
    /// How many containers its applications wait for.
    pub pending: u64,
    /// How many of its applications are not over.
    pub apps: u64,
    /// How many of those count against its `max_running`.
    pub running: u64,
}

/// The cluster as a whole.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClusterReport {
    /// How many nodes are joined, whether or not they take work.
    pub nodes: u32,
    /// How many shards schedule them.
    pub shards: u16,
    /// What they add up to.
    pub capacity: Total,
    /// The distinct capacities among them.
    pub node_sizes: Vec<Size>,
    /// The labels whose nodes also take work that has none.
    #[serde(default)]
    pub shared_labels: Vec<String>,
}
