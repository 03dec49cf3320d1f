//! The shards' marks, added up into samples of any length.

use super::{Marks, TICK_MS, TICKS_KEPT};
use crate::clock::Now;
use creel_wire::Histogram;
use creel_wire::client::Total;
use creel_wire::metrics::{GetHistory, Sample};
use std::ops::Range;

const DEFAULT_POINTS: u32 = 300;

#[derive(Debug, Default)]
pub(crate) struct History {
    shards: Vec<Marks>,
}

impl History {
    pub fn add(&mut self, shard: usize, marks: Marks) {
        self.shards.resize_with(self.shards.len().max(shard + 1), Marks::default);
        marks.0.into_iter().for_each(|mark| self.shards[shard].push(mark));
    }

    pub fn samples(&self, get: &GetHistory, now: Now) -> Vec<Sample> {
        let ends = self.shards.iter().map(|marks| marks.0.back().map_or(0, |mark| mark.ticks.end));
        let end = ends.min().unwrap_or(0);
        let wanted = get.span_ms.map_or(TICKS_KEPT, |span| span.div_ceil(TICK_MS));
        let ticks = wanted.min(TICKS_KEPT).min(end);
        let each = ticks.div_ceil(get.points.unwrap_or(DEFAULT_POINTS).max(1).into()).max(1);
        // On multiples of their length, so that a chart's old points stay as they are.
        let samples = (end - ticks).div_ceil(each)..end / each;
        samples.map(|at| self.sample(at * each..(at + 1) * each, now)).collect()
    }

    fn sample(&self, ticks: Range<u64>, now: Now) -> Sample {
        let (mut sum, mut waits, mut ends) = (Sample::default(), Histogram::default(), 0);
        for (shard, Marks(marks)) in self.shards.iter().enumerate() {
            let first = marks.partition_point(|mark| mark.ticks.end <= ticks.start);
            for mark in marks.range(first..).take_while(|mark| mark.ticks.start < ticks.end) {
                let shared = mark.ticks.end.min(ticks.end) - mark.ticks.start.max(ticks.start);
                let add = |sums: &mut Total, amounts: creel_engine::Totals| {
                    let pairs = sums.iter_mut().zip(amounts.0);
                    pairs.for_each(|(sum, amount)| {
                        *sum = sum.saturating_add(shared.saturating_mul(amount.max(0) as u64))
                    });
                };
                add(&mut sum.used, mark.holdings.used);
                if shard == 0 {
                    add(&mut sum.capacity, mark.holdings.capacity);
                }
                sum.containers += shared * mark.holdings.containers;
                sum.pending += shared * mark.holdings.pending;
                if ticks.contains(&mark.ticks.start) {
                    waits.add(&mark.waits);
                    ends += mark.ends;
                }
            }
        }
        let count = ticks.end - ticks.start;
        let mean = |sum: u64| sum.saturating_add(count / 2) / count;
        let rate = |things: u64| things as f64 * 1000.0 / (count * TICK_MS) as f64;
        let started_ms = now.unix.saturating_sub(now.uptime).as_millis() as u64;
        Sample {
            at_ms: started_ms + ticks.end * TICK_MS,
            capacity: sum.capacity.map(mean),
            used: sum.used.map(mean),
            containers: mean(sum.containers),
            pending: mean(sum.pending),
            grants_per_s: rate(waits.count()),
            ends_per_s: rate(ends),
            wait_p50_us: waits.quantile(0.5),
            wait_p99_us: waits.quantile(0.99),
        }
    }
}
