//! What it costs to have several shards.

/// What a shard has done since it began, from [`Shard::traffic`](crate::Shard::traffic).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Containers granted on its nodes.
    pub grants: u64,
    /// Batches sent to other shards.
    pub batches: u64,
    /// The asks, grants, releases and notes in those.
    pub messages: u64,
    /// Changes to what other shards also use: an ask's count, a tally, a hint or a limit's pool.
    /// The words of one of these share a cache line, and count once.
    pub shared_writes: u64,
}

impl std::iter::Sum for Traffic {
    fn sum<I: Iterator<Item = Self>>(shards: I) -> Self {
        shards.fold(Self::default(), |sum, one| Self {
            grants: sum.grants + one.grants,
            batches: sum.batches + one.batches,
            messages: sum.messages + one.messages,
            shared_writes: sum.shared_writes + one.shared_writes,
        })
    }
}
