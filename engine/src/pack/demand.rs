//! What has been asked for lately, as a forecast of what will be.

use crate::{Resources, Selector};
use std::collections::VecDeque;

/// How many containers are remembered.
const WINDOW: usize = 1024;
/// The most that one ask counts for, so that a huge one does not erase all the others.
const MOST_PER_ASK: usize = WINDOW / 8;
/// The most kinds in a summary.
const QUANTILES: usize = 128;

/// Containers that are alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Kind {
    pub size: Resources,
    pub selector: Selector,
}

#[derive(Debug, Default)]
pub(super) struct Demand {
    recent: VecDeque<Kind>,
    /// How many have come since the last summary.
    fresh: usize,
}

impl Demand {
    pub fn observe(&mut self, kind: Kind, count: u32) {
        for _ in 0..MOST_PER_ASK.min(count as usize) {
            if self.recent.len() == WINDOW {
                self.recent.pop_front();
            }
            self.recent.push_back(kind);
            self.fresh += 1;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.recent.is_empty()
    }

    /// Whether a quarter of the window is newer than the last summary.
    pub fn has_moved(&self) -> bool {
        self.fresh > self.recent.len() / 4
    }

    /// Typical kinds, each with its part of the demand.
    ///
    /// They are taken at even steps through the sorted window. Unlike a list of the commonest,
    /// that is as faithful when every ask has a size of its own.
    pub fn summarise(&mut self) -> Vec<(Kind, f32)> {
        self.fresh = 0;
        let mut sorted: Vec<&Kind> = self.recent.iter().collect();
        // Named resources, GPUs among them, decide most about where an ask can go.
        sorted.sort_unstable_by(|a, b| {
            let by_size = a.size.0.iter().rev().cmp(b.size.0.iter().rev());
            by_size.then(a.selector.cmp(&b.selector))
        });
        let steps = QUANTILES.min(sorted.len());
        let picks: Vec<&Kind> =
            (0..steps).map(|step| sorted[(2 * step + 1) * sorted.len() / (2 * steps)]).collect();
        let runs = picks.chunk_by(|a, b| a == b);
        runs.map(|run| (*run[0], run.len() as f32 / steps as f32)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cores(millicores: u32) -> Kind {
        Kind { size: Resources::new(1024, millicores), selector: Selector::default() }
    }

    #[test]
    fn a_summary_keeps_the_proportions_and_forgets_the_past() {
        let mut demand = Demand::default();
        (0..5000).for_each(|_| demand.observe(cores(7), 1));
        for _ in 0..WINDOW / 4 {
            demand.observe(cores(2), 3);
            demand.observe(cores(1), 1);
        }
        assert!(demand.has_moved());
        assert_eq!(demand.summarise(), [(cores(1), 0.25), (cores(2), 0.75)]);
        assert!(!demand.has_moved());
    }

    #[test]
    fn a_huge_ask_does_not_erase_the_others() {
        let mut demand = Demand::default();
        (0..WINDOW).for_each(|_| demand.observe(cores(1), 1));
        demand.observe(cores(2), u32::MAX);
        assert_eq!(demand.summarise(), [(cores(1), 0.875), (cores(2), 0.125)]);
    }

    #[test]
    fn distinct_sizes_are_not_outvoted_by_one_that_repeats() {
        let mut demand = Demand::default();
        demand.observe(cores(1), 128);
        (1000..1896).for_each(|millicores| demand.observe(cores(millicores), 1));
        let summary = demand.summarise();
        assert_eq!(summary[0], (cores(1), 0.125));
        assert_eq!(summary.len(), 1 + QUANTILES * 7 / 8);
    }
}
