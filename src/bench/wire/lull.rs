//! Telling a manager that has room for no ask from one that is only slow.

use crate::bench::workload::STUCK_AFTER;
use std::time::Instant;

pub struct Lull {
    /// When anything was last sent to the manager or heard from it.
    since: Instant,
    unanswered_releases: usize,
}

impl Lull {
    pub fn new(since: Instant) -> Self {
        Self { since, unanswered_releases: 0 }
    }

    pub fn note_releases(&mut self, count: usize, now: Instant) {
        self.unanswered_releases += count;
        self.since = now;
    }

    pub fn note_updates(&mut self, completions: usize, now: Instant) {
        self.unanswered_releases = self.unanswered_releases.saturating_sub(completions);
        self.since = now;
    }

    /// A manager that has yet to answer a release has yet to offer its room to the asks.
    pub fn is_stuck(&self, now: Instant) -> bool {
        self.unanswered_releases == 0 && now - self.since >= STUCK_AFTER
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_silence_after_every_answer_is_stuck() {
        let start = Instant::now();
        let (mut lull, at) = (Lull::new(start), |step: u32| start + STUCK_AFTER * step);
        lull.note_releases(3, at(0));
        lull.note_updates(2, at(5));
        assert!(!lull.is_stuck(at(10)));
        lull.note_updates(1, at(10));
        assert!(!lull.is_stuck(at(10)) && lull.is_stuck(at(11)));
    }
}
