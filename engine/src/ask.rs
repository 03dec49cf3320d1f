//! What goes into a shard, and what comes out.

use crate::{AppId, AskId, ContainerId, Locality, NodeId, Resources, Selector};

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
    /// The label and GPU models that its nodes must have.
    pub selector: Selector,
    /// What its containers are for.
    pub role: Role,
}

/// What an ask's containers are for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Ordinary work.
    #[default]
    Task,
    /// An application's master, which is preempted last and is not expected to end soon.
    Master,
    /// Work that must start together. One step gives out all its containers, or none does. It takes
    /// its preferred places if they have room, with no locality delay.
    Gang,
}

impl Ask {
    /// An ask of priority 0 that any node without a label can serve.
    #[inline]
    pub fn new(size: Resources, count: u32) -> Self {
        let (locality, selector, role) = Default::default();
        Self { size, count, priority: 0, locality, relax: true, tag: 0, selector, role }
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
    /// A bit for each of the node's GPUs that it has, or has a fraction of.
    pub devices: u32,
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

/// A turn in the preemption of a container. A notice is followed by one of the other two stages,
/// unless the container is released first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Eviction {
    /// The container.
    pub container: ContainerId,
    /// Its application.
    pub app: AppId,
    /// What has happened.
    pub stage: Stage,
}

/// How far a preemption has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// A queue below its guarantee needs the room, and will have it once the notice has run out.
    Notice,
    /// The room is no longer needed.
    Spared,
    /// The notice has run out. The caller must stop the container, and release it as usual.
    Kill,
}

/// What steps have produced. A step appends; the caller drains, grants first.
#[derive(Clone, Debug, Default)]
pub struct Output {
    /// Grants for the asks that this shard took.
    pub grants: Vec<Grant>,
    /// Containers from [`Cluster::adopt`](crate::Cluster::adopt). They answer no ask.
    pub adopted: Vec<Grant>,
    /// Losses among those grants.
    pub lost: Vec<Lost>,
    /// Preemptions among them.
    pub evictions: Vec<Eviction>,
}

impl Output {
    pub(crate) fn append(&mut self, later: &mut Self) {
        self.grants.append(&mut later.grants);
        self.adopted.append(&mut later.adopted);
        self.lost.append(&mut later.lost);
        self.evictions.append(&mut later.evictions);
    }
}
