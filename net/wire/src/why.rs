//! Why an application waits. The manager writes the words, so every client says the same.

use crate::AppId;
use crate::client::AppState;
use serde::{Deserialize, Serialize};

/// Asks what an application is waiting for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Why {
    /// As in [`GetApp`](crate::client::GetApp).
    pub app: String,
}

/// What an application waits for, at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Explanation {
    /// The application.
    pub app: AppId,
    /// Its state.
    pub state: AppState,
    /// The reason, for programs.
    pub reason: Reason,
    /// A short phrase for a table, such as `behind queue root.batch`. It has no number that moves
    /// while the reason lasts, and is empty for [`Reason::NotWaiting`].
    pub summary: String,
    /// Whole sentences, with the numbers.
    pub details: Vec<String>,
    /// A sentence that names the setting or act that would change it; empty if there is none.
    pub remedy: String,
}

/// What holds an application back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// Nothing: it has all that it asked for, or is over.
    NotWaiting,
    /// Its master has a container, and has yet to register.
    MasterStarting,
    /// An application that it is to follow has yet to succeed.
    After,
    /// No node is running.
    NoNodes,
    /// The nodes that would do are unhealthy or draining.
    NodesClosed,
    /// No running node has its label.
    Label,
    /// No running node has one of its GPU models.
    GpuModel,
    /// No node that it may use is large enough, even when empty, or there are too few for its gang.
    TooLarge,
    /// It has blacklisted every node that would do.
    Blacklisted,
    /// Its queue, or one above, runs as many applications as it may.
    QueueMaxRunning,
    /// Its user runs as many applications as they may, in the queue or the cluster.
    UserMaxRunning,
    /// Masters already hold their share, or another would leave no room for tasks.
    MastersShare,
    /// Its queue, or one above, is at its maximum.
    QueueMaximum,
    /// Its user is at their maximum.
    UserLimit,
    /// The only places that it accepts have no room.
    StrictLocality,
    /// It passes over free room, for a while, in the hope of a place that it prefers.
    LocalityDelay,
    /// No node has room, and another queue, user or application may be ahead of it.
    Full,
    /// The room that it could use is reserved for another application.
    ReservedForOther,
    /// A node is reserved for it, and is emptying.
    Reserving,
    /// Containers are being preempted for it.
    Preempting,
    /// Its gang has room for only some of its members.
    Gang,
    /// Another application's gang is being gathered first.
    BehindGang,
    /// The manager has restarted, and some nodes have yet to report what they run.
    Restart,
    /// A reason from a newer manager.
    #[serde(other)]
    Other,
}
