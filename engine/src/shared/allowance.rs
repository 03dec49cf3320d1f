//! The headroom under one hard limit, which shards lease in chunks.
//!
//! At all times `pool + leases + usage = limit`, and a lease is drawn only from what the pool has,
//! so usage cannot pass the limit. A shard returns its lease at the end of each step. Headroom is
//! thus never stranded on a shard that cannot use it, and needs no recall.

use super::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::*};
use crate::{RESOURCES, Totals};

/// The amounts are `Relaxed`: each is exact by itself, and `waiters` orders the wake-ups.
#[derive(Debug, Default)]
pub(crate) struct Allowance {
    pool: [AtomicI64; RESOURCES],
    waiters: AtomicU64,
    limit: [AtomicI64; RESOURCES],
    undercut: AtomicBool,
}

impl Allowance {
    pub fn pool(&self) -> Totals {
        Totals(std::array::from_fn(|r| self.pool[r].load(Relaxed)))
    }

    pub fn limit(&self) -> Totals {
        Totals(std::array::from_fn(|r| self.limit[r].load(Relaxed)))
    }

    /// Whether the limit was ever lowered below what was held, which alone excuses a negative pool.
    pub fn was_undercut(&self) -> bool {
        self.undercut.load(Relaxed)
    }

    /// Moves the limit. Only one thread may. Returns the shards to wake.
    pub fn set_limit(&self, limit: &Totals) -> u64 {
        let change = *limit - self.limit();
        for r in (0..RESOURCES).filter(|&r| change.0[r] != 0) {
            self.limit[r].store(limit.0[r], Relaxed);
            if self.pool[r].fetch_add(change.0[r], Relaxed) + change.0[r] < 0 {
                self.undercut.store(true, Relaxed);
            }
        }
        self.waiters.swap(0, AcqRel)
    }

    /// Draws `least` of a resource and one `parts`th of the rest, or nothing if there is too little.
    pub fn draw(&self, resource: usize, least: i64, parts: i64) -> i64 {
        let share = |pool: i64| least + (pool - least) / parts;
        let draw = |pool| (pool >= least).then(|| pool - share(pool));
        self.pool[resource].fetch_update(Relaxed, Relaxed, draw).map_or(0, share)
    }

    /// Returns headroom. Returns the shards to wake.
    pub fn give(&self, amounts: &Totals) -> u64 {
        for r in (0..RESOURCES).filter(|&r| amounts.0[r] != 0) {
            self.pool[r].fetch_add(amounts.0[r], Relaxed);
        }
        self.waiters.swap(0, AcqRel)
    }

    /// Asks to be woken by the next `give`, and returns the pool.
    ///
    /// Both modify `waiters`, so one is first: either the giver sees this shard, or this sees the gift.
    pub fn watch(&self, shard: usize) -> Totals {
        self.waiters.fetch_or(1 << shard, AcqRel);
        self.pool()
    }
}
