//! A manager's state machines, made from its settings and what its store holds. This does no I/O,
//! so a simulation starts and restarts them as a real manager does.

use crate::Config;
use crate::central::{Central, Identity, Stored};
use crate::clock::Now;
use crate::desk::Desk;
use creel_engine::{Cluster, Standard};
use creel_store::Batch;

#[derive(Debug)]
pub(crate) struct Machines {
    pub central: Central,
    pub desks: Vec<Desk>,
    /// To be durable before either is given an event.
    pub first_batch: Batch,
}

impl Machines {
    /// `fresh` is who the manager would be in a new cluster. The settings must have been checked.
    pub fn new(config: Config, stored: Stored, fresh: Identity, now: Now) -> Result<Self, String> {
        let identity = stored.cluster.iter().fold(fresh, Identity::after);
        let (engine, shards) =
            Cluster::new(config.engine(), Standard).expect("the settings are checked");
        let first_batch = identity.record(&config);
        let mut central = Central::new(config, identity, engine);
        let desk = |shard| {
            let keys = central.subscribe_to_keys();
            Desk::new(shard, &central.config, &central.identity, keys)
        };
        let desks = shards.into_iter().map(desk).collect();
        central.restore(stored, now)?;
        central.resume_keys(now);
        Ok(Self { central, desks, first_batch })
    }
}
