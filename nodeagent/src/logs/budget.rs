//! How much room logs may take: what the settings say, or less on a disk that has less.
//!
//! Logs that filled their disk could not be archived to it, and so would never leave.

use super::Settings;
use super::disk::SEGMENT_BYTES;
use super::serve::TAKEN_STEP;
use std::time::{Duration, Instant};

/// How far a new container may write ahead of its attached reader while the node is short of room.
const CROWDED_WINDOW: u64 = 2 * TAKEN_STEP;
/// How soon after logs have grown their total is checked, and how long a measure of the disk holds.
const CHECK: Duration = Duration::from_millis(100);
/// However full the disk is, so little is not worth giving up.
const MIN_ROOM: u64 = 8 << 20;

#[derive(Debug)]
pub struct Budget {
    max_per_node: u64,
    half_log: u64,
    /// The logs' part of the disk.
    room: u64,
    measured: Option<Instant>,
    /// What has been added since the last check.
    grown: u64,
    /// Whether the logs take over half of what they may.
    crowded: bool,
}

impl Budget {
    pub fn new(settings: &Settings) -> Self {
        let (max_per_node, half_log) = (settings.node_bytes(), settings.half_log());
        Self { max_per_node, half_log, room: u64::MAX, measured: None, grown: 0, crowded: false }
    }

    pub fn is_stale(&self, now: Instant) -> bool {
        self.measured.is_none_or(|at| at + CHECK <= now)
    }

    /// Logs may take half of what they hold and is free. When something else fills the disk they
    /// stop growing, but give up nothing for it.
    pub fn measure(&mut self, held: u64, free: u64, now: Instant) {
        self.room = (held.saturating_add(free) / 2).max(self.room.min(held)).max(MIN_ROOM);
        self.measured = Some(now);
    }

    /// What all logs may add up to.
    pub fn bound(&self) -> u64 {
        self.max_per_node.min(self.room)
    }

    /// How many bytes a new container keeps of a stream's start, and of its end.
    pub fn half_log(&self) -> u64 {
        self.half_log.min(self.room / 4 / SEGMENT_BYTES * SEGMENT_BYTES)
    }

    /// How far the last of so many containers may write ahead of its attached reader.
    pub fn window(&self, writers: u64) -> u64 {
        let share = if self.crowded { 0 } else { self.room / 8 / writers };
        share.min(self.half_log).max(CROWDED_WINDOW)
    }

    /// Returns how soon the total must be checked. A flood would fill a small disk before a timer.
    pub fn grow(&mut self, bytes: u64) -> Duration {
        self.grown += bytes;
        if self.grown > self.room / 16 { Duration::ZERO } else { CHECK }
    }

    pub fn checked(&mut self, held: u64) {
        (self.grown, self.crowded) = (0, held > self.bound() / 2);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bound after each measure of what is held and free, all in MiB.
    fn bounds<const N: usize>(measures: [(u64, u64); N]) -> [u64; N] {
        let mut budget = Budget::new(&Settings::default());
        measures.map(|(held, free)| {
            budget.measure(held << 20, free << 20, Instant::now());
            budget.bound() >> 20
        })
    }

    #[test]
    fn logs_take_half_of_a_small_disk_and_give_back_what_they_took_past_it() {
        assert_eq!(bounds([(0, 1 << 20), (0, 100), (70, 30), (50, 50)]), [16 << 10, 50, 50, 50]);
    }

    #[test]
    fn a_disk_that_something_else_fills_costs_no_log() {
        assert_eq!(bounds([(0, 100), (30, 0), (35, 0), (0, 0), (0, 100)]), [50, 30, 30, 8, 50]);
    }
}
