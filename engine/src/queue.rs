//! What a queue is promised, and what it may not pass.

use crate::{Error, RESOURCES, Totals};

/// A queue's settings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct QueueSpec {
    /// Its share among its siblings, from 0.001 to 1,000,000.
    pub weight: f64,
    /// What it should get before its siblings get more than theirs. A parent is guaranteed at
    /// least the sum of its children's.
    pub guarantee: Option<Quota>,
    /// What it may never pass.
    pub maximum: Option<Quota>,
    /// What one user's applications in it may never pass.
    pub user_maximum: Option<Quota>,
}

impl Default for QueueSpec {
    fn default() -> Self {
        Self { weight: 1.0, guarantee: None, maximum: None, user_maximum: None }
    }
}

impl QueueSpec {
    /// Checks that every number is in range.
    pub fn check(&self) -> Result<(), Error> {
        if !(0.001..=1e6).contains(&self.weight) {
            return Err(Error::Weight);
        }
        [self.guarantee, self.maximum, self.user_maximum]
            .iter()
            .flatten()
            .try_for_each(Quota::check)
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
        const PARTS: i128 = 1_000_000_000_000;
        Totals(match *self {
            // In whole parts, so that 29% of 100 is 29 and not 28.999.
            Self::Fraction(fraction) => {
                let parts = (fraction * PARTS as f64).round() as i128;
                capacity.0.map(|total| (i128::from(total) * parts / PARTS) as i64)
            }
            Self::Amounts(amounts) => amounts
                .map(|amount| amount.map_or(left_out, |a| a.min(Self::UNLIMITED as u64) as i64)),
        })
    }
}
