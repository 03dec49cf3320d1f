//! A scheduler's rules, written as plain scans with no index and no thought for speed.
//!
//! It makes no choice of its own, since ties may go either way. It says which grants are allowed.

use creel_engine::{Guarantee, Level, Order, QueueSpec, Quota, Selector, Traits, UserId};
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
    /// A queue's.
    pub spec: QueueSpec,
    /// A user's or an application's.
    pub user: UserId,
    pub priority: i16,
    pub barred_nodes: Vec<u32>,
    pub barred_racks: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct Node {
    pub rack: u32,
    pub capacity: Amounts,
    pub traits: Traits,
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
    pub selector: Selector,
    pub is_gang: bool,
}

pub struct Container {
    pub app: usize,
    pub node: u32,
    pub size: Amounts,
    pub devices: u32,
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

    fn held_on(&self, node: u32) -> impl Iterator<Item = &Container> {
        self.containers.values().filter(move |container| container.node == node)
    }

    /// A mask of a node's GPUs that have room for their part of an amount.
    pub fn roomy_devices(&self, node: u32, gpu: i64) -> u32 {
        let taken = |device: i64| -> i64 {
            self.held_on(node)
                .filter(|held| held.devices >> device & 1 == 1)
                .map(|held| held.size[2].min(1000))
                .sum()
        };
        let devices = 0..self.nodes[&node].capacity[2] / 1000;
        devices
            .filter(|&device| taken(device) + gpu.min(1000) <= 1000)
            .map(|device| 1 << device)
            .sum()
    }

    pub fn has_room(&self, node: u32, size: Amounts) -> bool {
        let (held, capacity) =
            (sum(self.held_on(node).map(|held| held.size)), self.nodes[&node].capacity);
        (0..2).all(|r| size[r] == 0 || held[r] + size[r] <= capacity[r])
            && i64::from(self.roomy_devices(node, size[2]).count_ones()) * 1000 >= size[2]
    }

    /// The settings of the queue that an account is directly or, for an application, at all in.
    fn queue_above(&self, account: usize) -> &QueueSpec {
        let mut above = self.lineage(account).skip(1).map(|account| &self.accounts[account]);
        &above.find(|account| account.level == Level::Queue).unwrap_or(&self.accounts[0]).spec
    }

    fn weight_and_maximum(&self, account: usize) -> (f64, Option<Quota>) {
        let Account { level, ref spec, user, .. } = self.accounts[account];
        let own = self.queue_above(account).user(user);
        if level == Level::User { (own.weight, own.maximum) } else { (spec.weight, spec.maximum) }
    }

    fn resolve(&self, quota: Quota, left_out: i64) -> Amounts {
        std::array::from_fn(|r| match quota {
            Quota::Fraction(fraction) => (self.capacity()[r] as f64 * fraction) as i64,
            Quota::Amounts(amounts) => amounts[r].map_or(left_out, |amount| amount as i64),
        })
    }

    pub fn is_within_limits(&self, ask: &Ask) -> bool {
        self.lineage(ask.app).all(|account| {
            let Some(maximum) = self.weight_and_maximum(account).1 else { return true };
            let (limit, used) = (self.resolve(maximum, i64::MAX), self.used(account));
            (0..3).all(|r| ask.size[r] == 0 || used[r] + ask.size[r] <= limit[r])
        })
    }

