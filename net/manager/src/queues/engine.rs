//! The tree's changes, as the engine takes them.

use super::Queues;
use crate::QueueConfig;
use creel_engine::{Cluster, QueueId};

impl Queues {
    pub(super) fn add_to_engine(
        &mut self,
        parent: Option<usize>,
        config: &QueueConfig,
        engine: &mut Cluster,
    ) -> QueueId {
        let Some(parent) = parent else { return QueueId::ROOT };
        engine.add_queue(self[parent].engine, config.spec()).expect("the settings are checked")
    }
}
