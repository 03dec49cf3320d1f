//! When to look at a container: often while it is young or busy, and seldom while it sleeps.

use std::time::{Duration, Instant};

/// A task that ends sooner costs no look at all.
const FIRST: Duration = Duration::from_millis(25);
/// A pause is this many times as long as the look before it, so a vast tree is not costly to watch.
const THRIFT: u32 = 50;

/// The longest pauses between looks.
#[derive(Clone, Copy, Debug)]
pub struct Pauses {
    busy: Duration,
    asleep: Duration,
}

impl Pauses {
    /// Where the looks are all that stops a container.
    pub const ENFORCING: Self =
        Self { busy: Duration::from_millis(100), asleep: Duration::from_secs(5) };
    /// Where they only measure it.
    pub const MEASURING: Self =
        Self { busy: Duration::from_millis(500), asleep: Duration::from_secs(30) };
}

#[derive(Debug)]
pub struct Pace {
    longest: Pauses,
    started: Instant,
    last_busy: Instant,
    pub due: Instant,
}

impl Pace {
    pub fn new(longest: Pauses, now: Instant) -> Self {
        Self { longest, started: now, last_busy: now, due: now + FIRST }
    }

    /// A look has taken `cost` of CPU time, and found whether the container had run since the last.
    pub fn looked(&mut self, busy: bool, cost: Duration, now: Instant) {
        if busy {
            self.last_busy = now;
        }
        let usual = (now - self.started).clamp(FIRST, self.longest.busy);
        let pause = usual.max(now - self.last_busy).max(cost * THRIFT);
        self.due = now + pause.min(self.longest.asleep);
    }

    /// Something is about to happen, so the looks are to be as frequent as at the start.
    pub fn rouse(&mut self, now: Instant) {
        *self = Self::new(self.longest, now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn looks_in_a_minute(busy: bool, cost: Duration) -> usize {
        let start = Instant::now();
        let mut pace = Pace::new(Pauses::ENFORCING, start);
        let dues = std::iter::repeat_with(|| {
            pace.looked(busy, cost, pace.due);
            pace.due - start
        });
        dues.take_while(|&due| due <= Duration::from_secs(60)).count()
    }

    #[test]
    fn sleep_and_cost_make_looks_rare() {
        assert_eq!(looks_in_a_minute(true, Duration::ZERO), 601);
        assert_eq!(looks_in_a_minute(false, Duration::ZERO), 18);
        assert_eq!(looks_in_a_minute(true, Duration::from_millis(20)), 59);
    }
}
