//! Counts of durations, in buckets that are never more than an eighth wider than their start.

use serde::{Deserialize, Serialize};

/// Each doubling has this power of two of buckets.
const FINENESS: u32 = 3;
/// Longer times, of over twelve days, count as this.
const LONGEST_US: u64 = (1 << 40) - 1;

/// How many things took how long, in whole microseconds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Sparse", into = "Sparse")]
pub struct Histogram {
    /// Its last is never 0.
    counts: Vec<u64>,
    sum_us: u64,
}

/// A histogram as it is sent.
#[derive(Serialize, Deserialize)]
struct Sparse {
    sum_us: u64,
    /// As [`Histogram::buckets`] gives them.
    buckets: Vec<(u64, u64)>,
}

#[inline]
fn bucket(us: u64) -> usize {
    let us = us.min(LONGEST_US);
    let shift = (us | 1 << FINENESS).ilog2() - FINENESS;
    ((u64::from(shift) << FINENESS) + (us >> shift)) as usize
}

/// The longest time in a bucket.
fn top(bucket: usize) -> u64 {
    let shift = (bucket as u64 >> FINENESS).saturating_sub(1);
    ((bucket as u64 - (shift << FINENESS) + 1) << shift) - 1
}

impl Histogram {
    /// Counts one thing. It allocates only for a time longer than all before it.
    #[inline]
    pub fn record(&mut self, us: u64) {
        self.count_in(bucket(us), 1);
        self.sum_us = self.sum_us.wrapping_add(us);
    }

    #[inline]
    fn count_in(&mut self, bucket: usize, count: u64) {
        if bucket >= self.counts.len() {
            self.counts.resize(bucket + 1, 0);
        }
        self.counts[bucket] = self.counts[bucket].wrapping_add(count);
    }

    /// How many things it has counted.
    pub fn count(&self) -> u64 {
        self.counts.iter().fold(0, |sum, &count| sum.saturating_add(count))
    }

    /// What their times add up to.
    pub fn sum_us(&self) -> u64 {
        self.sum_us
    }

    /// The longest time and the count of each bucket that has any, shortest first.
    pub fn buckets(&self) -> impl Iterator<Item = (u64, u64)> {
        self.counts.iter().enumerate().filter(|&(_, &n)| n > 0).map(|(at, &n)| (top(at), n))
    }

    /// A time that this fraction of the things did not pass, unless there are none.
    pub fn quantile(&self, fraction: f64) -> Option<u64> {
        let mut left = (self.count() as f64 * fraction).ceil() as u64;
        let reaches = |&(_, count): &(u64, u64)| {
            left = left.saturating_sub(count);
            left == 0
        };
        self.buckets().find(reaches).map(|(top, _)| top)
    }

    /// Counts all that another has too.
    pub fn add(&mut self, other: &Self) {
        other.buckets().for_each(|(top, count)| self.count_in(bucket(top), count));
        self.sum_us = self.sum_us.wrapping_add(other.sum_us);
    }

    /// What it has counted since it was `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        let before = earlier.counts.iter().chain(std::iter::repeat(&0));
        let mut counts: Vec<_> =
            self.counts.iter().zip(before).map(|(now, then)| now.saturating_sub(*then)).collect();
        counts.truncate(counts.iter().rposition(|&count| count > 0).map_or(0, |last| last + 1));
        Self { counts, sum_us: self.sum_us.wrapping_sub(earlier.sum_us) }
    }
}

impl From<Histogram> for Sparse {
    fn from(histogram: Histogram) -> Self {
        Self { sum_us: histogram.sum_us, buckets: histogram.buckets().collect() }
    }
}

impl From<Sparse> for Histogram {
    fn from(Sparse { sum_us, buckets }: Sparse) -> Self {
        let mut histogram = Self { counts: Vec::new(), sum_us };
        for (top, count) in buckets.into_iter().filter(|&(_, count)| count > 0) {
            histogram.count_in(bucket(top), count);
        }
        histogram
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::{read_cbor, write_cbor};

    fn of(times: impl IntoIterator<Item = u64>) -> Histogram {
        let mut histogram = Histogram::default();
        times.into_iter().for_each(|us| histogram.record(us));
        histogram
    }

    #[test]
    fn buckets_meet_and_are_narrow() {
        for at in 0..bucket(LONGEST_US) {
            assert_eq!([bucket(top(at)), bucket(top(at) + 1)], [at, at + 1]);
            assert!(top(at + 1) - top(at) <= (top(at) + 1).div_ceil(8));
        }
        assert_eq!(top(bucket(u64::MAX)), LONGEST_US);
    }

    #[test]
    fn quantiles_are_never_too_short() {
        let histogram = of(1..=1000);
        let found = [0.0, 0.005, 0.5, 0.99, 1.0].map(|fraction| histogram.quantile(fraction));
        assert_eq!(found, [1, 5, 511, 1023, 1023].map(Some));
        assert_eq!((histogram.count(), histogram.sum_us()), (1000, 500_500));
        assert_eq!(Histogram::default().quantile(0.5), None);
    }

    #[test]
    fn it_adds_subtracts_and_travels() {
        let (short, long) = (of([3, 70]), of([70, 9_000_000]));
        let mut both = short.clone();
        both.add(&long);
        assert_eq!((both.since(&short), both.since(&long)), (long, short));
        let mut bytes = Vec::new();
        write_cbor(&mut bytes, &both);
        assert_eq!(read_cbor::<Histogram>(&bytes).unwrap(), both);
    }
}
