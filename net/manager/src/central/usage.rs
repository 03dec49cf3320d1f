//! What an application's containers have really used, from each node's running total.

use creel_wire::{NodeId, Usage};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Meter {
    pub total: Usage,
    /// The CPU time that each node has reported. Another instance of it counts from nothing.
    counted: BTreeMap<(NodeId, u64), u64>,
}

impl Meter {
    /// Takes a node's total, which may be a repeat.
    pub fn note(&mut self, node: NodeId, instance: u64, used: Usage) {
        let counted = self.counted.entry((node, instance)).or_default();
        let cpu_micros = used.cpu_micros.saturating_sub(*counted);
        *counted += cpu_micros;
        self.total = self.total.and(Usage { cpu_micros, ..used });
    }
}
