//! A queue's usage and waits over time, in at most [`PERIODS`] equal periods. Their length doubles as
//! the run goes on. Times count from the run's start.

use crate::sim::trace::Micros;

const PERIODS: u64 = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Period {
    /// Memory and CPU, times the time for which they were held.
    pub busy: [f64; 2],
    /// How many containers were first granted, and the sum of their waits.
    pub granted: f64,
    pub waited: f64,
}

impl Period {
    fn plus(self, other: &Self) -> Self {
        let busy = [0, 1].map(|resource| self.busy[resource] + other.busy[resource]);
        Self { busy, granted: self.granted + other.granted, waited: self.waited + other.waited }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Timeline {
    /// A period is two to this power long.
    shift: u32,
    pub periods: Vec<Period>,
}

impl Timeline {
    pub fn period_length(&self) -> Micros {
        1 << self.shift
    }

    /// Makes it reach `time`, and gives that time's period.
    pub fn reach(&mut self, time: Micros) -> usize {
        while time >> self.shift >= PERIODS {
            let sum = |pair: &[Period]| pair.iter().fold(Period::default(), Period::plus);
            (self.shift, self.periods) =
                (self.shift + 1, self.periods.chunks(2).map(sum).collect());
        }
        let index = (time >> self.shift) as usize;
        self.periods.resize(self.periods.len().max(index + 1), Period::default());
        index
    }

    pub fn hold(&mut self, amounts: [i64; 2], from: Micros, to: Micros) {
        let last = self.reach(to);
        for index in (from >> self.shift) as usize..=last {
            let start = (index as Micros) << self.shift;
            let time = to.min(start.saturating_add(self.period_length())) - from.max(start);
            for (busy, amount) in self.periods[index].busy.iter_mut().zip(amounts) {
                *busy += amount as f64 * time as f64;
            }
        }
    }

    pub fn grant(&mut self, at: Micros, wait: Micros, count: u32) {
        let index = self.reach(at);
        self.periods[index].granted += f64::from(count);
        self.periods[index].waited += f64::from(count) * wait as f64;
    }

    pub fn add(&mut self, other: &Self) {
        for (index, period) in other.periods.iter().enumerate().rev() {
            let own = self.reach((index as Micros) << other.shift);
            self.periods[own] = self.periods[own].plus(period);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_lost_or_moved_as_periods_grow_or_queues_are_added() {
        let (mut early, mut late) = (Timeline::default(), Timeline::default());
        early.hold([0, 3], 2, 6);
        early.grant(2, 10, 2);
        late.hold([1, 0], 0, 1023);
        early.add(&late);
        assert_eq!((early.period_length(), early.periods.len()), (4, 256));
        assert_eq!(early.periods[0], Period { busy: [4.0, 6.0], granted: 2.0, waited: 20.0 });
        assert_eq!(
            [1, 2, 255].map(|at| early.periods[at].busy),
            [[4.0, 6.0], [4.0, 0.0], [3.0, 0.0]]
        );
    }
}
