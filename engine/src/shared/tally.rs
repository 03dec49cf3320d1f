//! The usage of one queue, user or application, summed over the shards.

use super::atomic::{AtomicI64, Ordering::Relaxed};
use crate::resources::Width;
use crate::{RESOURCES, Totals};

/// Each shard adds its own changes once per step. The sum only steers ranking, so a reader may see
/// it a step late or between two resources: hence `Relaxed`.
#[derive(Debug, Default)]
#[repr(align(64))]
pub(crate) struct Tally([AtomicI64; RESOURCES]);

impl Tally {
    #[inline]
    pub fn add(&self, change: &Totals, width: Width) {
        width.each(|r| {
            if change.0[r] != 0 {
                self.0[r].fetch_add(change.0[r], Relaxed);
            }
        });
    }

    #[inline]
    pub fn get(&self, width: Width) -> Totals {
        let mut sum = Totals::default();
        width.each(|r| sum.0[r] = self.0[r].load(Relaxed));
        sum
    }
}
