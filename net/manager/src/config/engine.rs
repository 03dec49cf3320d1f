//! The settings in the engine's own terms.

use super::{Config, QueueConfig};
use creel_engine::QueueSpec;

impl Config {
    /// The settings of the manager's engine.
    pub fn engine(&self) -> creel_engine::Config {
        creel_engine::Config {
            shards: self.shards,
            resources: 2 + self.resources.len(),
            locality_delay: self.locality_delay,
            gpu: self.gpu(),
            placement: self.placement,
            reservations: self.reservations,
            preemption: self.preemption.then_some(self.preemption_notice),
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
        let Self { weight, guarantee, maximum, user_maximum, order, preemptable, .. } = *self;
        let (by_user, users) = (self.is_by_user(), Default::default());
        QueueSpec { weight, guarantee, maximum, user_maximum, order, by_user, preemptable, users }
    }
}
