//! What shards are sent: rare changes from the cluster, and batches from each other.

use crate::guarantee::Promise;
use crate::policy::Terms;
use crate::shared::{Allowance, Common, Lifetime, Mailbox, Tickets, Vacancy};
use crate::{AppId, AskId, Blacklist, ContainerId, Eviction, Grant, Lost, NodeId, Party, RackId};
use crate::{Ask, Resources, Totals, Traits};
use crossbeam_utils::CachePadded;
use smallvec::SmallVec;
use std::sync::Arc;
use std::time::Duration;

/// One shard, as the others see it.
#[derive(Debug, Default)]
pub(crate) struct Post {
    pub inbox: Mailbox<Mail>,
    /// On its nodes that need no label, and on all.
    pub vacancies: CachePadded<[Vacancy; 2]>,
    pub tickets: CachePadded<Tickets>,
    /// For each of its asks, how many reservations all shards hold.
    pub claims: Tickets,
    pub lifetime: CachePadded<Lifetime>,
}

#[derive(Debug)]
pub(crate) enum Mail {
    Batch(Batch),
    Changes(Arc<[Change]>),
}

/// What one step of one shard has to say to another.
#[derive(Debug, Default)]
pub(crate) struct Batch {
    pub releases: Vec<ContainerId>,
    pub grants: Vec<Grant>,
    pub offers: Vec<Offer>,
    pub notes: Vec<Note>,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.releases.len() + self.grants.len() + self.offers.len() + self.notes.len()
    }
}

/// Hold this ask too.
#[derive(Clone, Debug)]
pub(crate) struct Offer {
    pub id: AskId,
    pub app: AppId,
    /// Its count is the holder's ration, or 0 for none; the true one is in its ticket.
    pub ask: Ask,
    /// Whether it gathers the members of a gang, rather than being one.
    pub for_members: bool,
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
    Adopted(Grant),
    /// The hard limit with this number has more headroom.
    Headroom(u32),
    Eviction(Eviction),
    Reshape {
        container: ContainerId,
        size: Resources,
        absorbing: Option<ContainerId>,
    },
    /// Release a container that never started.
    Revoke(ContainerId),
    /// Room or a turn has come free, and the oldest container to end was of this age.
    Stir(u32),
}

/// A queue's or user's settings, as a shard needs them.
#[derive(Clone, Debug)]
pub(crate) struct Charter {
    pub terms: Terms,
    pub promise: Promise,
    pub preemptable: bool,
}

/// Where an application is in the tree.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Seat {
    pub group: u32,
    pub terms: Terms,
    pub limits: SmallVec<[u32; 4]>,
}

/// Every shard gets every change, in one order. Groups and limits are numbered as they arrive.
#[derive(Clone, Debug)]
pub(crate) enum Change {
    Group {
        parent: Option<u32>,
        party: Party,
        charter: Box<Charter>,
        common: Arc<Common>,
    },
    Charter(u32, Box<Charter>),
    Limit(Party, Arc<Allowance>),
    App {
        id: AppId,
        seat: Seat,
        common: Arc<Common>,
    },
    /// Each limit that is new to the application awaits the shard's report.
    Reseat(AppId, Seat),
    RemoveApp(AppId),
    Join {
        node: NodeId,
        rack: RackId,
        shard: usize,
        capacity: Resources,
        traits: Traits,
    },
    Resize {
        node: NodeId,
        capacity: Resources,
    },
    /// A node has another rack or other traits, and keeps its containers.
    Relocate {
        node: NodeId,
        rack: RackId,
        shard: usize,
        traits: Traits,
    },
    Leave(NodeId),
    /// What closed nodes offered before they closed has changed by this much.
    Withheld(Totals),
    Adopt(NodeId, crate::Running),
    AwaitAdoptions(bool),
    /// The sum of all nodes has changed by this much.
    Capacity(Totals),
}
