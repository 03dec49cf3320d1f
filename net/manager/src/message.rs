//! What the central state machine and the desks tell each other. Applications go by number.

use crate::bounds::{Bounds, Cap};
use creel_engine::{QueueId, Totals};
use creel_wire::allocate::Grant;
use creel_wire::client::NodeContact;
use creel_wire::hub::ConnId;
use creel_wire::master::{MasterCall, MasterNotice, Registered, Survivor};
use creel_wire::{Cause, ContainerNumber, Exit, NodeId, Size};
use std::sync::Arc;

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
    /// Start an attempt, and find a container for its master unless the submitter runs that.
    Begin {
        attempt: u16,
        master: Option<Size>,
    },
    /// The attempt is over. If it was the `last`, report when no container is left.
    End {
        why: String,
        spare: Spare,
        last: bool,
    },
    /// Move the current attempt's session to the caller's connection.
    Attach(Caller, Box<Registered>),
    /// Pass on an encoded answer.
    Answer(Caller, Vec<u8>),
    Notify(MasterNotice),
    Started(NodeId, ContainerNumber),
    Ended(NodeId, ContainerNumber, Exit),
}

/// What a desk must know of a new application.
#[derive(Debug)]
pub(crate) struct Opening {
    pub engine: creel_engine::AppId,
    pub queue: QueueId,
    pub caps: Arc<[Cap]>,
    pub keep_containers: bool,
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
    /// Nodes have left, or come back.
    Nodes(Arc<[NodeContact]>),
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
    MasterEnded {
        attempt: u16,
        exit: Exit,
    },
    /// The master has stopped talking, or listening.
    Unresponsive {
        attempt: u16,
        why: String,
    },
    Progress(f32),
    Kill(NodeId, ContainerNumber, Cause),
    /// The last attempt is over, and no container is left.
    Drained,
}

/// Things whose load a report needs. Every desk answers with its part of each.
#[derive(Debug)]
pub(crate) enum Survey {
    Apps(Vec<(u32, creel_engine::AppId)>),
    /// A queue's `pending` covers only applications that are directly in it.
    Queues(Vec<QueueId>),
    Nodes(Vec<NodeId>),
}

/// What an application, queue or node holds and waits for.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Load {
    pub used: Totals,
    pub containers: u64,
    pub pending: u64,
}

impl std::ops::AddAssign for Load {
    fn add_assign(&mut self, part: Self) {
        self.used = self.used + part.used;
        self.containers += part.containers;
        self.pending += part.pending;
    }
}
