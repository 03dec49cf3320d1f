//! The settings in the engine's own terms.

use super::{Config, QueueConfig};
use creel_engine::{QueueSpec, Quota};

/// How a queue ranks what is beneath it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// By the share of the dominant resource.
    #[default]
    Drf,
    /// By the share of memory.
    Memory,
    /// By priority, then age.
    Fifo,
}

/// What a queue gets before its siblings get more than theirs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Guarantee {
    /// Nothing of its own.
    #[default]
    None,
    /// This much.
    Fixed(Quota),
    /// Its weight's part of what its fixed siblings leave of the parent's guarantee.
    ByWeight,
}

/// Which node an ask takes, of those that it fits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Placement {
    /// The first.
    #[default]
    First,
    /// The emptiest.
    Spread,
    /// The one that leaves the least fragmentation.
    Pack,
}

impl Config {
    /// The settings of the manager's engine.
    pub fn engine(&self) -> creel_engine::Config {
        let Self { shards, locality_delay, .. } = *self;
        creel_engine::Config {
            shards,
            resources: 2 + self.resources.len(),
            locality_delay,
            ..Default::default()
        }
    }

    /// The place in a size of the resource named `gpu`, which is counted in thousandths of a device.
    pub fn gpu(&self) -> Option<usize> {
        creel_wire::units::gpu_place(&self.resources)
    }
}

impl QueueConfig {
    /// Its settings in the engine, but for `users`, whose numbers only
    /// [`Queues`](crate::queues::Queues) knows.
    pub fn spec(&self) -> QueueSpec {
        let Self { weight, maximum, user_maximum, .. } = *self;
        let guarantee = match self.guarantee {
            Guarantee::Fixed(quota) => Some(quota),
            Guarantee::None | Guarantee::ByWeight => None,
        };
        let guarantee = guarantee.map(creel_engine::Guarantee::Fixed).unwrap_or_default();
        QueueSpec { weight, guarantee, maximum, user_maximum, ..QueueSpec::default() }
    }
}
