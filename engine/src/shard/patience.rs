//! How long room is held with nothing ending, and where holding it has come to nothing.
//!
//! Nobody says how long a container will run, and one may run for ever, or wait for the very work
//! that held room keeps out. So a hold *stalls* once nothing has ended for longer than containers
//! usually take. It is not tried again until one of those that were in the way has ended, and then
//! with the patience that that one would have needed.

use super::Shard;
use super::mark::{Mark, TICK};
use crate::{Policy, Resources};
use hashbrown::HashMap;
use std::time::Duration;

const LEAST: Duration = Duration::from_secs(1);
/// How many lifetimes pass before a hold stalls.
const LIFETIMES: u32 = 2;
/// About how many endings the mean lifetime remembers.
const MEMORY: u64 = 256;

/// Where room is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Hold {
    Node(u32),
    Limit(u32),
}

#[derive(Debug, Default)]
pub(super) struct Patience {
    mean_ticks: f64,
    endings: u64,
    /// When each stalled, and for what size.
    stalled: HashMap<Hold, (Mark, Resources)>,
    /// The lifetime of what was last in the way.
    slow: HashMap<Hold, Duration>,
}

impl Patience {
    pub fn stall(&mut self, hold: Hold, size: Resources, now: Mark) {
        self.stalled.insert(hold, (now, size));
    }

    pub fn is_stalled(&self, hold: Hold, size: &Resources) -> bool {
        self.stalled.get(&hold).is_some_and(|(_, stalled)| stalled.fits(size))
    }

    pub fn forget(&mut self, hold: Hold) {
        self.stalled.remove(&hold);
        self.slow.remove(&hold);
    }

    #[inline(always)]
    pub fn note_ending(&mut self, slot: u32, limits: &[u32], age: u32, now: Mark) {
        if self.stalled.is_empty() {
            return;
        }
        for hold in limits.iter().copied().map(Hold::Limit).chain([Hold::Node(slot)]) {
            if self.stalled.get(&hold).is_some_and(|(since, _)| age > since.age(now)) {
                self.stalled.remove(&hold);
                self.slow.insert(hold, TICK * age);
            }
        }
    }
}

impl<P: Policy> Shard<P> {
    /// Takes in the sum of the ages of some containers that have ended.
    pub(super) fn learn_lifetimes(&mut self, ticks: u64, count: u64) {
        let Patience { mean_ticks, endings, .. } = &mut self.patience;
        if count > 0 {
            *mean_ticks =
                (*mean_ticks * *endings as f64 + ticks as f64) / (*endings + count) as f64;
            *endings = (*endings + count).min(MEMORY);
            self.peers.posts[self.id].lifetime.set(TICK.mul_f64(*mean_ticks).as_millis() as u64);
            self.peers.traffic.shared_writes += 1;
        }
    }

    /// When a hold that has just begun, or gained, stalls.
    pub(super) fn stall_time(&self, hold: Option<Hold>) -> Duration {
        let usual = self.peers.posts.iter().map(|post| post.lifetime.get()).max().unwrap_or(0);
        let here = hold.and_then(|hold| self.patience.slow.get(&hold)).copied().unwrap_or_default();
        self.now + (here.max(Duration::from_millis(usual)) * LIFETIMES).max(LEAST)
    }
}
