//! A shard's side of the hard limits: its leases, and the lines that wait for headroom.

use super::Shard;
use super::lots::Lot;
use crate::ids::bits;
use crate::mail::Note;
use crate::shared::Allowance;
use crate::{Policy, RESOURCES, Resources, Totals};
use std::sync::Arc;

#[derive(Debug)]
pub(super) struct Limit {
    pub account: u32,
    pub allowance: Arc<Allowance>,
    /// Headroom that this shard holds: drawn during a pass, or freed before one.
    pub lease: Totals,
    pub lots: Vec<(Resources, Lot)>,
    /// Whether it is in `Limits::unsettled`.
    unsettled: bool,
}

#[derive(Debug, Default)]
pub(super) struct Limits {
    pub table: Vec<Limit>,
    /// The limits with a lease to return, or lots to look at.
    unsettled: Vec<u32>,
}

/// Whether `headroom` has what `size` needs. An overdrawn resource bars only those who want it.
pub(super) fn covers(headroom: &Totals, size: &Resources) -> bool {
    (0..RESOURCES).all(|r| i64::from(size.0[r]) <= headroom.0[r].max(0))
}

impl Limits {
    pub fn add(&mut self, account: u32, allowance: Arc<Allowance>) -> u32 {
        let (lease, lots) = Default::default();
        self.table.push(Limit { account, allowance, lease, lots, unsettled: false });
        self.table.len() as u32 - 1
    }

    pub fn unsettle(&mut self, limit: u32) -> &mut Limit {
        let entry = &mut self.table[limit as usize];
        if !std::mem::replace(&mut entry.unsettled, true) {
            self.unsettled.push(limit);
        }
        entry
    }

    /// Takes a container's size from each of `limits`, or from none and names one that lacks it.
    pub fn debit(&mut self, limits: &[u32], size: &Resources, shards: usize) -> Result<(), u32> {
        // Look before drawing. A lease that is drawn only to be returned wakes the other shards,
        // which would do the same, for ever.
        let lacks = |limit: &Limit| {
            !covers(&limit.lease, size) && !covers(&(limit.lease + limit.allowance.pool()), size)
        };
        if let Some(&limit) = limits.iter().find(|&&limit| lacks(&self.table[limit as usize])) {
            return Err(limit);
        }
        for &limit in limits {
            let Limit { lease, allowance, .. } = self.unsettle(limit);
            for r in 0..RESOURCES {
                let short = i64::from(size.0[r]) - lease.0[r];
                if short > 0 {
                    lease.0[r] += allowance.draw(r, short, 2 * shards as i64);
                }
            }
            if !covers(lease, size) {
                return Err(limit);
            }
        }
        self.adjust(limits, Totals::default() - (*size).into());
        Ok(())
    }

    pub fn credit(&mut self, limits: &[u32], size: &Resources) {
        self.adjust(limits, (*size).into());
    }

    fn adjust(&mut self, limits: &[u32], change: Totals) {
        for &limit in limits {
            let limit = self.unsettle(limit);
            limit.lease = limit.lease + change;
        }
    }
}

impl<P: Policy> Shard<P> {
    pub(super) fn park_at_limit(&mut self, line: u32, limit: u32, size: &Resources) {
        self.park(line);
        let lots = &mut self.limits.unsettle(limit).lots;
        let index = lots.iter().position(|(of, _)| of == size).unwrap_or_else(|| {
            lots.push((*size, Lot::default()));
            lots.len() - 1
        });
        lots[index].1.add(line, &self.lines.table);
    }

    /// Returns every lease, and wakes the lines, here and elsewhere, that there is now headroom for.
    ///
    /// Freed headroom goes through the pool before it is spent, so that it first pays off a limit
    /// that was lowered.
    pub(super) fn settle_limits(&mut self) {
        while let Some(number) = self.limits.unsettled.pop() {
            let limit = &mut self.limits.table[number as usize];
            limit.unsettled = false;
            if limit.lease != Totals::default() {
                let waiters = limit.allowance.give(&std::mem::take(&mut limit.lease));
                for shard in bits(waiters & !(1 << self.id)) {
                    self.peers.batch(shard).notes.push(Note::Headroom(number));
                }
            }
            if limit.lots.is_empty() {
                continue;
            }
            let pool = limit.allowance.watch(self.id);
            let woken: Vec<_> =
                limit.lots.extract_if(.., |(size, _)| covers(&pool, size)).collect();
            woken.into_iter().for_each(|(_, lot)| self.wake(lot));
        }
    }
}
