//! What the manager says of an application and its attempts.

use super::{NodeContact, Total};
use crate::{AppId, Cause, ContainerNumber, Outcome, Usage};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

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
    /// As in [`Submit`](super::Submit).
    pub tags: Vec<String>,
    /// Whether anything is left out for this caller.
    pub is_censored: bool,
    /// Whether its submitter runs its master.
    pub is_unmanaged: bool,
    /// Its submitter.
    pub user: String,
    /// Its queue's path.
    pub queue: String,
    /// Its state.
    pub state: AppState,
    /// The state in which it ends, from the moment that is decided.
    pub outcome: Option<AppState>,
    /// The label of its asks that name none.
    pub label: Option<String>,
    /// The label of its master's node.
    pub master_label: Option<String>,
    /// Among its queue's applications, the smaller is served first.
    pub priority: i16,
    /// What it waits for, as [`Why`](crate::why::Why) sums it up; empty if it waits for nothing. Only a
    /// reply is sure to have it, and a change in it alone sends watchers no notice.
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
    pub started_ms: Option<u64>,
    /// How long it may run from then.
    pub time_limit_ms: Option<u64>,
    /// In milliseconds since 1970.
    pub finished_ms: Option<u64>,
    /// The machine that it was submitted from, which for the manager's own socket is loopback.
    pub submitted_from: Option<std::net::IpAddr>,
    /// The master's own page.
    pub tracking_url: Option<String>,
    /// How many containers it holds.
    pub containers: u64,
    /// What they add up to.
    pub used: Total,
    /// How many more it has asked for.
    pub pending: u64,
    /// As in [`Submit`](super::Submit).
    pub tasks: Option<u64>,
    /// What its containers have really used, its masters' among them.
    pub usage: Usage,
    /// The size of each container that has started, times the seconds for which it has run.
    pub booked_seconds: Total,
    /// How many of the containers that its masters started have ended in each way.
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
    pub container: Option<ContainerNumber>,
    /// When it began, in milliseconds since 1970.
    pub started_ms: u64,
    /// When the next began or the application was over, likewise.
    pub finished_ms: Option<u64>,
    /// The host that its master registered.
    pub host: String,
    /// The port that its master registered.
    pub port: u16,
    /// What ended its master, unless that unregistered or fell silent.
    pub cause: Option<Cause>,
    /// Why it failed.
    pub diagnostics: String,
}
