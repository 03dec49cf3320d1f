//! How much masters may book. Without this, masters would fill a cluster and then wait for ever for
//! room for their containers.
//!
//! The nodes of each label are a *pool*, and so is each hard limit. In every pool over it, a new
//! master must leave room for the largest container or gang that a running application has
//! announced, and masters together must keep to their share. A pool always takes one master.
//!
//! No room is left for a need that the pool is now too small for, as when a node has left, or that
//! one application would keep all others from starting.
//!
//! The default share never stops a user's first master in a queue. A leaf with a `masters_share`
//! keeps to that instead, for all its users together.
//!
//! The first master of a leaf with a guarantee need leave room only for its own containers, since
//! one that waited here could preempt nothing.

use super::apps::App;
use super::{Central, count};
use crate::Guarantee;
use crate::bounds::{shortfalls, totals};
use crate::queues::Cap;
use creel_engine::{Selector, Totals, UserId};
use creel_wire::Size;
use hashbrown::HashMap;

/// By default masters may book one part in this many of a pool's memory, and half of anything else.
const MEMORY_PARTS: i64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum PoolId {
    Label(u16),
    /// A queue's maximum, or one user's in it.
    Cap(usize, Option<UserId>),
    /// A leaf's `masters_share`.
    Share(usize),
}

#[derive(Debug, Default)]
struct Pool {
    masters: u32,
    booked: Totals,
    /// The part of that which the default share binds.
    by_default: Totals,
    /// How many of its applications have announced each largest need.
    announced: HashMap<[i64; Size::RESOURCES], u32>,
}

#[derive(Debug, Default)]
pub(super) struct Pools(HashMap<PoolId, Pool>);

/// All about an application that a pool's answer depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Demand {
    master: [i64; Size::RESOURCES],
    need: [i64; Size::RESOURCES],
    /// Whether it need leave room only for its own containers.
    is_owed: bool,
    /// Whether the default share binds it.
    is_bound: bool,
}

/// A pool that takes no further master.
#[derive(Debug)]
pub(super) struct Crowded {
    pub id: PoolId,
    pub demand: Demand,
    /// The hard limit that it is, if it is one.
    pub cap: Option<Cap>,
    pub rule: Rule,
    pub masters: u32,
    pub booked: Totals,
    /// The most that masters may book.
    pub limit: Totals,
    /// The resources in which one more would pass that.
    pub short: Vec<usize>,
}

#[derive(Debug)]
pub(super) enum Rule {
    /// This much must be left for containers.
    Room(Totals),
    DefaultShare,
    OwnShare,
}

/// The most of each resource that an application has said it will need at once.
fn largest_need(app: &App) -> [i64; Size::RESOURCES] {
    let needs = app.announced.iter().map(|need| need.total().0);
    needs.fold(Default::default(), most)
}

fn most(a: [i64; Size::RESOURCES], b: [i64; Size::RESOURCES]) -> [i64; Size::RESOURCES] {
    std::array::from_fn(|r| a[r].max(b[r]))
}

/// The pools over an application.
pub(super) fn pools_over(app: &App) -> impl Iterator<Item = (PoolId, Option<&Cap>)> {
    let own = app.limits.terms.masters_share.as_ref().map(|_| PoolId::Share(app.seat.queue));
    let id = |cap: &Cap| PoolId::Cap(cap.queue, cap.per_user.then_some(app.seat.user));
    let caps = app.limits.caps.iter().map(move |cap| (id(cap), Some(cap)));
    own.map(|own| (own, None)).into_iter().chain(caps).chain([(PoolId::Label(app.label), None)])
}

impl Central {
    /// The first pool that would not take an application's master, which may be its user's first.
    pub(super) fn crowded(&self, app: u32, is_first: bool) -> Option<Crowded> {
        let app = &self.apps.table[&app];
        let (master, terms) = (totals(&app.master?), &app.limits.terms);
        let leaf = app.seat.queue;
        let demand @ Demand { need, is_owed, is_bound, .. } = Demand {
            master: master.0,
            need: largest_need(app),
            is_owed: self.queues[leaf].running == 0 && self.can_preempt(leaf),
            is_bound: !is_first && terms.masters_share.is_none(),
        };
        pools_over(app).find_map(|(id, cap)| {
            let pool = self.gate.pools.0.get(&id)?;
            let test = |rule, booked: Totals, limit| {
                let mut short = shortfalls(&(booked + master), &limit);
                short.retain(|&r| booked.0[r] + master.0[r] > 0);
                (!short.is_empty()).then(|| Crowded {
                    id,
                    demand,
                    cap: cap.cloned(),
                    rule,
                    masters: pool.masters,
                    booked,
                    limit,
                    short,
                })
            };
            let capacity = self.engine.capacity();
            let whole = match (id, cap) {
                (_, Some(cap)) => cap.quota.ceiling(capacity),
                (PoolId::Label(label), _) => {
                    self.nodes.running_bounds().capacity_for(Selector { label, models: 0 })
                }
                _ => return test(Rule::OwnShare, pool.booked, terms.masters_limit(capacity)?),
            };
            let can_fit = |need: &_| shortfalls(&Totals(*need), &whole).is_empty();
            let others = pool.announced.keys().copied().filter(|_| !is_owed).filter(can_fit);
            let room = Totals(others.fold(need, most));
            let parts = |r| if r == 0 { MEMORY_PARTS } else { 2 };
            let share = Totals(std::array::from_fn(|r| whole.0[r] / parts(r)));
            let over_share = is_bound.then(|| test(Rule::DefaultShare, pool.by_default, share));
            over_share.flatten().or_else(|| test(Rule::Room(room), pool.booked, whole - room))
        })
    }

    pub(super) fn can_preempt(&self, leaf: usize) -> bool {
        self.config.preemption && self.queues[leaf].config.guarantee != Guarantee::None
    }

    /// Adds an application's master to its pools, or with a negative `by` takes it out.
    pub(super) fn book_master(&mut self, app: u32, by: i32) {
        let app = &self.apps.table[&app];
        let Some(master) = app.master else { return };
        let change = Totals(totals(&master).0.map(|amount| amount * i64::from(by)));
        for (id, _) in pools_over(app) {
            let pool = self.gate.pools.0.entry(id).or_default();
            pool.masters = pool.masters.strict_add_signed(by);
            pool.booked = pool.booked + change;
            if app.limits.terms.masters_share.is_none() {
                pool.by_default = pool.by_default + change;
            }
            count(&mut pool.announced, largest_need(app), by);
            if pool.masters == 0 {
                self.gate.pools.0.remove(&id);
            }
        }
    }
}
