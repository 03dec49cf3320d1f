//! A scheduler's rules, written as plain scans with no index and no thought for speed.
//!
//! It makes no choice of its own, since ties may go either way. It says which grants are allowed.

use creel_engine::{Level, QueueSpec, Quota};
use std::collections::BTreeMap;
use std::time::Duration;

pub type Amounts = [i64; 3];

pub fn fits(need: Amounts, room: Amounts) -> bool {
    (0..3).all(|r| need[r] <= room[r])
}

fn sum(all: impl Iterator<Item = Amounts>) -> Amounts {
    all.fold([0; 3], |sum, one| std::array::from_fn(|r| sum[r] + one[r]))
}

/// A queue, a user in a queue, or an application.
pub struct Account {
    pub parent: Option<usize>,
    pub level: Level,
    pub spec: QueueSpec,
    pub barred_nodes: Vec<u32>,
    pub barred_racks: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct Node {
    pub rack: u32,
    pub capacity: Amounts,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub place: u32,
    pub left: u32,
    pub open: bool,
}

#[derive(Clone, Debug)]
pub struct Ask {
    pub app: usize,
    pub size: Amounts,
    pub remaining: i64,
    pub priority: i32,
    pub nodes: Vec<Row>,
    pub racks: Vec<Row>,
    pub relax: bool,
    pub since: Duration,
}

pub struct Container {
    pub app: usize,
    pub node: u32,
    pub size: Amounts,
}

/// How well a node suits an ask; less is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    ListedNode,
    ListedRack,
    BesideListedNode,
    Elsewhere,
}

#[derive(Default)]
pub struct Reference {
    pub accounts: Vec<Account>,
    pub nodes: BTreeMap<u32, Node>,
    pub last_racks: BTreeMap<u32, u32>,
    pub asks: Vec<Ask>,
    pub containers: BTreeMap<creel_engine::ContainerId, Container>,
    pub delay: Duration,
    pub now: Duration,
    pub fifo: bool,
}

impl Reference {
    /// An account and its ancestors.
    pub fn lineage(&self, account: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(account), |&account| self.accounts[account].parent)
    }

    fn capacity(&self) -> Amounts {
        sum(self.nodes.values().map(|node| node.capacity))
    }

    fn used(&self, account: usize) -> Amounts {
        let beneath =
            self.containers.values().filter(|c| self.lineage(c.app).any(|a| a == account));
        sum(beneath.map(|container| container.size))
    }

    pub fn has_room(&self, node: u32, size: Amounts) -> bool {
        let held = self.containers.values().filter(|container| container.node == node);
        fits(sum(held.map(|container| container.size).chain([size])), self.nodes[&node].capacity)
    }

    fn resolve(&self, quota: Quota, left_out: i64) -> Amounts {
        std::array::from_fn(|r| match quota {
            Quota::Fraction(fraction) => (self.capacity()[r] as f64 * fraction) as i64,
            Quota::Amounts(amounts) => amounts[r].map_or(left_out, |amount| amount as i64),
        })
    }

    pub fn is_within_limits(&self, ask: &Ask) -> bool {
        self.lineage(ask.app).all(|account| {
            let Some(maximum) = self.accounts[account].spec.maximum else { return true };
            let (limit, used) = (self.resolve(maximum, i64::MAX), self.used(account));
            (0..3).all(|r| ask.size[r] == 0 || used[r] + ask.size[r] <= limit[r])
        })
    }

    /// `None` if locality or a blacklist bars the node.
    pub fn tier(&self, ask: &Ask, node: u32) -> Option<Tier> {
        let (rack, app) = (self.nodes[&node].rack, &self.accounts[ask.app]);
        let rack_row = ask.racks.iter().find(|row| row.place == rack);
        let listed = || ask.nodes.iter().filter(|row| row.left > 0).map(|row| row.place);
        let has_waited = |delays: u32| self.now >= ask.since + self.delay * delays;
        let to_rack = u32::from(!ask.nodes.is_empty());
        let to_any = to_rack + u32::from(!(ask.nodes.is_empty() && ask.racks.is_empty()));
        let beside = listed().any(|other| self.last_racks.get(&other) == Some(&rack));
        if app.barred_nodes.contains(&node) || app.barred_racks.contains(&rack) {
            None
        } else if listed().any(|other| other == node) && rack_row.is_none_or(|row| row.left > 0) {
            Some(Tier::ListedNode)
        } else if rack_row.is_some_and(|row| row.open && row.left > 0) && has_waited(to_rack) {
            Some(Tier::ListedRack)
        } else if ask.relax && rack_row.is_none() && beside && has_waited(to_rack) {
            Some(Tier::BesideListedNode)
        } else {
            let allowed = ask.relax && rack_row.is_none_or(|row| row.open) && has_waited(to_any);
            allowed.then_some(Tier::Elsewhere)
        }
    }

    /// The best tier at which an ask could be granted now.
    pub fn best_tier(&self, ask: &Ask) -> Option<Tier> {
        if ask.remaining == 0 || !self.is_within_limits(ask) {
            return None;
        }
        let roomy = self.nodes.keys().filter(|&&node| self.has_room(node, ask.size));
        roomy.filter_map(|&node| self.tier(ask, node)).min()
    }

    fn guarantee(&self, account: usize) -> Amounts {
        let children =
            (0..self.accounts.len()).filter(|&a| self.accounts[a].parent == Some(account));
        let below = sum(children.map(|child| self.guarantee(child)));
        let own =
            self.accounts[account].spec.guarantee.map_or([0; 3], |quota| self.resolve(quota, 0));
        std::array::from_fn(|r| own[r].max(below[r]))
    }

    /// Less is served first.
    fn rank(&self, account: usize) -> f64 {
        let used = self.used(account);
        let share = |of: Amounts| {
            let counted = (0..3).filter(|&r| of[r] > 0);
            counted.map(|r| used[r] as f64 / of[r] as f64).reduce(f64::max)
        };
        match share(self.guarantee(account)) {
            _ if self.fifo && self.accounts[account].level == Level::App => account as f64,
            Some(part) if part < 1.0 => part,
            _ => 1.0 + share(self.capacity()).unwrap_or(0.0) / self.accounts[account].spec.weight,
        }
    }

    /// Whether a lone shard must serve `a` before `b`.
    pub fn comes_before(&self, a: usize, b: usize) -> bool {
        let (first, second) = (&self.asks[a], &self.asks[b]);
        if first.app == second.app {
            // An ask that widens goes behind its equals that already had.
            let older = self.delay.is_zero() && a < b;
            return first.priority < second.priority || first.priority == second.priority && older;
        }
        let siblings =
            |&x: &usize, &y: &usize| x != y && self.accounts[x].parent == self.accounts[y].parent;
        self.lineage(first.app).any(|x| {
            self.lineage(second.app).any(|y| siblings(&x, &y) && self.rank(x) < self.rank(y) - 1e-9)
        })
    }
}
