//! Keeping each shard's mix of work like the cluster's.
//!
//! A shard that holds only memory-heavy containers has idle cores, and ranking alone would refill it
//! with the same for ever: whoever has just lost a container ranks first. So on such a shard, shares of
//! the resources that are unusually idle count for slightly less, which lets in those who use them.

use super::Shard;
use super::accounts::ROOT;
use crate::policy::Tilt;
use crate::{Policy, RESOURCES};

/// A wholly idle resource loses this many of its [`Tilt::PARTS`].
const MOST: f64 = 12.0;

impl<P: Policy> Shard<P> {
    pub(super) fn review_tilt(&mut self) {
        let (root, cluster) = (&self.accounts.table[ROOT], &self.accounts.capacity);
        let (here, offered) = (root.used_here(), self.nodes.offered);
        // How busy each resource is here, against the whole cluster. One that is absent is not a number.
        let busy: [f64; RESOURCES] = std::array::from_fn(|r| {
            (here.0[r] as f64 / offered.0[r] as f64) / (root.used.0[r] as f64 / cluster.0[r] as f64)
        });
        let busiest = busy.into_iter().fold(0.0, f64::max);
        let tilt = Tilt(busy.map(|busy| ((1.0 - busy / busiest) * MOST).clamp(0.0, MOST) as u8));
        self.accounts.unscaled |= std::mem::replace(&mut self.accounts.tilt, tilt) != tilt;
    }
}
