//! Which applications may start: those under every limit on running applications, whose masters
//! the [pools](super::pools) take.
//!
//! One user's applications in a leaf start by priority, and then in order. Users take turns, so one
//! with a thousand waiting jobs does not hold up another, unless the leaf does not go `by_user`.

mod followers;

use super::pools::{Crowded, Pools};
use super::saving::Urgency;
use super::{Central, count};
use crate::clock::Now;
use crate::message::Instruction;
use crate::queues::Hold;
use creel_engine::UserId;
use hashbrown::HashMap;
use std::collections::{BTreeMap, BTreeSet};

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

#[derive(Debug, Default)]
pub(super) struct Gate {
    waiting: BTreeMap<Group, BTreeSet<Rank>>,
    admitted: HashMap<Group, u32>,
    pub pools: Pools,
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
        }
        self.stop_waiting(app);
    }

    pub(super) fn stop_waiting(&mut self, app: u32) {
        let (group, rank) = self.standing(app);
        if let Some(waiting) = self.gate.waiting.get_mut(&group) {
            waiting.remove(&rank);
            if waiting.is_empty() {
                self.gate.waiting.remove(&group);
            }
        }
    }

    /// Starts all that may start: each group's first, from the group with the fewest running.
    pub(super) fn open_gate(&mut self, now: Now) {
        let mut turns: BTreeSet<_> =
            self.gate.waiting.keys().filter_map(|&group| self.turn(group)).collect();
        while let Some(turn @ (_, (_, app), group)) = turns.pop_first() {
            if self.turn(group) != Some(turn) {
                turns.extend(self.turn(group));
            } else if self.barrier(app).is_none() {
                self.start(app, now);
                turns.extend(self.turn(group));
            }
        }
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

    fn turn(&self, group: Group) -> Option<(u32, Rank, Group)> {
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
