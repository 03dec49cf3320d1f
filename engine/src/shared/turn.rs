//! Rare work that only one shard should do at a time. Nobody waits for a turn: one that is taken is
//! tried again later.

use super::atomic::{AtomicBool, AtomicU64, Ordering::*};

#[derive(Debug, Default)]
pub(crate) struct Turns {
    /// To pick victims, so that two shards do not both take the same excess.
    pub eviction: Turn,
    /// To hold part of a gang for long, so that two never hold what the other needs.
    pub gathering: Turn,
    /// To try whether a gang fits now, so that two that each would do not both fail.
    pub probe: Turn,
    /// Rung when any shard has gained room, or a probe is over.
    pub stir: Bell,
}

/// `Acquire` and `Release`, so that the next holder sees the tallies that the last one published.
#[derive(Debug, Default)]
pub(crate) struct Turn(AtomicBool);

impl Turn {
    pub fn take(&self) -> bool {
        !self.0.swap(true, Acquire)
    }

    pub fn give_back(&self) {
        self.0.store(false, Release);
    }
}

/// The shards that want to be woken by some change, as a bit for each.
///
/// Both sides modify one word, so one is first: the ringer sees the listener, or the listener sees
/// all that the ringer did before.
#[derive(Debug, Default)]
pub(crate) struct Bell(AtomicU64);

impl Bell {
    pub fn listen(&self, shard: usize) {
        self.0.fetch_or(1 << shard, AcqRel);
    }

    /// Returns the other shards to wake. The ringer is not woken, so it goes on listening.
    pub fn ring_others(&self, shard: usize) -> u64 {
        self.0.fetch_and(1 << shard, AcqRel) & !(1 << shard)
    }

    /// Returns the shards to wake.
    pub fn ring(&self) -> u64 {
        self.0.swap(0, AcqRel)
    }
}
