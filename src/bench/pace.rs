//! Asks that come at random moments, at a mean rate, whether or not earlier ones are answered.
//!
//! A wait counts from when its ask was due. So a stall that holds up the asker too is not hidden.

use hdrhistogram::Histogram;
use std::time::{Duration, Instant};

#[derive(Debug)]
pub struct Pace {
    rng: fastrand::Rng,
    start: Instant,
    /// In nanoseconds, as is every time here. They count from `start`.
    mean_gap: f64,
    next: f64,
    pub waits: Histogram<u64>,
}

/// For times in nanoseconds.
pub fn histogram() -> Histogram<u64> {
    Histogram::new(3).expect("three digits are allowed")
}

impl Pace {
    pub fn new(per_second: f64, rng: fastrand::Rng) -> Self {
        let (start, mean_gap) = (Instant::now(), 1e9 / per_second);
        Self { rng, start, mean_gap, next: 0.0, waits: histogram() }
    }

    pub fn now(&self) -> u64 {
        self.start.elapsed().as_nanos() as u64
    }

    /// When the next ask was due, if that is no later than `now`.
    #[inline]
    pub fn take_due(&mut self, now: u64) -> Option<u64> {
        let due = Some(self.next as u64).filter(|&due| due <= now)?;
        self.next -= self.mean_gap * (1.0 - self.rng.f64()).ln();
        Some(due)
    }

    pub fn until_next(&self) -> Duration {
        Duration::from_nanos((self.next as u64).saturating_sub(self.now()))
    }

    #[inline]
    pub fn note_grant(&mut self, due: u64, now: u64) {
        self.waits.record(now.saturating_sub(due)).expect("it grows as it must");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn asks_keep_their_rate_and_their_times_however_late_they_are_taken() {
        let mut pace = Pace::new(5000.0, fastrand::Rng::with_seed(1));
        let dues = Vec::from_iter(std::iter::from_fn(|| pace.take_due(10_000_000_000)));
        assert!((49_000..51_000).contains(&dues.len()) && dues.is_sorted(), "{}", dues.len());
        assert!((4_900_000_000..5_100_000_000).contains(&dues[dues.len() / 2]));
    }
}
