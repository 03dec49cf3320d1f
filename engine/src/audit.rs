//! One check of the engine's invariants, for tests, benchmarks and a running manager.

use crate::Totals;
use std::collections::BTreeMap;
use std::fmt;

/// What the engine promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariant {
    /// No grant takes a node past its capacity, or a queue or user past a hard limit.
    Capacity,
    /// Every container asked for is granted, taken back or still waited for, and only one of these.
    Count,
    /// Strict asks, labels and blacklists hold.
    Placement,
    /// Once the engine is quiet, no ask waits that could be granted from room that is not reserved.
    Conservation,
    /// Ranks are the policy's, and every shard that serves an ask knows of those before it.
    Order,
    /// The same events in the same order give the same grants.
    Determinism,
}

/// A broken invariant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Which.
    pub invariant: Invariant,
    /// Where, with the numbers.
    pub detail: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.invariant, self.detail)
    }
}

/// One shard's part of an audit, from [`Shard::audit`](crate::Shard::audit).
#[derive(Clone, Debug, Default)]
pub struct ShardAudit {
    /// How many containers are booked on the shard's nodes.
    pub containers: u64,
    /// How many containers the shard's own asks wait for.
    pub waiting: u64,
    pub(crate) faults: Vec<Fault>,
    /// Asked for here, less taken back here, less granted here.
    pub(crate) unanswered: i64,
    pub(crate) limits: Vec<LimitAudit>,
    pub(crate) digest: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LimitAudit {
    pub used_here: Totals,
    /// Reserved or leased.
    pub set_aside: Totals,
    /// The limit less the pool.
    pub drawn: Totals,
    pub limit: Totals,
    pub undercut: bool,
}

impl ShardAudit {
    /// Checks determinism, against the same shard of an engine that was given the same events.
    pub fn compare_replay(&self, replay: &ShardAudit) -> Option<Fault> {
        let detail = format!("the grants hash to {:x}, then to {:x}", self.digest, replay.digest);
        (self.digest != replay.digest)
            .then_some(Fault { invariant: Invariant::Determinism, detail })
    }

    pub(crate) fn require(
        &mut self,
        holds: bool,
        invariant: Invariant,
        detail: impl Fn() -> String,
    ) {
        if !holds {
            self.faults.push(Fault { invariant, detail: detail() });
        }
    }
}

/// Joins every shard's part, and returns what is wrong. Nothing may step or change the engine
/// between the first part and the last, but mail may be on its way.
pub fn audit(parts: impl IntoIterator<Item = ShardAudit>) -> Vec<Fault> {
    let mut whole = ShardAudit::default();
    let mut limits = BTreeMap::new();
    for part in parts {
        whole.faults.extend(part.faults);
        whole.waiting += part.waiting;
        whole.unanswered += part.unanswered;
        for (index, limit) in part.limits.into_iter().enumerate() {
            let (used, aside, _) =
                limits.entry(index).or_insert((Totals::default(), Totals::default(), limit));
            (*used, *aside) = (*used + limit.used_here, *aside + limit.set_aside);
        }
    }
    let (waiting, unanswered) = (whole.waiting, whole.unanswered);
    whole.require(unanswered == waiting as i64, Invariant::Count, || {
        format!("{unanswered} containers are unanswered, but asks wait for {waiting}")
    });
    for (index, (used, aside, LimitAudit { drawn, limit, undercut, .. })) in limits {
        let within = undercut || (limit - used).0.iter().all(|&left| left >= 0);
        whole.require(within && used + aside == drawn, Invariant::Capacity, || {
            format!("limit {index} is {limit:?}, with {drawn:?} drawn and {used:?} in use")
        });
    }
    whole.faults
}
