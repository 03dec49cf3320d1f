//! What a set of nodes can hold, and what its queue leaves one application.
//!
//! The manager and the simulator both refuse what could never be granted by [`Bounds::check`].

mod check;
mod vocabulary;

pub use check::{Need, places};
pub use vocabulary::Vocabulary;

use crate::queues::{Cap, Terms};
use creel_engine::{Quota, Resources, Selector, Totals, Traits};
use creel_wire::Size;
use std::sync::Arc;

const UNLIMITED: Size = Size([u32::MAX; _]);

/// All that one user's application is held to in a leaf.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    pub(crate) terms: Arc<Terms>,
    pub(crate) caps: Arc<[Cap]>,
}

impl Limits {
    /// Those of a user under a leaf's terms.
    pub fn new(terms: &Arc<Terms>, user: &str) -> Self {
        Self { terms: terms.clone(), caps: terms.caps_for(user).clone() }
    }
}

/// Nodes that are alike.
#[derive(Clone, Copy, Debug)]
pub struct Kind {
    /// The capacity of each.
    pub size: Size,
    /// Their label and GPU model.
    pub traits: Traits,
    /// How many there are.
    pub count: u32,
}

/// A set of nodes, as if all were empty.
#[derive(Debug, Default)]
pub struct Bounds {
    /// With the most memory first.
    kinds: Vec<Kind>,
    pub(crate) nodes: u32,
    pub(crate) capacity: Totals,
    pub(crate) words: Arc<Vocabulary>,
}

impl Bounds {
    /// These nodes, with the `words` in which refusals are put.
    pub fn new(mut kinds: Vec<Kind>, words: Arc<Vocabulary>) -> Self {
        kinds.sort_unstable_by_key(|kind| (std::cmp::Reverse(kind.size.0), kind.traits));
        let nodes = kinds.iter().map(|kind| kind.count).sum();
        let bounds = Self { kinds, nodes, capacity: Totals::default(), words };
        Self { capacity: bounds.capacity_for(Selector::ANY), ..bounds }
    }

    /// The distinct capacities, with the most memory first.
    pub fn node_sizes(&self) -> Vec<Size> {
        let mut sizes: Vec<_> = self.kinds.iter().map(|kind| kind.size).collect();
        sizes.dedup();
        sizes
    }

    /// The nodes that a selector takes.
    pub fn kinds_for(&self, selector: Selector) -> impl Iterator<Item = &Kind> + Clone {
        self.kinds.iter().filter(move |kind| selector.accepts(&kind.traits))
    }

    /// What the nodes that a selector takes add up to.
    pub(crate) fn capacity_for(&self, selector: Selector) -> Totals {
        let kinds = self.kinds_for(selector);
        kinds.fold(Totals::default(), |sum, kind| sum + times(&kind.size, kind.count))
    }

    /// The most of each resource that `limits` leave one container.
    pub(crate) fn ceiling(&self, limits: &Limits) -> Size {
        let caps = limits.caps.iter().chain(&limits.terms.max_container);
        caps.fold(UNLIMITED, |least, cap| each(&least, &narrow(&self.limit(cap)), u32::min))
    }

    /// The most of each resource that one container under `limits` can have.
    pub(crate) fn maximum(&self, limits: &Limits) -> Size {
        each(&largest(&self.node_sizes()), &self.ceiling(limits), u32::min)
    }

    /// Whether some node would take this, were it empty.
    #[inline]
    pub(crate) fn has_node_for(&self, size: &Size, selector: Selector) -> bool {
        self.kinds.iter().any(|kind| size.fits(&kind.size) && selector.accepts(&kind.traits))
    }

    /// With no nodes there is nothing to take a fraction of, so any size may wait for some.
    fn limit(&self, cap: &Cap) -> Totals {
        if self.nodes == 0 && matches!(cap.quota, Quota::Fraction(_)) {
            return Totals([i64::MAX; _]);
        }
        cap.quota.ceiling(&self.capacity)
    }
}

pub(crate) fn totals(size: &Size) -> Totals {
    Resources(size.0).into()
}

/// It stops at more than any cluster has, which is safe to add to.
pub(crate) fn times(size: &Size, count: u32) -> Totals {
    Totals(size.0.map(|amount| (u64::from(amount) * u64::from(count)).min(1 << 59) as i64))
}

pub(crate) fn narrow(amounts: &Totals) -> Size {
    Size(amounts.0.map(|amount| amount.try_into().unwrap_or(u32::MAX)))
}

/// The resources of which `needed` has more than `room`.
pub(crate) fn shortfalls(needed: &Totals, room: &Totals) -> Vec<usize> {
    (0..Size::RESOURCES).filter(|&r| needed.0[r] > room.0[r]).collect()
}

/// The most of each resource that any of these has.
pub(crate) fn largest(sizes: &[Size]) -> Size {
    sizes.iter().fold(Size::default(), |most, size| each(&most, size, u32::max))
}

pub(crate) fn each(a: &Size, b: &Size, pick: fn(u32, u32) -> u32) -> Size {
    Size(std::array::from_fn(|r| pick(a.0[r], b.0[r])))
}
