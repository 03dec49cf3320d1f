//! The headroom under one hard limit, which shards lease in chunks.
//!
//! At all times `pool + leases + usage = limit`, and a lease is drawn only from what the pool has,
//! so usage cannot pass the limit. A shard returns its lease at the end of each step. Headroom is
//! thus never stranded on a shard that cannot use it, and needs no recall.

use super::atomic::{AtomicBool, AtomicI64, AtomicU32, Ordering::*};
use super::turn::Bell;
use crate::{RESOURCES, Totals};

/// The amounts are `Relaxed`: each is exact by itself, and `waiters` orders the wake-ups.
#[derive(Debug, Default)]
pub(crate) struct Allowance {
    pool: [AtomicI64; RESOURCES],
    waiters: Bell,
    limit: [AtomicI64; RESOURCES],
    undercut: AtomicBool,
    /// How many reports of usage are still to come, without which the pool is too large.
    awaited: AtomicU32,
}

impl Allowance {
    pub fn pool(&self) -> Totals {
        Totals(std::array::from_fn(|r| self.pool[r].load(Relaxed)))
    }

    /// The pool, or nothing while it cannot be trusted.
    pub fn available(&self) -> Totals {
        if self.is_known() { self.pool() } else { Totals::default() }
    }

    /// `Acquire`, so that the pool is read after every report that this counts.
    pub fn is_known(&self) -> bool {
        self.awaited.load(Acquire) == 0
    }

    /// Closes the pool until each shard has reported containers that have just come under the limit.
    pub fn await_reports(&self, shards: u32) {
        self.awaited.fetch_add(shards, Relaxed);
    }

    /// Makes one of those reports. Returns the shards to wake.
    pub fn report(&self, used: &Totals, reporter: usize) -> u64 {
        self.shift(&-*used);
        self.awaited.fetch_sub(1, Release);
        self.waiters.ring_others(reporter)
    }

    /// Moves the pool, for usage or a limit that no lease accounts for.
    pub fn shift(&self, change: &Totals) {
        for r in (0..RESOURCES).filter(|&r| change.0[r] != 0) {
            if self.pool[r].fetch_add(change.0[r], Relaxed) + change.0[r] < 0 {
                self.undercut.store(true, Relaxed);
            }
        }
    }

    pub fn limit(&self) -> Totals {
        Totals(std::array::from_fn(|r| self.limit[r].load(Relaxed)))
    }

    /// Whether the limit was ever lowered below what was held, which alone excuses usage above it.
    pub fn was_undercut(&self) -> bool {
        self.undercut.load(Relaxed)
    }

    /// Moves the limit. Only one thread may. Returns the shards to wake.
    pub fn set_limit(&self, limit: &Totals) -> u64 {
        self.shift(&(*limit - self.limit()));
        self.limit.iter().zip(limit.0).for_each(|(shown, amount)| shown.store(amount, Relaxed));
        self.waiters.ring()
    }

    /// Draws `least` of a resource and one `parts`th of the rest, or nothing if there is too little.
    pub fn draw(&self, resource: usize, least: i64, parts: i64) -> i64 {
        let share = |pool: i64| least + (pool - least) / parts;
        let draw = |pool| (pool >= least).then(|| pool - share(pool));
        if !self.is_known() {
            return 0;
        }
        self.pool[resource].fetch_update(Relaxed, Relaxed, draw).map_or(0, share)
    }

    /// Returns headroom or, for a reservation that preempts, overdraws it. Returns the shards to wake.
    pub fn give(&self, amounts: &Totals, giver: usize) -> u64 {
        for r in (0..RESOURCES).filter(|&r| amounts.0[r] != 0) {
            self.pool[r].fetch_add(amounts.0[r], Relaxed);
        }
        self.waiters.ring_others(giver)
    }

    /// Asks to be woken by the next `give`, and returns what is available.
    pub fn watch(&self, shard: usize) -> Totals {
        self.waiters.listen(shard);
        self.available()
    }
}
