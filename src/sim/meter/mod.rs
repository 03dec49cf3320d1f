//! What a replay measures, for each leaf queue and then for the whole tree.

mod fairness;
mod timeline;
mod waits;

pub use timeline::{Period, Timeline};
pub use waits::Waits;

use super::trace::Micros;
use creel_engine::{Cluster, RESOURCES, Resources, Totals, UserId};
use creel_manager::queues::{Queues, ROOT, Seat};
use std::collections::HashMap;

/// Shares are sampled whenever the run has grown by one part in this many, so their cost hardly
/// grows with its length.
const SAMPLE_PARTS: u64 = 512;

/// One user in one leaf.
pub type MemberId = usize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Finished,
    TimedOut,
    NeverRan,
}

#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// Jobs, by [`Outcome`].
    pub outcomes: [u64; 3],
    pub job_waits: Waits,
    pub container_waits: Waits,
    /// Each resource's amount times the time for which it was held.
    pub busy: [f64; RESOURCES],
    /// Containers that prefer a host, by [`Nearness`](super::site::Nearness).
    pub nearness: [u64; 3],
    pub preempted: u64,
    /// Thousandths of a core times the time for which they had run.
    pub lost: f64,
    /// Its users' fair shares over time, and how much of those they held.
    pub due: f64,
    pub got: f64,
    /// Empty unless a page is to show it.
    pub timeline: Timeline,
}

impl Tally {
    fn add(&mut self, other: &Self) {
        fn each<T: Copy + std::ops::AddAssign>(sums: &mut [T], parts: &[T]) {
            sums.iter_mut().zip(parts).for_each(|(sum, &part)| *sum += part);
        }
        each(&mut self.outcomes, &other.outcomes);
        each(&mut self.busy, &other.busy);
        each(&mut self.nearness, &other.nearness);
        self.job_waits.add(&other.job_waits);
        self.container_waits.add(&other.container_waits);
        self.preempted += other.preempted;
        self.lost += other.lost;
        self.due += other.due;
        self.got += other.got;
        self.timeline.add(&other.timeline);
    }
}

#[derive(Debug)]
struct Member {
    queue: usize,
    weight: f64,
    maximum: Option<Totals>,
    held: Totals,
    /// What it holds and what it waits for.
    wanted: Totals,
    is_active: bool,
}

#[derive(Debug, Default)]
pub struct Meter {
    start: Micros,
    now: Micros,
    last_release: Micros,
    sampled: Micros,
    has_timelines: bool,
    members: Vec<Member>,
    numbers: HashMap<(usize, UserId), MemberId>,
    /// All members that want anything, and some that no longer do.
    active: Vec<MemberId>,
    /// By queue.
    tallies: Vec<Tally>,
}

fn times(size: &Resources, count: i64) -> Totals {
    Totals(size.0.map(|amount| i64::from(amount) * count))
}

impl Meter {
    pub fn new(start: Micros, has_timelines: bool) -> Self {
        let tallies = vec![Tally::default()];
        Self {
            start,
            now: start,
            last_release: start,
            sampled: start,
            has_timelines,
            tallies,
            ..Self::default()
        }
    }

    /// Moves the clock over a time in which nothing changes.
    pub fn advance(&mut self, to: Micros, queues: &Queues, cluster: &Cluster) {
        self.now = to;
        if to - self.sampled >= (to - self.start) / SAMPLE_PARTS {
            let time = (to - std::mem::replace(&mut self.sampled, to)) as f64;
            self.active.retain(|&member| {
                let member = &mut self.members[member];
                member.is_active = member.wanted != Totals::default();
                member.is_active
            });
            let members: Vec<_> = self.active.iter().map(|&member| &self.members[member]).collect();
            for (member, (held, due)) in
                members.iter().zip(fairness::shares(&members, queues, cluster))
            {
                self.tallies[member.queue].due += due * time;
                self.tallies[member.queue].got += held.min(due) * time;
            }
        }
    }

    pub fn submit(&mut self, seat: Seat, queues: &Queues, capacity: &Totals) -> MemberId {
        *self.numbers.entry((seat.queue, seat.user)).or_insert_with(|| {
            let (queue, user) = (&queues[seat.queue], queues.user_name(seat.user));
            let own_cap = queue.terms.caps_for(user).iter().find(|cap| cap.per_user);
            self.tallies.resize_with(self.tallies.len().max(seat.queue + 1), Tally::default);
            self.members.push(Member {
                queue: seat.queue,
                weight: queue.config.users.get(user).map_or(1.0, |user| user.weight),
                maximum: own_cap.map(|cap| cap.quota.ceiling(capacity)),
                held: Totals::default(),
                wanted: Totals::default(),
                is_active: false,
            });
            self.members.len() - 1
        })
    }

    pub fn tally(&mut self, member: MemberId) -> &mut Tally {
        &mut self.tallies[self.members[member].queue]
    }

    /// Counts containers that are asked for or, if negative, no longer are.
    pub fn wait(&mut self, number: MemberId, size: &Resources, count: i64) {
        let member = &mut self.members[number];
        member.wanted = member.wanted + times(size, count);
        if !std::mem::replace(&mut member.is_active, true) {
            self.active.push(number);
        }
    }

    pub fn grant(&mut self, member: MemberId, size: &Resources, count: u32) {
        let member = &mut self.members[member];
        member.held = member.held + times(size, count.into());
    }

    /// Counts containers that are granted for the first time, and were wanted since `ready`.
    pub fn end_wait(&mut self, member: MemberId, ready: Micros, count: u32) {
        let (at, wait, has_timelines) =
            (self.now - self.start, self.now - ready, self.has_timelines);
        let tally = self.tally(member);
        tally.container_waits.record(wait, count);
        if has_timelines {
            tally.timeline.grant(at, wait, count);
        }
    }

    pub fn release(&mut self, number: MemberId, size: &Resources, count: u32, started: Micros) {
        let (member, amounts) = (&mut self.members[number], times(size, count.into()));
        (member.held, member.wanted) = (member.held - amounts, member.wanted - amounts);
        for (busy, amount) in self.tallies[member.queue].busy.iter_mut().zip(amounts.0) {
            *busy += amount as f64 * (self.now - started) as f64;
        }
        if self.has_timelines {
            let (timeline, [memory, cpu, ..]) =
                (&mut self.tallies[member.queue].timeline, amounts.0);
            timeline.hold([memory, cpu], started - self.start, self.now - self.start);
        }
        self.last_release = self.now;
    }

    pub fn end(&mut self, member: MemberId, outcome: Outcome) {
        self.tally(member).outcomes[outcome as usize] += 1;
    }

    /// From the first submission to the last container's end.
    pub fn makespan(&self) -> Micros {
        self.last_release - self.start
    }

    /// The root and every queue that had a job, each with all that is beneath it.
    pub fn by_queue(mut self, queues: &Queues) -> Vec<(String, Tally)> {
        for number in (0..self.tallies.len()).rev() {
            if let Some(parent) = queues[number].parent {
                let (above, own) = self.tallies.split_at_mut(number);
                above[parent].add(&own[0]);
            }
        }
        let used = queues.iter().filter_map(|(number, queue)| {
            let tally = std::mem::take(self.tallies.get_mut(number)?);
            (number == ROOT || tally.outcomes != [0; 3]).then(|| (queue.config.path.clone(), tally))
        });
        used.collect()
    }
}
