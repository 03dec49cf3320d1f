//! The count in a row of an ask's table, which several shards draw on.

use super::atomic::{AtomicU32, Ordering::Relaxed};

/// Every change is one read-modify-write of one word, and guards no other memory: hence `Relaxed`.
#[derive(Debug)]
pub(crate) struct Countdown(AtomicU32);

impl Countdown {
    pub fn new(count: u32) -> Self {
        Self(AtomicU32::new(count))
    }

    pub fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }

    /// Takes one, and returns how many that leaves.
    #[inline]
    pub fn take(&self) -> Option<u32> {
        self.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).ok().map(|left| left - 1)
    }
}
