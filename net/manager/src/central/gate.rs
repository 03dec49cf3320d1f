//! Which applications may start: those under every limit on running applications, whose masters
//! the [pools](super::pools) take.
//!
//! One user's applications in a leaf start by priority, and then in order. Users take turns, so one
//! with a thousand waiting jobs does not hold up another, unless the leaf does not go `by_user`.

mod followers;
mod lots;

use super::pools::{Crowded, Pools, pools_over};
use super::saving::Urgency;
use super::{Central, count};
use crate::bounds::Bounds;
use crate::clock::Now;
use crate::message::Instruction;
use crate::queues::{Hold, Scope, Seat};
use creel_engine::{Totals, UserId};
use hashbrown::HashMap;
use lots::{Limit, Lot, Lots};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// Applications that the same limits hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Group {
    queue: usize,
    user: UserId,
    /// The label of their masters, unless their submitters run those.
    masters: Option<u16>,
}

/// A priority and an application's number.
type Rank = (i16, u32);
/// How many a group has running, and its first application. The least goes first.
type Turn = (u32, Rank, Group);

#[derive(Debug, Default)]
pub(super) struct Gate {
    waiting: BTreeMap<Group, BTreeSet<Rank>>,
    admitted: HashMap<Group, u32>,
    pub pools: Pools,
    lots: Lots,
    /// The cluster as it was when the gate last opened, which gave the pools their sizes.
    cluster: (Totals, Arc<Bounds>),
}

/// What keeps an application from starting.
#[derive(Debug)]
pub(super) enum Barrier {
    Running(Hold),
    Masters(Box<Crowded>),
}

impl Central {
    /// Gives an application its place: in line, or in the pools if it has started. Whatever changes
    /// its queue, priority, label or limits must come between `leave_gate` and this.
    pub(super) fn enter_gate(&mut self, app: u32) {
        let (group, rank) = self.standing(app);
        self.gate.lots.retry(group);
        if self.apps.table[&app].seat.running {
            count(&mut self.gate.admitted, group, 1);
            self.book_master(app, 1);
        } else if !self.apps.table[&app].is_decided() && self.apps.table[&app].after.is_empty() {
            self.gate.waiting.entry(group).or_default().insert(rank);
        }
    }

    /// Gives up an application's place, whether it has started or still waits.
    pub(super) fn leave_gate(&mut self, app: u32) {
        if self.apps.table[&app].seat.running {
            let group = self.standing(app).0;
            count(&mut self.gate.admitted, group, -1);
            self.book_master(app, -1);
            self.ease_limits_over(app);
        }
        self.stop_waiting(app);
    }

    pub(super) fn stop_waiting(&mut self, app: u32) {
        let (group, rank) = self.standing(app);
        if let Some(waiting) = self.gate.waiting.get_mut(&group) {
            self.gate.lots.retry(group);
            waiting.remove(&rank);
            if waiting.is_empty() {
                self.gate.waiting.remove(&group);
            }
        }
    }

    fn ease_limits_over(&mut self, app: u32) {
        let (app, lots) = (&self.apps.table[&app], &mut self.gate.lots);
        let Seat { queue: leaf, user, .. } = app.seat;
        lots.ease(Limit::Running(None, Some(user)));
        for (queue, _) in self.queues.lineage(leaf) {
            lots.ease(Limit::Running(Some(queue), None));
            lots.ease(Limit::Running(Some(queue), Some(user)));
        }
        pools_over(app).for_each(|(pool, _)| lots.ease(Limit::Pool(pool)));
        // The leaf's next master will be its first, of which every pool asks less.
        if self.queues[leaf].running == 1 && self.can_preempt(leaf) {
            let least = Group { queue: leaf, user: UserId(0), masters: None };
            let groups = self.gate.waiting.range(least..).map(|(&group, _)| group);
            groups.take_while(|group| group.queue == leaf).for_each(|it| self.gate.lots.retry(it));
        }
    }

