//! Ids. All are dense, so that the allocation path indexes rather than hashes.

/// The most shards that an engine can have.
pub const MAX_SHARDS: usize = 64;

/// No entry, where an index is expected.
pub(crate) const NONE: u32 = u32::MAX;

/// A node. The caller numbers them from 0, and may name one that has yet to join.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

/// A rack. The caller numbers them from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RackId(pub u32);

/// A user, by any number that the caller likes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UserId(pub u32);

/// A queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QueueId(pub(crate) u32);

impl QueueId {
    /// The queue that holds all others.
    pub const ROOT: Self = Self(0);

    /// A number that no other queue has, for the caller's own tables.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An application.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AppId {
    pub(crate) index: u32,
    pub(crate) generation: u32,
}

impl AppId {
    /// A small number that no other current application has, for the caller's own dense tables.
    pub fn index(self) -> usize {
        self.index as usize
    }
}

/// Someone who holds containers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Party {
    /// A queue.
    Queue(QueueId),
    /// One user in a leaf queue.
    User(QueueId, UserId),
    /// An application.
    App(AppId),
}

/// An ask.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AskId(pub(crate) Handle);

/// A granted container.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ContainerId(pub(crate) Handle);

/// A slot in one shard's table, and which use of that slot is meant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Handle(pub u64);

impl Handle {
    #[inline]
    pub fn new(stamp: Stamp, index: u32) -> Self {
        Self(u64::from(stamp.0) << 32 | u64::from(index))
    }

    #[inline]
    pub fn stamp(self) -> Stamp {
        Stamp((self.0 >> 32) as u32)
    }

    #[inline]
    pub fn index(self) -> u32 {
        self.0 as u32
    }

    #[inline]
    pub fn shard(self) -> usize {
        self.stamp().shard()
    }
}

/// A generation of 26 bits above a shard's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Stamp(u32);

impl Stamp {
    const GENERATION: u32 = MAX_SHARDS as u32;

    #[inline]
    pub fn shard(self) -> usize {
        (self.0 % Self::GENERATION) as usize
    }

    #[inline]
    pub fn with_shard(self, shard: usize) -> Self {
        Self(self.0 - self.0 % Self::GENERATION + shard as u32)
    }

    #[inline]
    pub fn next(self) -> Self {
        Self(self.0.wrapping_add(Self::GENERATION))
    }
}

/// The numbers of the bits that are set, lowest first: shards in a set, or lanes in a mask.
#[inline]
pub(crate) fn bits(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        bit
    })
}

/// The entry at `index`, which is made, with all before it, if the table is too short.
pub(crate) fn entry<T: Default>(table: &mut Vec<T>, index: u32) -> &mut T {
    if table.len() <= index as usize {
        table.resize_with(index as usize + 1, T::default);
    }
    &mut table[index as usize]
}
