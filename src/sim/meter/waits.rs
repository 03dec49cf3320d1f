//! Exact quantiles of waits. Many containers share one, so each is kept with its count.

use crate::sim::trace::Micros;

#[derive(Clone, Debug, Default)]
pub struct Waits(Vec<(Micros, u64)>);

impl Waits {
    pub fn record(&mut self, wait: Micros, count: u32) {
        match self.0.last_mut() {
            Some((last, so_far)) if *last == wait => *so_far += u64::from(count),
            _ if count > 0 => self.0.push((wait, count.into())),
            _ => {}
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.0.extend(&other.0);
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|&(_, count)| count).sum()
    }

    /// For each percentage, the least wait that so many did not pass.
    pub fn percentiles<const N: usize>(mut self, percents: [u64; N]) -> [Option<Micros>; N] {
        self.0.sort_unstable_by_key(|&(wait, _)| wait);
        let all = self.count();
        percents.map(|percent| {
            let mut seen = 0;
            self.0.iter().find_map(|&(wait, count)| {
                seen += count;
                (seen * 100 >= all * percent).then_some(wait)
            })
        })
    }
}
