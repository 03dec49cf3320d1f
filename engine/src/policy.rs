//! Who is served next. Queues, limits and locality are machinery beneath every policy.

use crate::resources::Width;
use crate::{RESOURCES, Totals};

/// The worst rank. Higher ones count as this.
pub const MAX_RANK: u64 = (1 << 60) - 2;
/// A share of 1, in the fixed point of [`Standing`].
pub const WHOLE: u64 = 1 << 56;

/// Orders the children of a queue or user.
///
/// Each grant descends from the root, taking at each level the child of lowest rank among those
/// with an ask that can be served.
pub trait Policy: Clone + Send + 'static {
    /// A rank up to [`MAX_RANK`], which must depend on nothing but `standing`. It is called at each
    /// level for each grant.
    fn rank(&self, standing: &Standing<'_>) -> u64;
}

/// What is being ranked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// A queue, among those of its parent.
    Queue,
    /// A user, among those of a leaf queue.
    User,
    /// An application, among one user's in a leaf queue.
    App,
}

/// Multipliers that turn amounts into fractions of some total, so that ranking needs no division.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Scale([u64; RESOURCES]);

impl Scale {
    pub fn new(total: &Totals) -> Self {
        Self(total.0.map(|total| if total > 0 { WHOLE.div_ceil(total as u64) } else { 0 }))
    }

    /// The largest fraction of the total that `used` takes in any resource.
    #[inline(always)]
    fn dominant(&self, used: &Totals, width: Width) -> u64 {
        let mut share = 0;
        width.each(|r| share = share.max((used.0[r] as u64).saturating_mul(self.0[r])));
        share
    }
}

/// What does not change with each grant.
#[derive(Clone, Debug)]
pub(crate) struct Terms {
    pub per_weight: u64,
    pub guarantee: Option<Box<Scale>>,
    pub sequence: u64,
    pub level: Level,
}

impl Terms {
    pub fn new(level: Level, sequence: u64, weight: f64) -> Self {
        let per_weight = u64::MAX / (weight * 1000.0).round() as u64;
        Self { per_weight, guarantee: None, sequence, level }
    }
}

/// What a policy may know about a queue, user or application.
#[derive(Debug)]
pub struct Standing<'a> {
    pub(crate) used: &'a Totals,
    pub(crate) terms: &'a Terms,
    pub(crate) cluster: &'a Scale,
    pub(crate) width: Width,
}

impl Standing<'_> {
    /// What it is.
    #[inline(always)]
    pub fn level(&self) -> Level {
        self.terms.level
    }

    /// Its place in the order in which queues, users and applications were added.
    #[inline(always)]
    pub fn sequence(&self) -> u64 {
        self.terms.sequence
    }

    /// What it holds, on all shards.
    #[inline(always)]
    pub fn used(&self) -> &Totals {
        self.used
    }

    /// The largest fraction of the cluster that it holds of any resource, out of [`WHOLE`].
    #[inline(always)]
    pub fn dominant_share(&self) -> u64 {
        self.cluster.dominant(self.used, self.width)
    }

    /// Its dominant share over its weight in thousandths.
    #[inline(always)]
    pub fn weighted_share(&self) -> u64 {
        ((u128::from(self.dominant_share()) * u128::from(self.terms.per_weight)) >> 64) as u64
    }

    /// The largest fraction of its guarantee that it holds of any resource, out of [`WHOLE`].
    #[inline(always)]
    pub fn guarantee_used(&self) -> Option<u64> {
        self.terms.guarantee.as_ref().map(|scale| scale.dominant(self.used, self.width))
    }
}

/// Dominant-resource fairness at every level. Queues below their guarantee come first, the furthest
/// below foremost, and the rest share by weight.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fair;

impl Policy for Fair {
    #[inline(always)]
    fn rank(&self, standing: &Standing<'_>) -> u64 {
        let by_weight = WHOLE + standing.weighted_share().min(MAX_RANK);
        standing
            .guarantee_used()
            .map_or(by_weight, |used| if used < WHOLE { used } else { by_weight })
    }
}

/// As [`Fair`] between queues and users, but each user's oldest application first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fifo;

impl Policy for Fifo {
    #[inline(always)]
    fn rank(&self, standing: &Standing<'_>) -> u64 {
        match standing.level() {
            Level::App => standing.sequence(),
            Level::Queue | Level::User => Fair.rank(standing),
        }
    }
}
