//! What a master is told.

use crate::AskId;
use creel_wire::allocate::Grant;
use creel_wire::client::{NodeContact, NodeState, Total};
use creel_wire::node::ContainerStatus;
use creel_wire::{ContainerNumber, Error, Exit, NodeId, Size};
use std::time::{Duration, SystemTime};

/// What has happened to a [`Master`](crate::Master)'s application.
///
/// An agent's error has [`Code::Unavailable`](creel_wire::Code::Unavailable) if the agent could not
/// be reached, and the request may then have taken effect or not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A container is granted. Start it or release it before it expires.
    Granted(Grant),
    /// A container has ended, and its room is free. Every grant comes to exactly one of these.
    Completed(ContainerNumber, Exit),
    /// A change or cancel took effect, by this many containers.
    Changed(AskId, i64),
    /// An ask can never be granted as it stands.
    Refused(AskId, Error),
    /// A container will be preempted after this long, unless it ends first or is spared.
    Preempting(ContainerNumber, Duration),
    /// A container will not be preempted after all.
    Spared(ContainerNumber),
    /// A container has this new size, or keeps its old one for this reason.
    Resized(ContainerNumber, Result<Size, Error>),
    /// A node's state or address has changed, or its agent has reconnected. What ran there is lost
    /// only if it is no longer joined, or has a new incarnation.
    Node(NodeContact),
    /// A node takes no new work. What still runs there at this time, if there is one, ends as
    /// [`Cause::Drained`](creel_wire::Cause::Drained). It may be repeated, with another time, and an
    /// [`Event::Node`] in another state withdraws it.
    Draining(NodeId, Option<SystemTime>),
    /// The application could now hold this much more of each resource. Advisory.
    Headroom(Total),
    /// An agent's answer to a start. A container that it refused is still the master's to release.
    Started(ContainerNumber, Result<(), Error>),
    /// An agent's answer to a stop.
    Stopped(ContainerNumber, Result<(), Error>),
    /// An agent's answer to a request for status.
    Status(ContainerNumber, Result<ContainerStatus, Error>),
    /// An agent's answer to a watch: every task that runs there, or whose outcome it remembers.
    Tasks(NodeId, Result<Vec<ContainerStatus>, Error>),
    /// A task on a watched node has ended. Its completion may come before or after this.
    TaskEnded(NodeId, ContainerStatus),
    /// A node's agent cannot be reached. Requests to it fail at once until it can.
    Unreachable(NodeId, Error),
    /// An agent that was unreachable answers again.
    Reachable(NodeId),
    /// The attempt is over, and the master must stop. This is the last event.
    Shutdown(Error),
}

impl Event {
    /// The notice of a node's drain, if it is under one.
    pub(super) fn draining(node: &NodeContact) -> Option<Self> {
        let deadline =
            node.deadline_ms.map(|ms| SystemTime::UNIX_EPOCH + Duration::from_millis(ms));
        (node.state == NodeState::Draining).then_some(Self::Draining(node.id, deadline))
    }
}
