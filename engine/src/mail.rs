//! What shards are sent: rare changes from the cluster, and batches from each other.

use crate::policy::Terms;
use crate::shared::{Allowance, Common, Mailbox, Tickets, Vacancy};
use crate::{AppId, AskId, Blacklist, ContainerId, Grant, Lost, NodeId, Quota, RackId};
use crate::{Ask, Resources, Totals};
use crossbeam_utils::CachePadded;
use std::sync::Arc;
use std::time::Duration;

/// One shard, as the others see it.
#[derive(Debug, Default)]
pub(crate) struct Post {
    pub inbox: Mailbox<Mail>,
    pub vacancy: CachePadded<Vacancy>,
    pub tickets: CachePadded<Tickets>,
}

#[derive(Debug)]
pub(crate) enum Mail {
    Batch(Batch),
    Change(Change),
}

/// What one step of one shard has to say to another.
#[derive(Debug, Default)]
pub(crate) struct Batch {
    pub releases: Vec<ContainerId>,
    pub grants: Vec<Grant>,
    pub offers: Vec<Offer>,
    pub notes: Vec<Note>,
}

/// Hold this ask too.
#[derive(Clone, Debug)]
pub(crate) struct Offer {
    pub id: AskId,
    pub app: AppId,
    /// Its count is in its ticket.
    pub ask: Ask,
    /// When its locality delay began.
    pub since: Duration,
    /// The shards that the sender knows to hold it, or to have been sent it.
    pub holders: u64,
}

#[derive(Debug)]
pub(crate) enum Note {
    /// This ask is over.
    Withdraw(AskId),
    Blacklist(AppId, Option<Arc<Blacklist>>),
    Lost(Lost),
    /// The hard limit with this number has more headroom.
    Headroom(u32),
}

/// Every shard gets every change, in one order.
#[derive(Clone, Debug)]
pub(crate) enum Change {
    /// Adds a queue or user. They are numbered in order of arrival, and so are their limits.
    Group {
        parent: u32,
        terms: Terms,
        guarantee: Option<Box<Quota>>,
        limit: Option<Arc<Allowance>>,
        common: Arc<Common>,
    },
    App {
        id: AppId,
        user: u32,
        terms: Terms,
        common: Arc<Common>,
    },
    RemoveApp(AppId),
    Join {
        node: NodeId,
        rack: RackId,
        shard: usize,
        capacity: Resources,
    },
    Resize {
        node: NodeId,
        capacity: Resources,
    },
    Leave(NodeId),
    /// The sum of all nodes has changed by this much.
    Capacity(Totals),
}
