//! What is fixed for an engine's life.

use crate::resources::Width;
use crate::{Error, MAX_SHARDS};
use std::time::Duration;

/// An engine's settings.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// How many shards, up to [`MAX_SHARDS`].
    pub shards: usize,
    /// How many resources, memory and CPU included.
    pub resources: usize,
    /// How long a relaxed ask waits before each widening; see [`Locality`](crate::Locality).
    pub locality_delay: Duration,
    /// The resource that counts GPUs, in units of which [`DEVICE`](crate::DEVICE) make one. An ask
    /// is for whole GPUs, or for a fraction that must fit on one.
    pub gpu: Option<usize>,
    /// Which node an ask gets, when no place that it prefers has room.
    pub placement: Placement,
    /// Whether room is held for an ask whose turn has come and that smaller ones overtake.
    ///
    /// The room is held on one node, or under the hard limit that lacks it. Other work may use all
    /// that the ask does not need. If nothing ends there for twice as long as containers have
    /// lately run, the room is let go until one of those that were in the way has ended.
    pub reservations: bool,
    /// The notice that a container gets before it is preempted, or `None` for no preemption.
    ///
    /// A queue that waits below its guarantee takes room from siblings above theirs, newest
    /// containers first and masters last, and only if that room serves its ask.
    pub preemption: Option<Duration>,
}

/// How a node is chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Placement {
    /// The first with room, which is the fastest choice.
    #[default]
    First,
    /// The one with the most free.
    Spread,
    /// The one where the least is left that later asks could not use.
    Pack,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            shards: 1,
            resources: 2,
            locality_delay: Duration::ZERO,
            gpu: None,
            placement: Placement::First,
            reservations: true,
            preemption: Some(Duration::from_secs(15)),
        }
    }
}

impl Config {
    pub(crate) fn check(&self) -> Result<Width, Error> {
        if !(1..=MAX_SHARDS).contains(&self.shards) {
            return Err(Error::ShardCount);
        }
        if self.gpu.is_some_and(|gpu| !(2..self.resources).contains(&gpu)) {
            return Err(Error::GpuResource);
        }
        Width::new(self.resources)
    }
}
