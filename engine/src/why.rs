//! Why an application waits.

use crate::{AppId, NodeId, Party, Resources, Selector, Totals};
use std::time::Duration;

/// An application's most urgent ask, and what stands in its way.
#[derive(Clone, Debug, PartialEq)]
pub struct Why {
    /// The ask's priority.
    pub priority: i32,
    /// The size of each container.
    pub size: Resources,
    /// The nodes that it will take.
    pub selector: Selector,
    /// How many containers it still waits for.
    pub count: u32,
    /// What stands in its way.
    pub reason: Reason,
}

/// What stands in an ask's way. Where shards differ, the one that is listed first is the truth.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    /// The cluster has no nodes.
    NoNodes,
    /// It is a gang, and the cluster lacks room for all of it at once.
    Gang {
        /// How many containers are being held for it.
        held: u32,
        /// What the whole cluster has free.
        free: Totals,
    },
    /// Room is being taken back for it from queues above their guarantee.
    Preempting {
        /// Where.
        node: NodeId,
        /// When the notice runs out.
        until: Duration,
    },
    /// A node is reserved for it, and it starts once enough has ended there.
    Reserving {
        /// The node.
        node: NodeId,
        /// What has yet to be freed.
        short: Resources,
    },
    /// It would pass a hard limit.
    Limit {
        /// The queue or user whose limit it is.
        owner: Party,
        /// The limit. A resource that is not limited has more than any cluster.
        limit: Totals,
        /// What is held or reserved under it.
        used: Totals,
        /// If the ask would fit, the application whose larger ask the rest is being kept for.
        kept_for: Option<AppId>,
    },
    /// Other nodes have room, but it waits for a place that it prefers.
    LocalityDelay {
        /// When it will take any node.
        until: Duration,
    },
    /// It would fit a node that is reserved for another application.
    ReservedForOther {
        /// The node.
        node: NodeId,
        /// The application.
        app: AppId,
    },
    /// The places that it insists on are full, or not in the cluster.
    StrictLocality,
    /// Only nodes that its application has blacklisted have room.
    Blacklisted,
    /// Room that comes free is being held for another application's gang.
    BehindGang {
        /// That application.
        app: AppId,
    },
    /// No node has room for it now.
    Full {
        /// The most of each resource that any node it could use has free.
        largest_free: Resources,
        /// Who it is behind, if anyone else is there.
        rival: Option<Rival>,
    },
    /// No node that it could use is large enough.
    TooLarge {
        /// The most of each resource that any of them offers.
        largest: Resources,
    },
    /// No node has its label or GPU model.
    NoMatchingNode,
}

/// A queue, user or application that another is behind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rival {
    /// Who it is.
    pub party: Party,
    /// What it holds.
    pub used: Totals,
    /// Its sibling on the side of the one that waits: that application, its user or a queue above it.
    pub ours: Party,
    /// What that holds.
    pub our_use: Totals,
    /// Whether it waits too and will be served first. If not, it is the one that holds the most.
    pub is_next: bool,
}

impl Reason {
    fn precedence(&self) -> u8 {
        match self {
            Self::NoNodes => 0,
            Self::Gang { .. } => 1,
            Self::Preempting { .. } => 2,
            Self::Reserving { .. } => 3,
            Self::Limit { .. } => 4,
            Self::LocalityDelay { .. } => 5,
            Self::ReservedForOther { .. } => 6,
            Self::StrictLocality => 7,
            Self::Blacklisted => 8,
            Self::BehindGang { .. } => 9,
            Self::Full { .. } => 10,
            Self::TooLarge { .. } => 11,
            Self::NoMatchingNode => 12,
        }
    }
}

impl Why {
    /// Joins what [`Shard::explain`](crate::Shard::explain) said on each shard.
    pub fn merge(parts: impl IntoIterator<Item = Why>) -> Option<Why> {
        let key = |why: &Why| (why.priority, why.reason.precedence());
        parts.into_iter().reduce(|first, second| {
            let (mut kept, other) =
                if key(&second) < key(&first) { (second, first) } else { (first, second) };
            match (&mut kept.reason, other.reason) {
                (Reason::TooLarge { largest }, Reason::TooLarge { largest: there })
                | (
                    Reason::Full { largest_free: largest, .. },
                    Reason::Full { largest_free: there, .. },
                ) if kept.selector == other.selector => *largest = largest.most(&there),
                _ => {}
            }
            kept
        })
    }
}