    /// Starts all that may start: each group's first, from the group with the fewest running.
    pub(super) fn open_gate(&mut self, now: Now) {
        let (capacity, bounds) = (*self.engine.capacity(), self.nodes.running_bounds());
        if capacity != self.gate.cluster.0 || !Arc::ptr_eq(bounds, &self.gate.cluster.1) {
            self.gate.cluster = (capacity, bounds.clone());
            self.gate.lots.ease_pools();
        }
        let mut turns = BTreeMap::new();
        loop {
            let due = self.gate.lots.take_due().into_iter();
            turns.extend(due.filter_map(|(group, from)| Some((self.turn(group)?, from))));
            let Some((turn @ (_, (_, app), group), from)) = turns.pop_first() else { break };
            if self.turn(group) != Some(turn) {
                turns.extend(self.turn(group).map(|turn| (turn, from)));
                continue;
            }
            let lot = self.barrier(app).map(|barrier| self.lot(group, barrier));
            match lot {
                Some(lot) => self.gate.lots.park(lot, turn),
                None => self.start(app, now),
            }
            if let Some(from) = from.filter(|&from| Some(from) != lot) {
                self.gate.lots.retry_first(from);
            }
        }
        let mut firsts = self.gate.waiting.values().filter_map(BTreeSet::first);
        debug_assert!(firsts.all(|&(_, app)| self.barrier(app).is_some()), "one could start");
    }

    fn lot(&self, Group { queue: leaf, user, .. }: Group, barrier: Barrier) -> Lot {
        let running = |queue, user| (Limit::Running(queue, user), None);
        let (limit, demand) = match barrier {
            Barrier::Running(hold) => match hold.scope {
                Scope::Queue(queue) => running(Some(queue), None),
                Scope::UserInQueue(queue) => running(Some(queue), Some(user)),
                Scope::EachUser | Scope::NamedUser => running(None, Some(user)),
            },
            Barrier::Masters(pool) => (Limit::Pool(pool.id), Some(pool.demand)),
        };
        Lot { limit, leaf: (!self.queues[leaf].config.is_by_user()).then_some(leaf), demand }
    }

    /// What holds the first in a waiting application's line, and which application that is.
    pub(super) fn barrier_before(&self, app: u32) -> Option<(u32, Barrier)> {
        let &(_, first) = self.gate.waiting.get(&self.standing(app).0)?.first()?;
        Some((first, self.barrier(first)?))
    }

    fn barrier(&self, app: u32) -> Option<Barrier> {
        let is_first = !self.gate.admitted.contains_key(&self.standing(app).0);
        let running = self.queues.hold(self.apps.table[&app].seat).map(Barrier::Running);
        running.or_else(|| Some(Barrier::Masters(Box::new(self.crowded(app, is_first)?))))
    }

    fn start(&mut self, number: u32, now: Now) {
        self.stop_waiting(number);
        let app = self.apps.table.get_mut(&number).expect("it waits");
        self.queues.start(&mut app.seat);
        let master = app.master;
        self.enter_gate(number);
        match master {
            Some(_) => self.instruct(number, Instruction::Begin { attempt: 1, master }),
            None => {
                self.instruct(number, Instruction::Proceed);
                self.start_clock(number, now);
                self.save(number, Urgency::Prompt);
            }
        }
    }

    fn turn(&self, group: Group) -> Option<Turn> {
        let queue = &self.queues[group.queue];
        let running = match queue.config.is_by_user() {
            true => self.gate.admitted.get(&group).copied().unwrap_or(0),
            false => queue.running,
        };
        Some((running, *self.gate.waiting.get(&group)?.first()?, group))
    }

    fn standing(&self, number: u32) -> (Group, Rank) {
        let app = &self.apps.table[&number];
        let masters = app.master.map(|_| app.label);
        (Group { queue: app.seat.queue, user: app.seat.user, masters }, (app.priority, number))
    }
}