    /// `None` if locality or a blacklist bars the node.
    pub fn tier(&self, ask: &Ask, node: u32) -> Option<Tier> {
        let (rack, app) = (self.nodes[&node].rack, &self.accounts[ask.app]);
        let rack_row = ask.racks.iter().find(|row| row.place == rack);
        let listed = || ask.nodes.iter().filter(|row| row.left > 0).map(|row| row.place);
        let has_waited = |delays: u32| ask.is_gang || self.now >= ask.since + self.delay * delays;
        let to_rack = u32::from(!ask.nodes.is_empty());
        let to_any = to_rack + u32::from(!(ask.nodes.is_empty() && ask.racks.is_empty()));
        let beside = listed().any(|other| self.last_racks.get(&other) == Some(&rack));
        let (Traits { label, lent, model }, wanted) = (self.nodes[&node].traits, ask.selector);
        let is_selected = (label == wanted.label || lent && wanted.label == 0)
            && (wanted.models == 0 || wanted.models & 1 << model != 0);
        if !is_selected || app.barred_nodes.contains(&node) || app.barred_racks.contains(&rack) {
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

    fn children(&self, account: usize) -> impl Iterator<Item = usize> {
        (0..self.accounts.len()).filter(move |&child| self.accounts[child].parent == Some(account))
    }

    fn fixed_guarantee(&self, account: usize) -> Amounts {
        let below = sum(self.children(account).map(|child| self.fixed_guarantee(child)));
        let own = self.accounts[account]
            .spec
            .guarantee
            .fixed()
            .map_or([0; 3], |quota| self.resolve(quota, 0));
        std::array::from_fn(|r| own[r].max(below[r]))
    }

    fn guarantee(&self, account: usize) -> Amounts {
        let Some(parent) = self.accounts[account].parent else { return self.capacity() };
        let (spec, fixed) =
            (|account: usize| &self.accounts[account].spec, self.fixed_guarantee(account));
        if spec(account).guarantee != Guarantee::ByWeight {
            return fixed;
        }
        let (sharers, others): (Vec<_>, Vec<_>) =
            self.children(parent).partition(|&child| spec(child).guarantee == Guarantee::ByWeight);
        let (whole, taken) = (
            self.guarantee(parent),
            sum(others.into_iter().map(|other| self.fixed_guarantee(other))),
        );
        let weights: f64 = sharers.into_iter().map(|sharer| spec(sharer).weight).sum();
        std::array::from_fn(|r| {
            fixed[r].max((whole[r] - taken[r]) * spec(account).weight as i64 / weights as i64)
        })
    }

    /// Less is served first.
    fn rank(&self, account: usize) -> f64 {
        let (used, order) = (self.used(account), self.queue_above(account).order);
        let share = |of: Amounts| {
            let counted =
                (0..if order == Order::Memory && of[0] > 0 { 1 } else { 3 }).filter(|&r| of[r] > 0);
            counted.map(|r| used[r] as f64 / of[r] as f64).reduce(f64::max)
        };
        let of_cluster = share(self.capacity()).unwrap_or(0.0);
        if self.accounts[account].level == Level::App {
            let turn = if order == Order::Fifo { account as f64 } else { of_cluster.min(2.0) };
            return f64::from(self.accounts[account].priority) * 1e4 + turn;
        }
        match share(self.guarantee(account)) {
            Some(part) if part < 1.0 => part,
            _ => 1.0 + of_cluster / self.weight_and_maximum(account).0,
        }
    }

    /// An application and those above it that are ranked, from the top.
    fn ranked_path(&self, app: usize) -> Vec<usize> {
        let by_user = self.queue_above(app).by_user;
        let mut path: Vec<_> = self
            .lineage(app)
            .filter(|&a| by_user || self.accounts[a].level != Level::User)
            .collect();
        path.reverse();
        path
    }

    /// Whether a lone shard must serve `a` before `b`.
    pub fn comes_before(&self, a: usize, b: usize) -> bool {
        let (first, second) = (&self.asks[a], &self.asks[b]);
        if first.app == second.app {
            // An ask that widens goes behind its equals that already had.
            let older = self.delay.is_zero() && a < b;
            return first.priority < second.priority || first.priority == second.priority && older;
        }
        let mut levels = self.ranked_path(first.app).into_iter().zip(self.ranked_path(second.app));
        levels.find(|(x, y)| x != y).is_some_and(|(x, y)| self.rank(x) < self.rank(y) - 1e-9)
    }
}
