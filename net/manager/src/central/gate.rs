//! Which applications may start a master. Without this, masters would fill a cluster and then wait
//! for ever for room for their containers.
//!
//! The cluster is a *pool*, and so is each hard limit. In every pool over it, a new master must leave
//! room for the largest container that any admitted application has announced, and masters together
//! must keep to their share. A pool always takes one master, and the share never stops a user's first
//! in a queue. Users take turns, so one with a thousand waiting jobs does not hold up another.

use super::{Central, count};
use crate::message::Instruction;
use creel_engine::{Resources, Totals};
use creel_wire::Size;
use hashbrown::HashMap;
use std::collections::{BTreeMap, BTreeSet};

/// Masters may book one part in this many of a pool's memory, and half of anything else.
const MEMORY_PARTS: i64 = 8;

/// A leaf queue and a user id.
type Group = (usize, u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum PoolId {
    Cluster,
    /// A queue's maximum, or one user's in it.
    Cap(usize, Option<u32>),
}

#[derive(Debug, Default)]
struct Pool {
    masters: Totals,
    /// How many admitted applications have each `largest`.
    announced: HashMap<Size, u32>,
}

/// What an application takes of each pool.
#[derive(Clone, Copy, Debug)]
pub(super) struct Claim {
    pub master: Size,
    /// The most of each resource that it has said one container will need.
    pub largest: Size,
}

#[derive(Debug, Default)]
pub(super) struct Gate {
    waiting: BTreeMap<Group, BTreeMap<u32, Claim>>,
    admitted: HashMap<u32, Claim>,
    admitted_by_group: HashMap<Group, u32>,
    pools: HashMap<PoolId, Pool>,
}

fn totals(size: &Size) -> Totals {
    Resources(size.0).into()
}

impl Pool {
    fn takes(&self, claim: &Claim, limit: &Totals, is_first: bool) -> bool {
        let masters = self.masters + totals(&claim.master);
        let fits = |r: usize| {
            let largest =
                self.announced.keys().fold(claim.largest.0[r], |most, size| most.max(size.0[r]));
            let share = limit.0[r] / if r == 0 { MEMORY_PARTS } else { 2 };
            masters.0[r] == 0
                || masters.0[r] + i64::from(largest) <= limit.0[r]
                    && (is_first || masters.0[r] <= share)
        };
        (0..Size::RESOURCES).all(fits)
    }
}

impl Central {
    /// Has an application's first attempt begin as soon as its master may start.
    pub(super) fn enter_gate(&mut self, app: u32, claim: Claim) {
        self.gate.waiting.entry(self.group(app)).or_default().insert(app, claim);
        self.open_gate();
    }

    /// Gives up an application's place, whether it was admitted or still waits.
    pub(super) fn leave_gate(&mut self, app: u32) {
        let group = self.group(app);
        if let Some(claim) = self.gate.admitted.remove(&app) {
            self.book_claim(group, &claim, -1);
        }
        self.stop_waiting(app);
        self.open_gate();
    }

    pub(super) fn stop_waiting(&mut self, app: u32) {
        let group = self.group(app);
        if let Some(waiting) = self.gate.waiting.get_mut(&group) {
            waiting.remove(&app);
            if waiting.is_empty() {
                self.gate.waiting.remove(&group);
            }
        }
    }

    /// Admits all that may start: each group's oldest, from the group with the fewest admitted.
    pub(super) fn open_gate(&mut self) {
        let mut turns: BTreeSet<_> =
            self.gate.waiting.keys().filter_map(|&group| self.turn(group)).collect();
        while let Some((admitted, app, group)) = turns.pop_first() {
            let claim = self.gate.waiting[&group][&app];
            let takes = |(id, limit)| {
                self.gate
                    .pools
                    .get(&id)
                    .is_none_or(|pool| pool.takes(&claim, &limit, admitted == 0))
            };
            if self.pools(group).into_iter().all(takes) {
                self.stop_waiting(app);
                self.gate.admitted.insert(app, claim);
                self.book_claim(group, &claim, 1);
                self.instruct(app, Instruction::Begin { attempt: 1, master: Some(claim.master) });
                turns.extend(self.turn(group));
            }
        }
    }

    fn turn(&self, group: Group) -> Option<(u32, u32, Group)> {
        let oldest = *self.gate.waiting.get(&group)?.keys().next()?;
        Some((self.gate.admitted_by_group.get(&group).copied().unwrap_or(0), oldest, group))
    }

    fn group(&self, app: u32) -> Group {
        let app = &self.apps.table[&app];
        (app.seat.queue, app.user.uid)
    }

    /// The pools over a group, with their limits.
    fn pools(&self, (queue, uid): Group) -> Vec<(PoolId, Totals)> {
        let capacity = self.engine.capacity();
        let caps = self.queues[queue].terms.caps.iter();
        let caps = caps.map(|cap| {
            (PoolId::Cap(cap.queue, cap.per_user.then_some(uid)), cap.quota.ceiling(capacity))
        });
        caps.chain([(PoolId::Cluster, *capacity)]).collect()
    }

    fn book_claim(&mut self, group: Group, claim: &Claim, by: i32) {
        count(&mut self.gate.admitted_by_group, group, by);
        for (id, _) in self.pools(group) {
            let pool = self.gate.pools.entry(id).or_default();
            pool.masters =
                pool.masters + Totals(totals(&claim.master).0.map(|amount| amount * i64::from(by)));
            count(&mut pool.announced, claim.largest, by);
            if pool.announced.is_empty() {
                self.gate.pools.remove(&id);
            }
        }
    }
}
