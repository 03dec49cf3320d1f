//! Waiting groups, each parked at the limit that holds it.
//!
//! Those in one *lot* would all get the same answer from that limit. So when it gives way, only each
//! lot's first is tried, and neither a submit nor an end costs more for the many that wait.

use super::{Group, Turn};
use crate::central::pools::{Demand, PoolId};
use creel_engine::UserId;
use hashbrown::HashMap;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Limit {
    /// On running applications: a queue's, a user's in a queue, or a user's.
    Running(Option<usize>, Option<UserId>),
    Pool(PoolId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Lot {
    pub limit: Limit,
    /// Their leaf, if it is not `by_user`: its groups' turns all move together.
    pub leaf: Option<usize>,
    /// What each asks of a pool.
    pub demand: Option<Demand>,
}

#[derive(Debug, Default)]
pub(super) struct Lots {
    /// None is empty.
    parked: BTreeMap<Lot, BTreeSet<Turn>>,
    spots: HashMap<Group, (Lot, Turn)>,
    /// The limits that may have given way.
    eased: BTreeSet<Limit>,
    /// The groups to be tried, each with the lot whose first it was.
    due: BTreeMap<Group, Option<Lot>>,
}

impl Lots {
    pub fn park(&mut self, lot: Lot, (running, rank, group): Turn) {
        let turn = (if lot.leaf.is_some() { 0 } else { running }, rank, group);
        self.parked.entry(lot).or_default().insert(turn);
        self.spots.insert(group, (lot, turn));
    }

    /// Has a group tried again, since its first application or its turn may have changed.
    pub fn retry(&mut self, group: Group) {
        if let Some((lot, turn)) = self.spots.remove(&group) {
            let turns = self.parked.get_mut(&lot).expect("it is parked there");
            turns.remove(&turn);
            if turns.is_empty() {
                self.parked.remove(&lot);
            }
        }
        self.due.entry(group).or_default();
    }

    pub fn retry_first(&mut self, lot: Lot) {
        if let Some(&(.., group)) = self.parked.get(&lot).and_then(BTreeSet::first) {
            self.retry(group);
            self.due.insert(group, Some(lot));
        }
    }

    pub fn ease(&mut self, limit: Limit) {
        if self.from(limit).next().is_some_and(|lot| lot.limit == limit) {
            self.eased.insert(limit);
        }
    }

    pub fn ease_pools(&mut self) {
        let pools = self.parked.keys().rev().map(|lot| lot.limit);
        self.eased.extend(pools.take_while(|limit| matches!(limit, Limit::Pool(_))));
    }

    /// Takes the groups that may now be able to start. The caller starts or parks each.
    pub fn take_due(&mut self) -> BTreeMap<Group, Option<Lot>> {
        while let Some(limit) = self.eased.pop_first() {
            let lots = Vec::from_iter(self.from(limit).take_while(|lot| lot.limit == limit));
            lots.into_iter().for_each(|lot| self.retry_first(lot));
        }
        std::mem::take(&mut self.due)
    }

    fn from(&self, limit: Limit) -> impl Iterator<Item = Lot> {
        self.parked.range(Lot { limit, leaf: None, demand: None }..).map(|(&lot, _)| lot)
    }
}
