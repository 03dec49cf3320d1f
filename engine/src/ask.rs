//! What goes into a shard, and what comes out.

use crate::{AppId, AskId, ContainerId, Locality, NodeId, Resources};

/// A request for containers of one size.
#[derive(Clone, Debug)]
pub struct Ask {
    /// The size of each.
    pub size: Resources,
    /// How many.
    pub count: u32,
    /// Within an application, smaller is served first; among equals, older.
    pub priority: i32,
    /// Where they should go.
    pub locality: Locality,
    /// YARN's `relaxLocality`. If false they go nowhere else, however long that takes.
    pub relax: bool,
    /// The caller's own number, which each grant repeats.
    pub tag: u64,
}

impl Ask {
    /// An ask of priority 0 that any node can serve.
    pub fn new(size: Resources, count: u32) -> Self {
        Self { size, count, priority: 0, locality: Locality::Anywhere, relax: true, tag: 0 }
    }
}

/// The exact effect of changing an ask.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Changed {
    /// How many containers were added or, if negative, taken away.
    pub by: i64,
    /// How many the ask still waits for. At 0 it is over, though grants may be on their way.
    pub remaining: u32,
}

impl Changed {
    /// What changing by `by` does to an ask that waits for `remaining`.
    pub(crate) fn of(remaining: u32, by: i64) -> Self {
        let after = i64::from(remaining).saturating_add(by).clamp(0, u32::MAX.into());
        match remaining {
            0 => Self::default(),
            _ => Self { by: after - i64::from(remaining), remaining: after as u32 },
        }
    }
}

/// A container that has been granted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant {
    /// Its id, for [`Shard::release`](crate::Shard::release).
    pub container: ContainerId,
    /// Its application.
    pub app: AppId,
    /// The ask that it answers.
    pub ask: AskId,
    /// That ask's tag.
    pub tag: u64,
    /// Its size.
    pub size: Resources,
    /// Its node.
    pub node: NodeId,
    /// Whether it used the ask up. Earlier grants from other shards may still follow it.
    pub last: bool,
}

/// A container that went with its node. It needs no release, though one may be on its way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lost {
    /// Its id.
    pub container: ContainerId,
    /// Its application.
    pub app: AppId,
}

/// What steps have produced. A step appends; the caller drains, grants first.
#[derive(Clone, Debug, Default)]
pub struct Output {
    /// Grants for the asks that this shard took.
    pub grants: Vec<Grant>,
    /// Losses among those grants.
    pub lost: Vec<Lost>,
}
