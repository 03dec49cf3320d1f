//! A set of task indices, in space that follows the number of its unbroken stretches.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::Range;

/// Each stretch's first index, and the one after its last.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stretches(BTreeMap<u64, u64>);

impl Stretches {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn indices(&self) -> u64 {
        self.iter().map(|range| range.end - range.start).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<u64>> {
        self.0.iter().map(|(&first, &end)| first..end)
    }

    /// Adds indices, none of which it has.
    pub fn insert(&mut self, Range { start, end }: Range<u64>) {
        if start < end {
            let end = self.0.remove(&end).unwrap_or(end);
            let before = self.0.range(..start).next_back().filter(|&(_, &end)| end == start);
            self.0.insert(before.map_or(start, |(&first, _)| first), end);
        }
    }

    /// Removes the stretch that starts at `first`, and gives the index after it.
    pub fn pass(&mut self, first: u64) -> u64 {
        self.0.remove(&first).unwrap_or(first)
    }

    /// The indices below `end` that it lacks.
    pub fn gaps(&self, end: u64) -> Self {
        let (mut gaps, mut next) = (Self::default(), 0);
        for range in self.iter().chain(std::iter::once(end..end)) {
            gaps.insert(next..range.start);
            next = range.end;
        }
        gaps
    }
}
