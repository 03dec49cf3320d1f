//! Capacities as guarantees and weights. YARN shares spare room in proportion to capacity, so a
//! capacity sets both.

use super::Converter;
use crate::import::draft::{Section, decimal};
use crate::import::quota::{self, CPUS, MEMORY, Quota, Term};
use crate::import::setting::{Setting, number};
use std::rc::Rc;

/// How far from 100 YARN lets percentages add up.
const TOLERANCE: f64 = 0.05 + 1e-6;

#[derive(Clone, Debug)]
pub enum Capacity {
    Percent(f64),
    Weight(f64),
    Amounts(Quota),
}

/// A queue's part of the cluster.
#[derive(Clone, Debug)]
pub struct Share {
    pub weight: f64,
    /// Its guarantee, unless that depends on the size of the cluster in a way that no quota can say.
    pub size: Option<Quota>,
    /// Whether `size` is written out, rather than left to follow from the weight.
    pub is_fixed: bool,
}

impl Capacity {
    fn memory(&self) -> Option<f64> {
        let Self::Amounts(Quota::Amounts(amounts)) = self else { return None };
        Some(amounts.get(MEMORY).copied().unwrap_or(0.0))
    }
}

impl Converter<'_> {
    pub(super) fn capacity(&self, from: &Setting) -> Option<Capacity> {
        const EXAMPLE: &str =
            "a percentage up to 100, a weight such as 2w, or [memory=1024,vcores=1]";
        from.parse(EXAMPLE, |text| {
            let uniform = || Some(vec![(MEMORY.into(), Term::read("", text)?)]);
            let is_vector = text.starts_with('[');
            let terms = if is_vector { quota::terms(text) } else { uniform() }?;
            let (_, lead) = terms.iter().find(|(name, _)| name == MEMORY).unwrap_or(&terms[0]);
            let agree = |term: &Term| term == lead || term.amount().and(lead.amount()).is_some();
            if !terms.iter().all(|(_, term)| agree(term)) {
                from.caveat("one form holds for all resources, so it is memory's");
            }
            match *lead {
                Term::Weight(weight) => Some(Capacity::Weight(weight)),
                Term::Amount(_) if is_vector => {
                    let amounts =
                        terms.iter().filter_map(|(n, term)| Some((n.clone(), term.amount()?)));
                    Some(Capacity::Amounts(self.counted(Quota::amounts(amounts), from)))
                }
                Term::Amount(p) | Term::Percent(p) => (p <= 100.0).then_some(Capacity::Percent(p)),
            }
        })
    }

    /// A number of cores that YARN never applied would be a new limit.
    fn counted(&self, quota: Quota, from: &Setting) -> Quota {
        let counted = quota.clone().only(|name, _| self.is_dominant || name != CPUS);
        if counted != quota {
            from.caveat("the cores are left out, as YARN's resource calculator ignored them");
        }
        counted
    }

    /// Amounts come first, percentages are of the rest, and weights split what is then left.
    pub(super) fn divide(&self, parent: &Share, all: &[Capacity], list: &Setting) -> Vec<Share> {
        let (mut percents, mut weights) = (0.0, 0.0);
        for capacity in all {
            match capacity {
                Capacity::Percent(percent) => percents += percent,
                Capacity::Weight(weight) => weights += weight,
                Capacity::Amounts(_) => {}
            }
        }
        let memory: f64 = all.iter().filter_map(Capacity::memory).sum();
        let only_percents = weights == 0.0 && memory == 0.0;
        if self.is_legacy && only_percents && percents > 0.0 && (percents - 100.0).abs() > TOLERANCE
        {
            let sum = decimal(percents);
            list.fail(format_args!("the capacities of these queues add up to {sum}; make it 100"));
        }
        let relative = |percent: f64, weight: f64, is_fixed: bool| {
            let known = parent.size.as_ref().filter(|_| memory == 0.0);
            let nothing = (percent == 0.0).then_some(Quota::Percent(0.0));
            Share {
                weight,
                size: nothing.or(known.map(|size| size.times(percent / 100.0))),
                is_fixed,
            }
        };
        let share = |capacity: &Capacity| match capacity {
            Capacity::Percent(percent) => {
                let part = percent * 100.0 / percents.max(100.0);
                relative(part, *percent, only_percents && parent.is_fixed)
            }
            Capacity::Weight(weight) => {
                let part = (100.0 - percents).max(0.0) * weight / weights.max(f64::MIN_POSITIVE);
                relative(part, if percents == 0.0 { *weight } else { part }, false)
            }
            Capacity::Amounts(amounts) => {
                let own = capacity.memory().unwrap_or(0.0);
                // Beside relative siblings, its true proportion depends on the cluster's size.
                let among = if percents > 0.0 { 100.0 } else { weights } / all.len() as f64;
                let weight = own / memory.max(1.0) * if among > 0.0 { among } else { 100.0 };
                Share { weight, size: Some(amounts.clone()), is_fixed: true }
            }
        };
        all.iter().map(share).collect()
    }

    /// Sets a queue's maximum, and gives the one in force. A percentage is of the parent's.
    pub(super) fn maximum(&self, queue: &mut Section, from: &Rc<Setting>, above: &Quota) -> Quota {
        from.not_needed("it sets no limit");
        let is_unlimited = number(from.text()).is_some_and(|p| p == -1.0 || p >= 100.0);
        let own = match (!is_unlimited).then(|| self.capacity(from)).flatten() {
            Some(Capacity::Percent(percent)) if percent < 100.0 => above.times(percent / 100.0),
            // In YARN, an amount of 0 is one that is not given.
            Some(Capacity::Amounts(amounts)) => amounts.only(|_, amount| amount > 0.0),
            Some(Capacity::Weight(_)) => {
                from.not_supported("a maximum cannot be a weight, so the queue has none");
                return above.clone();
            }
            _ => return above.clone(),
        };
        if !own.is_a_limit() {
            return above.clone();
        }
        queue.set_quota("maximum", &own, from);
        own
    }
}

impl Share {
    /// Sets a queue's weight and guarantee, which is lowered to its maximum if need be.
    pub fn write(&mut self, queue: &mut Section, from: &Rc<Setting>, maximum: &Quota) {
        queue.set_weight(self.weight, from);
        let size = self.size.as_ref().map(|size| size.within(maximum));
        if size != self.size && self.is_fixed {
            from.caveat("lowered to the queue's maximum");
        }
        match &size {
            Some(size) if size.is_nothing() => {}
            Some(size) if self.is_fixed => {
                queue.set_quota("guarantee", &size.clone().only(|_, amount| amount > 0.0), from);
            }
            _ => queue.set("guarantee", "weight", from),
        }
        self.size = size;
    }
}
