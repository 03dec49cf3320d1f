//! One shard's stopwatch.

use super::{Counts, Holdings, Mark, Marks, tick};
use creel_wire::Histogram;
use creel_wire::profile::{Activity, Phase};
use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

const RECENT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(crate) struct Meter {
    pub frames: u64,
    pub relayed: u64,
    phases_ns: [u64; Phase::ALL.len()],
    turns: Histogram,
    /// When the clock was last read.
    lap: Duration,
    turn_began: Duration,
    /// The sleeps in which ticks have recently ended, each with all that had been done before it.
    sleeps: VecDeque<(Range<Duration>, Activity)>,
    marks: Marks,
}

impl Default for Meter {
    fn default() -> Self {
        let (phases_ns, turns, marks, sleep) = Default::default();
        let (lap, sleeps) = (Duration::ZERO, VecDeque::from([sleep]));
        Self { frames: 0, relayed: 0, phases_ns, turns, lap, turn_began: lap, sleeps, marks }
    }
}

impl Meter {
    /// Comes before anything else in a turn. It calls `holdings` at most once a tick.
    #[inline]
    pub fn begin_turn(
        &mut self,
        now: Duration,
        counts: &Counts,
        holdings: impl FnOnce() -> Holdings,
    ) {
        if tick(now) > tick(self.turn_began) {
            self.mark(now, counts, holdings());
        }
        self.turn_began = now;
        self.end(Phase::Idle, now);
    }

    /// Gives a phase all the time since the last one ended.
    #[inline]
    pub fn end(&mut self, phase: Phase, now: Duration) {
        self.phases_ns[phase as usize] += now.saturating_sub(self.lap).as_nanos() as u64;
        self.lap = now;
    }

    /// Ends a turn, with the phase that has just ended.
    #[inline]
    pub fn end_turn(&mut self) {
        self.turns.record(self.turn_so_far().as_micros() as u64);
    }

    /// Up to the end of the last phase.
    #[inline]
    pub fn turn_so_far(&self) -> Duration {
        self.lap.saturating_sub(self.turn_began)
    }

    #[cold]
    fn mark(&mut self, now: Duration, counts: &Counts, holdings: Holdings) {
        let total = self.total(counts, &holdings);
        let (_, before) = self.sleeps.back().expect("the last is always kept");
        let Activity { ends, waits, .. } = total.since(before);
        self.marks.push(Mark { ticks: tick(self.turn_began)..tick(now), holdings, ends, waits });
        self.sleeps.push_back((self.lap..now, total));
        self.sleeps.retain(|(sleep, _)| sleep.end + RECENT >= now);
    }

    pub fn total(&self, counts: &Counts, holdings: &Holdings) -> Activity {
        Activity {
            phases_ns: Phase::ALL.into_iter().zip(self.phases_ns).collect(),
            frames: self.frames,
            relayed: self.relayed,
            asks: counts.asks,
            ends: counts.waits.count() + counts.adopted - holdings.containers,
            waits: counts.waits.clone(),
            turns: self.turns.clone(),
        }
    }

    /// The last part of `total`.
    pub fn recent(&self, total: &Activity) -> Activity {
        let from = self.turn_began.saturating_sub(RECENT);
        let first = self.sleeps.iter().find(|(sleep, _)| sleep.end >= from);
        let (sleep, mut before) = first.expect("this tick began in one").clone();
        *before.phases_ns.entry(Phase::Idle).or_default() +=
            from.saturating_sub(sleep.start).as_nanos() as u64;
        total.since(&before)
    }

    pub fn take_marks(&mut self) -> Marks {
        std::mem::take(&mut self.marks)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::Now;
    use crate::profile::History;
    use creel_wire::metrics::{GetHistory, Sample};

    #[derive(Default)]
    struct Shard {
        meter: Meter,
        counts: Counts,
        holdings: Holdings,
    }

    impl Shard {
        /// A turn of 100 ms, in which so many are granted after a wait of 7 µs, and so many end.
        fn turn(&mut self, second: u64, grants: u64, ends: u64) {
            let now = Duration::from_secs(second);
            self.meter.begin_turn(now, &self.counts, || self.holdings);
            (0..grants).for_each(|_| self.counts.waits.record(7));
            self.holdings.containers = self.holdings.containers + grants - ends;
            self.meter.end(Phase::Schedule, now + Duration::from_millis(100));
            self.meter.end_turn();
        }
    }

    fn samples(shards: &mut [Shard], second: u64, get: GetHistory) -> Vec<Sample> {
        let mut history = History::default();
        for (index, shard) in shards.iter_mut().enumerate() {
            shard.turn(second, 0, 0);
            history.add(index, shard.meter.take_marks());
        }
        let uptime = Duration::from_secs(second);
        history.samples(&get, Now { uptime, unix: uptime + Duration::from_secs(1000) })
    }

    #[test]
    fn recent_activity_is_of_ten_seconds_however_long_the_sleep_before() {
        let mut shard = Shard::default();
        for (second, grants) in [(1, 500), (3600, 30), (3603, 10)] {
            shard.turn(second, grants, 1);
        }
        let total = shard.meter.total(&shard.counts, &shard.holdings);
        let recent = shard.meter.recent(&total);
        assert_eq!((total.grants(), total.ends, total.seconds()), (540, 3, 3603.1));
        assert_eq!((recent.grants(), recent.ends, recent.seconds()), (40, 2, 10.1));
        assert_eq!((recent.phases_ns[&Phase::Schedule], recent.turns.count()), (200_000_000, 2));
    }

    #[test]
    fn history_adds_up_the_shards_and_fills_their_sleeps() {
        let mut shards = [Shard::default(), Shard::default()];
        shards[0].turn(1, 10, 0);
        shards[0].turn(7, 0, 4);
        shards[1].turn(3, 2, 0);
        let brief =
            |s: &Sample| (s.at_ms, s.containers, s.grants_per_s, s.ends_per_s, s.wait_p50_us);
        let expected = [
            (1_002_000, 10, 5.0, 0.0, Some(7)),
            (1_004_000, 12, 1.0, 0.0, Some(7)),
            (1_006_000, 12, 0.0, 0.0, None),
            (1_008_000, 8, 0.0, 2.0, None),
        ];
        let found = samples(&mut shards, 9, GetHistory::default());
        assert_eq!(Vec::from_iter(found.iter().map(brief)), expected);
    }

    #[test]
    fn history_is_bounded_and_comes_in_as_few_points_as_are_asked_for() {
        let mut shard = Shard::default();
        (0..20_000).for_each(|second| shard.turn(second, 3, 3));
        assert!(shard.meter.marks.0.len() <= 1801 && shard.meter.sleeps.len() <= 7);
        let found = samples(&mut [shard], 20_000, GetHistory { span_ms: None, points: Some(90) });
        assert_eq!((found.len(), found[89].at_ms - found[0].at_ms), (90, 89 * 40_000));
        assert!(found.iter().all(|sample| sample.grants_per_s == 3.0));
    }
}
