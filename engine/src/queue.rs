//! What a queue is promised, and what it may not pass.

use crate::{Error, RESOURCES, Totals, UserId};
use std::collections::BTreeMap;

/// A queue's settings.
#[derive(Clone, Debug, PartialEq)]
pub struct QueueSpec {
    /// Its share among its siblings, from 0.001 to 1,000,000.
    pub weight: f64,
    /// What it should get before its siblings get more than theirs, by preemption if need be. A
    /// parent is guaranteed at least the sum of its children's fixed guarantees.
    pub guarantee: Guarantee,
    /// What it may never pass.
    pub maximum: Option<Quota>,
    /// What one user's applications in it may never pass.
    pub user_maximum: Option<Quota>,
    /// How its children are ranked.
    pub order: Order,
    /// Whether users share it first, so that `order` and priority rank only each user's own
    /// applications. If not, all its applications are ranked together.
    pub by_user: bool,
    /// Whether containers beneath it may be preempted.
    pub preemptable: bool,
    /// The users that it treats differently.
    pub users: BTreeMap<UserId, UserSpec>,
}

impl Default for QueueSpec {
    fn default() -> Self {
        Self {
            weight: 1.0,
            guarantee: Guarantee::None,
            maximum: None,
            user_maximum: None,
            order: Order::Drf,
            by_user: true,
            preemptable: true,
            users: BTreeMap::new(),
        }
    }
}

impl QueueSpec {
    /// Checks that every number is in range.
    pub fn check(&self) -> Result<(), Error> {
        let mut weights = self.users.values().map(|user| user.weight).chain([self.weight]);
        if !weights.all(|weight| (0.001..=1e6).contains(&weight)) {
            return Err(Error::Weight);
        }
        let own = [self.guarantee.fixed(), self.maximum, self.user_maximum];
        let quotas = self.users.values().map(|user| user.maximum).chain(own);
        quotas.flatten().try_for_each(|quota| quota.check())
    }

    /// One user's weight and maximum in it.
    pub fn user(&self, user: UserId) -> UserSpec {
        let own = self.users.get(&user).copied().unwrap_or_default();
        UserSpec { maximum: own.maximum.or(self.user_maximum), ..own }
    }
}

/// One user's settings in a queue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UserSpec {
    /// Its share among the queue's users.
    pub weight: f64,
    /// Replaces the queue's `user_maximum`.
    pub maximum: Option<Quota>,
}

impl Default for UserSpec {
    fn default() -> Self {
        Self { weight: 1.0, maximum: None }
    }
}

/// How a queue ranks its children.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// Least dominant share first.
    #[default]
    Drf,
    /// Least memory first: YARN's `fair`.
    Memory,
    /// Oldest application first. Queues and users are ranked as by `Drf`.
    Fifo,
}

/// What a queue is promised.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Guarantee {
    /// Nothing but what its children are.
    #[default]
    None,
    /// This much of the cluster.
    Fixed(Quota),
    /// Its weight's part, among such siblings, of what the others leave of its parent's guarantee.
    /// The root's is the whole cluster.
    ByWeight,
}

impl Guarantee {
    /// Its quota, if it is fixed.
    pub fn fixed(self) -> Option<Quota> {
        match self {
            Self::Fixed(quota) => Some(quota),
            Self::None | Self::ByWeight => None,
        }
    }
}

/// An amount of the cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quota {
    /// This fraction, from 0 to 1, of every resource, as nodes come and go.
    Fraction(f64),
    /// These amounts. A resource that is left out is not guaranteed, or not limited.
    Amounts([Option<u64>; RESOURCES]),
}

impl Quota {
    /// More than any cluster has, and safe to add to.
    pub(crate) const UNLIMITED: i64 = 1 << 60;

    /// Checks that a fraction is in range.
    pub fn check(&self) -> Result<(), Error> {
        match self {
            Self::Fraction(fraction) if !(0.0..=1.0).contains(fraction) => Err(Error::Fraction),
            _ => Ok(()),
        }
    }

    /// The quota as a guarantee, on a cluster of this capacity.
    pub fn floor(&self, capacity: &Totals) -> Totals {
        self.resolve(capacity, 0)
    }

    /// The quota as a maximum, on a cluster of this capacity.
    pub fn ceiling(&self, capacity: &Totals) -> Totals {
        self.resolve(capacity, Self::UNLIMITED)
    }

    fn resolve(&self, capacity: &Totals, left_out: i64) -> Totals {
        Totals(match *self {
            Self::Fraction(fraction) => return capacity.times(fraction),
            Self::Amounts(amounts) => amounts
                .map(|amount| amount.map_or(left_out, |a| a.min(Self::UNLIMITED as u64) as i64)),
        })
    }
}
