//! The calls that list containers: those that have started, and of those that have ended, the latest.

use crate::client::NodeContact;
use crate::{ContainerId, ContainerNumber, Exit, NodeId, Size};
use serde::{Deserialize, Serialize};

/// Reports on an application's containers, in order of number.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ListContainers {
    /// As in [`GetApp`](crate::client::GetApp).
    pub app: String,
    /// Only those with this number or higher.
    pub from: Option<ContainerNumber>,
    /// The most to give.
    pub limit: Option<u32>,
    /// Only those that have not ended.
    pub running: bool,
    /// The highest numbers first, from `from` downward.
    pub newest_first: bool,
}

/// One page of an application's containers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Containers {
    /// Some of them.
    pub page: Vec<ContainerReport>,
    /// Where the next page begins, if there is one.
    pub next: Option<ContainerNumber>,
    /// How many more have ended, which the manager does not remember.
    pub forgotten: u64,
}

/// Reports on the containers that run on a node, up to one page of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListNodeContainers {
    /// The node.
    pub node: NodeId,
}

/// A container. Times are in milliseconds since 1970.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ContainerReport {
    /// Its id.
    pub id: ContainerId,
    /// Its node.
    pub node: NodeContact,
    /// Its latest size.
    pub size: Size,
    /// Whether it is a master's own.
    pub is_master: bool,
    /// When it started, unless that was under an earlier manager.
    pub started_ms: Option<u64>,
    /// When it ended.
    pub finished_ms: Option<u64>,
    /// How it ended. The note is empty for a caller who may not read its logs.
    pub exit: Option<Exit>,
}
