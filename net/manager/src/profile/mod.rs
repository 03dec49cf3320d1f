//! What the shards' threads do with their time, and the cluster's recent history.
//!
//! Each thread's [`Meter`] reads the clock between the phases of a turn, and shares nothing. Time is
//! cut into *ticks*, but nothing wakes for one: the first turn after it ends writes its [`Mark`].

mod history;
mod meter;

pub(crate) use history::History;
pub(crate) use meter::Meter;

use creel_engine::Totals;
use creel_wire::Histogram;
use creel_wire::profile::ShardProfile;
use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

const TICK_MS: u64 = 2000;
/// An hour.
const TICKS_KEPT: u64 = 1800;

fn tick(uptime: Duration) -> u64 {
    uptime.as_millis() as u64 / TICK_MS
}

/// What a desk has counted since it began.
#[derive(Clone, Debug, Default)]
pub(crate) struct Counts {
    pub asks: u64,
    /// Containers that an earlier manager granted.
    pub adopted: u64,
    /// One for each container that this one has.
    pub waits: Histogram,
}

/// What a desk has now.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Holdings {
    /// That of the whole cluster's open nodes.
    pub capacity: Totals,
    /// On this shard's nodes.
    pub used: Totals,
    pub apps: u64,
    pub containers: u64,
    pub pending: u64,
}

/// Some ticks of one shard. All that happened was in the first, so each ended with these holdings.
#[derive(Debug)]
struct Mark {
    ticks: Range<u64>,
    holdings: Holdings,
    ends: u64,
    waits: Histogram,
}

/// Unbroken marks, of no more ticks than are kept.
#[derive(Debug, Default)]
pub(crate) struct Marks(VecDeque<Mark>);

impl Marks {
    fn push(&mut self, mark: Mark) {
        while self.0.front().is_some_and(|first| first.ticks.end + TICKS_KEPT <= mark.ticks.end) {
            self.0.pop_front();
        }
        self.0.push_back(mark);
    }
}

/// All that one shard has to say of itself.
#[derive(Debug)]
pub(crate) struct Vitals {
    pub profile: ShardProfile,
    pub used: Totals,
    /// Those since it was last asked.
    pub marks: Marks,
}
