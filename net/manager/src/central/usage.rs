//! What an application's containers have really used, and what they have booked.

use crate::clock::Now;
use creel_wire::client::Total;
use creel_wire::{NodeId, Size, Usage};
use serde::{Deserialize, Serialize};
use std::array::from_fn;
use std::collections::BTreeMap;
use std::time::Duration;

/// It is kept from each node's running total.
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

/// What an application's started containers have booked: each size times its milliseconds.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Booked {
    /// As of the last change.
    sum: [f64; Size::RESOURCES],
    changed_ms: u64,
    #[serde(skip)]
    changed: Duration,
    #[serde(skip)]
    held: Total,
    /// The last change that an earlier manager stored.
    #[serde(skip)]
    left_off_ms: u64,
}

impl Booked {
    pub fn resume(&mut self) {
        self.left_off_ms = self.changed_ms;
    }

    /// One container's size changes. It has none before its start, or after its end.
    pub fn change(&mut self, old: Size, new: Size, now: Now) {
        (self.sum, self.changed, self.changed_ms) =
            (self.at(now.uptime), now.uptime, now.unix_ms());
        self.held = from_fn(|r| self.held[r] + u64::from(new.0[r]) - u64::from(old.0[r]));
    }

    /// Adds the time for which a container ran with no manager to count it.
    pub fn make_up(&mut self, size: Size, now: Now) {
        if self.left_off_ms > 0 {
            let missed = now.unix_ms().saturating_sub(self.left_off_ms) as f64;
            self.sum = from_fn(|r| self.sum[r] + missed * f64::from(size.0[r]));
        }
    }

    pub fn seconds(&self, uptime: Duration) -> Total {
        self.at(uptime).map(|sum| (sum / 1000.0) as u64)
    }

    fn at(&self, uptime: Duration) -> [f64; Size::RESOURCES] {
        let since = uptime.saturating_sub(self.changed).as_secs_f64() * 1000.0;
        from_fn(|r| self.sum[r] + since * self.held[r] as f64)
    }
}
