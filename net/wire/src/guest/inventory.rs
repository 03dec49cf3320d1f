//! What an agent tells its guests of its node. None of it is private to a job's owner.

use crate::agent::Enforcement;
use crate::{AppId, Cause, ContainerId, Outcome, Size};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Asks an agent what it is and holds. It answers with or without a manager.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetNode {}

/// A node, as its agent sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inventory {
    /// Its name.
    pub name: String,
    /// Whether it is in touch with a manager.
    pub is_joined: bool,
    /// The manager that it last heard from, as `HOST:PORT`.
    pub manager: Option<String>,
    /// What is wrong with it.
    pub problem: Option<String>,
    /// How it holds containers to their sizes.
    pub enforcement: Enforcement,
    /// The names of the resources that follow memory and CPU.
    pub resources: Vec<String>,
    /// What it offers.
    pub capacity: Size,
    /// What running containers hold.
    pub used: Size,
    /// The names of its auxiliary services.
    pub services: Vec<String>,
    /// The applications that have had a container here and are not over, in order.
    pub apps: Vec<AppId>,
    /// The containers that have not ended, in order.
    pub containers: Vec<Resident>,
    /// What it has counted since it started.
    pub tally: Tally,
}

/// An agent's counters.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    /// How many containers have ended in each way.
    pub outcomes: BTreeMap<Outcome, u64>,
    /// The CPU time that containers have used.
    pub cpu_micros: u64,
}

/// A container on a node.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resident {
    /// Its id.
    pub id: ContainerId,
    /// Its size.
    pub size: Size,
    /// Whether it is an attempt's master.
    pub is_master: bool,
    /// Its task's index.
    pub task: Option<u64>,
    /// Whether it is still waiting for room.
    pub is_waiting: bool,
    /// Why it is being stopped, if it is.
    pub stopping: Option<Cause>,
}
