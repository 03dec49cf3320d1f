//! Who is served next. Queues, limits and locality are machinery beneath every policy.

use crate::resources::Width;
use crate::{Order, RESOURCES, Totals};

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
    /// An application, among one user's in a leaf queue or, if that is not shared by user, among all.
    App,
}

/// Multipliers that turn amounts into fractions of some total, so that ranking needs no division.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Scale([u64; RESOURCES]);

/// By how many of its parts each resource's share counts for less, on one shard of several.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Tilt(pub [u8; RESOURCES]);

impl Tilt {
    pub const PARTS: u64 = 64;
}

impl Scale {
    pub fn new(total: &Totals, tilt: Tilt) -> Self {
        let whole = |r: usize| WHOLE / Tilt::PARTS * (Tilt::PARTS - u64::from(tilt.0[r]));
        Self(std::array::from_fn(|r| {
            if total.0[r] > 0 { whole(r).div_ceil(total.0[r] as u64) } else { 0 }
        }))
    }

    /// The largest fraction of the total that `used` takes in any resource.
    #[inline(always)]
    fn dominant(&self, used: &Totals, width: Width) -> u64 {
        let mut share = 0;
        width.each(|r| share = share.max((used.0[r] as u64).saturating_mul(self.0[r])));
        share
    }
}

/// A guarantee, on today's cluster.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Floor {
    scale: Scale,
    pub amounts: Totals,
}

impl Floor {
    pub fn new(amounts: Totals, tilt: Tilt) -> Option<Box<Self>> {
        (amounts != Totals::default())
            .then(|| Box::new(Self { scale: Scale::new(&amounts, tilt), amounts }))
    }
}

/// What does not change with each grant.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Terms {
    pub per_weight: u64,
    /// Each shard works this out for itself.
    pub guarantee: Option<Box<Floor>>,
    pub sequence: u64,
    pub level: Level,
    pub order: Order,
    pub priority: i16,
}

impl Terms {
    pub fn new(level: Level, sequence: u64, weight: f64, order: Order) -> Self {
        let per_weight = u64::MAX / (weight * 1000.0).round() as u64;
        Self { per_weight, guarantee: None, sequence, level, order, priority: 0 }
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

    /// The order that its queue has chosen for it and its siblings.
    #[inline(always)]
    pub fn order(&self) -> Order {
        self.terms.order
    }

    /// An application's priority. Smaller is more urgent.
    #[inline(always)]
    pub fn priority(&self) -> i16 {
        self.terms.priority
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

    /// Its dominant share or, under [`Order::Memory`], its share of the memory.
    #[inline(always)]
    pub fn share(&self) -> u64 {
        self.part_of(self.cluster)
    }

    /// Its share over its weight in thousandths.
    #[inline(always)]
    pub fn weighted_share(&self) -> u64 {
        ((u128::from(self.share()) * u128::from(self.terms.per_weight)) >> 64) as u64
    }

    /// How much of its guarantee it holds, measured as its share is, out of [`WHOLE`].
    #[inline(always)]
    pub fn guarantee_used(&self) -> Option<u64> {
        self.terms.guarantee.as_ref().map(|floor| self.part_of(&floor.scale))
    }

    #[inline(always)]
    fn part_of(&self, whole: &Scale) -> u64 {
        match self.order() {
            Order::Memory if whole.0[0] != 0 => (self.used.0[0] as u64).saturating_mul(whole.0[0]),
            _ => whole.dominant(self.used, self.width),
        }
    }
}

/// The shipped policy: YARN's capacity, fair and FIFO orders in one.
///
/// Queues below their guarantee come first, the furthest below foremost. The rest, and users, share
/// by weight. Applications go by priority, and then by their queue's [`Order`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Standard;

impl Policy for Standard {
    #[inline(always)]
    fn rank(&self, standing: &Standing<'_>) -> u64 {
        const BELOW_PRIORITY: u32 = 44;
        /// Among applications with equal shares the older is first, but for when these bits wrap.
        const AGE_BITS: u32 = 17;
        if standing.level() == Level::App {
            let turn = match standing.order() {
                Order::Fifo => standing.sequence(),
                Order::Drf | Order::Memory => {
                    let share = standing.share() / ((2 * WHOLE) >> (BELOW_PRIORITY - AGE_BITS));
                    (share << AGE_BITS) | (standing.sequence() % (1 << AGE_BITS))
                }
            };
            let priority = u64::from(standing.priority().abs_diff(i16::MIN));
            return priority << BELOW_PRIORITY | turn.min((1 << BELOW_PRIORITY) - 1);
        }
        let by_weight = WHOLE + standing.weighted_share().min(MAX_RANK);
        standing
            .guarantee_used()
            .map_or(by_weight, |used| if used < WHOLE { used } else { by_weight })
    }
}
