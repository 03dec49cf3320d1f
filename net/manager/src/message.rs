//! What the central state machine and the desks tell each other. Applications go by number.

use crate::bounds::{Bounds, Limits};
use creel_engine::{QueueId, Totals, Why};
use creel_wire::allocate::Grant;
use creel_wire::client::NodeContact;
use creel_wire::hub::ConnId;
use creel_wire::master::{MasterCall, MasterNotice, Registered, Survivor};
use creel_wire::token::{Grantee, Key, Keyring};
use creel_wire::{Cause, ContainerNumber, Exit, NodeId, Outcome, Size};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;

/// The desk that keeps an application's books.
pub(crate) fn home(app: u32, shards: usize) -> usize {
    app as usize % shards
}

/// A master's connection, on whichever thread has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Link {
    pub shard: usize,
    pub conn: ConnId,
}

/// Where the answer to a master's call goes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Caller {
    pub link: Link,
    pub call: u64,
    /// What the call counts against its connection's credit until it is answered.
    pub cost: usize,
}

/// From the centre to an application's desk.
#[derive(Debug)]
pub(crate) enum Instruction {
    Open(Opening),
    /// Follows `Open` if an earlier manager had it too.
    Restore {
        /// Those known to hold its containers, unless it has never had any.
        nodes: Option<Vec<NodeId>>,
        followed: Vec<Followed>,
        is_launched: bool,
    },
    /// Go on with the attempt whose master, of this size, an earlier manager launched.
    Resume(Box<(Size, Survivor)>),
    /// A node that is back runs this container, which the engine is adopting.
    Found(NodeId, ContainerNumber),
    /// Its queue has changed, or that queue's settings have.
    Reseat(Berth),
    /// Start an attempt, and find a container for its master. If the submitter runs that, whatever
    /// it asks for waits for `Proceed`.
    Begin {
        attempt: u16,
        master: Option<Size>,
    },
    Proceed,
    /// The attempt is over. If it was the `last`, report when no container is left.
    End {
        why: String,
        /// What its containers are stopped with.
        cause: Cause,
        spare: Spare,
        last: bool,
    },
    /// Answer a registration. If it is accepted, the session moves to the caller's connection.
    Attach(Caller, Box<Result<Registered, creel_wire::Error>>),
    /// Pass on an encoded answer.
    Answer(Caller, Vec<u8>),
    Notify(MasterNotice),
    /// With the capacity of the container's node.
    Resize(Box<(Resizing, Size)>),
    Started(NodeId, ContainerNumber),
    Ended(NodeId, ContainerNumber, Exit),
}

/// What a desk must know of a new application.
#[derive(Debug)]
pub(crate) struct Opening {
    pub engine: creel_engine::AppId,
    pub user: creel_engine::UserId,
    pub grantee: Grantee,
    pub berth: Berth,
    pub keep_containers: bool,
    pub polls: bool,
}

/// A started container of a master that polls. It is stored as it stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Followed {
    pub container: ContainerNumber,
    pub node: NodeId,
    pub fate: Fate,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fate {
    Running,
    Ended(Exit),
    /// Its master knows that it has ended.
    Collected,
}

/// Where an application is, and what it is held to there.
#[derive(Debug)]
pub(crate) struct Berth {
    pub queue: QueueId,
    pub limits: Limits,
    /// That of its master.
    pub label: u16,
    /// That of asks that name none.
    pub ask_label: u16,
}

/// A master's request for a container to have another size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Resizing {
    pub attempt: u16,
    pub container: ContainerNumber,
    pub node: NodeId,
    pub size: Size,
}

/// Which containers outlive an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Spare {
    Nothing,
    Master,
    Tasks,
}

/// From the centre to every desk.
#[derive(Clone, Debug)]
pub(crate) enum Bulletin {
    Bounds(Arc<Bounds>),
    /// The nodes that were running when the last manager ended.
    Absent(Arc<[NodeId]>),
    /// Some of those, with whether each is back or lost.
    Accounted(Arc<[(NodeId, bool)]>),
    /// Nodes have changed their state or address.
    Nodes(Arc<[NodeContact]>),
    /// Nodes have joined or changed, and this many take work.
    Census(u32),
    /// The drains of these nodes, which are in order, have reached their deadlines.
    Overdue(Arc<[NodeId]>),
}

/// From the centre to every desk, ahead of all else.
#[derive(Clone, Debug)]
pub(crate) enum Rekey {
    Masters(Keyring),
    /// The key from which each node's is made.
    Grants(Key),
    /// A node is about to be in the engine, in this incarnation.
    Node(NodeId, u32),
}

/// From an application's desk to the centre.
#[derive(Debug)]
pub(crate) enum Signal {
    /// A call whose token or session the desk has checked. A register brings the survivors.
    Call {
        caller: Caller,
        attempt: u16,
        call: MasterCall,
        survivors: Vec<Survivor>,
    },
    MasterGranted(Grant),
    /// A `Begin` has had its first step, so a master that fitted at once has been granted.
    Weighed,
    MasterEnded {
        attempt: u16,
        exit: Exit,
    },
    /// A container has started. For one that an earlier manager saw start, `is_new` is false.
    Started {
        container: ContainerNumber,
        node: NodeId,
        size: Size,
        is_new: bool,
    },
    /// One that was `Started`, or a master's, has ended.
    Ended(ContainerNumber, Exit),
    /// A container that a master started has ended.
    TaskEnded(Outcome),
    /// The master has stopped talking, or listening.
    Unresponsive {
        attempt: u16,
        why: String,
    },
    Progress(f32),
    /// The master says that it started containers on these nodes under an earlier manager.
    Hosts(Vec<NodeId>),
    Kill(NodeId, ContainerNumber, Cause),
    /// The application is ending with this container granted, and perhaps just started.
    Revoke(NodeId, ContainerNumber, Cause),
    /// Only the centre knows what the node can hold.
    Resize(Resizing),
    Resized(NodeId, ContainerNumber, Size),
    /// The last attempt is over, and no container is left.
    Drained,
}

/// What the front asks of every shard.
#[derive(Clone, Debug)]
pub(crate) enum Inquiry {
    Survey(Arc<Survey>),
    /// The loads of applications, which may be so many that they take several turns.
    List(Arc<[(u32, creel_engine::AppId)]>),
    Vitals,
}

/// One shard's answer.
#[derive(Debug)]
pub(crate) enum Findings {
    Loads(Vec<Load>),
    Vitals(Box<crate::profile::Vitals>),
}

/// Things whose load a report needs. Every desk answers with its part of each.
#[derive(Debug)]
pub(crate) enum Survey {
    Apps(Vec<(u32, creel_engine::AppId)>),
    /// Only what each application holds.
    Usage(Vec<creel_engine::AppId>),
    /// A queue's `pending` covers only applications that are directly in it.
    Queues(Vec<QueueId>),
    Nodes(Vec<NodeId>),
}

/// What an application, queue or node holds and waits for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Load {
    pub used: Totals,
    pub containers: u64,
    pub pending: u64,
    /// Each shard's reason for an application's wait.
    pub whys: Vec<Why>,
    /// The uptime at which the last of those was given.
    pub time: Duration,
}

/// Adds one desk's findings to those of the others.
pub(crate) fn gather(loads: &mut Vec<Load>, parts: Vec<Load>) {
    if loads.is_empty() {
        *loads = parts;
        return;
    }
    for (load, part) in loads.iter_mut().zip(parts) {
        load.used = load.used + part.used;
        load.containers += part.containers;
        load.pending += part.pending;
        load.whys.extend(part.whys);
        load.time = load.time.max(part.time);
    }
}
