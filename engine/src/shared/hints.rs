//! What shards show each other, so that waiting asks flow the right way and room is held long enough.
//!
//! No invariant rests on these. A stale, torn or lost value costs an offer too many or delays one,
//! so every access is `Relaxed` and none is a read-modify-write.

use super::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use crate::{RESOURCES, Resources};

/// A bound on the most that one node of a shard had free at the end of its last step.
#[derive(Debug, Default)]
pub(crate) struct Vacancy([AtomicU32; RESOURCES]);

impl Vacancy {
    pub fn get(&self) -> Resources {
        Resources(std::array::from_fn(|r| self.0[r].load(Relaxed)))
    }

    /// Writes only what has changed, so that readers keep their cached copy.
    pub fn set(&self, largest: &Resources) {
        for (shown, &amount) in self.0.iter().zip(&largest.0) {
            if shown.load(Relaxed) != amount {
                shown.store(amount, Relaxed);
            }
        }
    }
}

/// The worst rank at which any shard has lately served a child of one queue or user. A child that
/// waits with a better rank is being passed over.
#[derive(Debug, Default)]
pub(crate) struct WaterLine {
    rank: AtomicU64,
    age: AtomicU32,
}

impl WaterLine {
    pub fn get(&self) -> u64 {
        self.rank.load(Relaxed)
    }

    /// Records a step's worst rank. A higher one stands until `memory` lower ones have followed.
    pub fn record(&self, rank: u64, memory: u32) {
        let age = self.age.load(Relaxed);
        let replaces = rank >= self.get() || age >= memory;
        if replaces {
            self.rank.store(rank, Relaxed);
        }
        self.age.store(if replaces { 0 } else { age + 1 }, Relaxed);
    }
}

/// How long containers on one shard have lately run, in milliseconds.
#[derive(Debug, Default)]
pub(crate) struct Lifetime(AtomicU64);

impl Lifetime {
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub fn set(&self, milliseconds: u64) {
        self.0.store(milliseconds, Relaxed);
    }
}
