//! A shard's side of the hard limits: its leases, and the lines that wait for headroom.
//!
//! The first line that a limit stops gets an *earmark*. Others may then use only what is beyond its
//! need, so that small asks cannot keep a large one out for ever.

use super::Shard;
use super::lines::Parked;
use super::lots::Lot;
use super::patience::Hold;
use crate::ids::bits;
use crate::mail::Note;
use crate::shared::Allowance;
use crate::{Party, Policy, RESOURCES, Resources, Totals};
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub(super) struct Earmark {
    pub line: u32,
    wait: u32,
    size: Resources,
    /// The headroom when it last grew, and when the earmark stalls unless it grows again.
    seen: Totals,
    deadline: Duration,
}

#[derive(Debug)]
pub(super) struct Limit {
    pub owner: Party,
    pub allowance: Arc<Allowance>,
    /// Headroom that this shard holds: drawn during a pass, or freed before one.
    pub lease: Totals,
    pub earmark: Option<Earmark>,
    /// What this shard's victims hold under it, and the part that has been told to stop.
    pub victims: Totals,
    pub stopping: Totals,
    lots: Vec<(Resources, Lot)>,
    /// Whether it is in `Limits::unsettled`, and in `Limits::earmarked`.
    unsettled: bool,
    listed: bool,
}

#[derive(Debug, Default)]
pub(super) struct Limits {
    pub table: Vec<Limit>,
    /// The limits with a lease to return, or lots to look at.
    unsettled: Vec<u32>,
    /// At least those with an earmark.
    earmarked: Vec<u32>,
    /// How often a pool has been drawn on, given to or watched.
    pub pool_writes: u64,
}

impl Limit {
    /// What this shard could draw on.
    pub fn headroom(&self) -> Totals {
        self.lease + self.allowance.available()
    }

    fn earmarked(&self) -> Totals {
        self.earmark.map(|earmark| earmark.size).unwrap_or_default().into()
    }
}

impl Limits {
    pub fn add(&mut self, owner: Party, allowance: Arc<Allowance>) {
        let (lease, earmark, victims, stopping, lots, unsettled, listed) = Default::default();
        self.table.push(Limit {
            owner,
            allowance,
            lease,
            earmark,
            victims,
            stopping,
            lots,
            unsettled,
            listed,
        });
    }

    pub fn unsettle(&mut self, limit: u32) -> &mut Limit {
        let entry = &mut self.table[limit as usize];
        if !std::mem::replace(&mut entry.unsettled, true) {
            self.unsettled.push(limit);
        }
        entry
    }

    /// The first of `limits` that has no headroom for a size.
    pub fn lacking(&self, limits: &[u32], size: &Resources, heeds_earmarks: bool) -> Option<u32> {
        limits.iter().copied().find(|&limit| match &self.table[limit as usize] {
            limit if heeds_earmarks && limit.earmark.is_some() => {
                !(limit.headroom() - limit.earmarked()).covers(size)
            }
            limit => !limit.lease.covers(size) && !limit.headroom().covers(size),
        })
    }

    /// Takes a container's size from each of `limits`, or from none and names one that lacks it.
    ///
    /// Ask `lacking` first. A lease that is drawn only to be returned wakes the other shards, which
    /// would do the same, for ever.
    pub fn debit(&mut self, limits: &[u32], size: &Resources, shards: usize) -> Result<(), u32> {
        for &limit in limits {
            let Limit { lease, allowance, .. } = self.unsettle(limit);
            if lease.covers(size) {
                continue;
            }
            for r in (0..RESOURCES).filter(|&r| size.0[r] > 0) {
                let short = i64::from(size.0[r]) - lease.0[r];
                if short > 0 {
                    lease.0[r] += allowance.draw(r, short, 2 * shards as i64);
                }
            }
            let is_covered = lease.covers(size);
            self.pool_writes += 1;
            if !is_covered {
                return Err(limit);
            }
        }
        self.adjust(limits, -Totals::from(*size));
        Ok(())
    }

    pub fn credit(&mut self, limits: &[u32], size: &Resources) {
        self.adjust(limits, (*size).into());
    }

    /// Adds to the leases, or takes from them even what is not there.
    #[inline]
    pub fn adjust(&mut self, limits: &[u32], change: Totals) {
        for &limit in limits {
            let limit = self.unsettle(limit);
            limit.lease = limit.lease + change;
        }
    }

    pub fn next_stall(&self) -> Option<Duration> {
        let earmarks =
            self.earmarked.iter().filter_map(|&limit| self.table[limit as usize].earmark);
        earmarks.map(|earmark| earmark.deadline).min()
    }
}

impl<P: Policy> Shard<P> {
    pub(super) fn park_at_limit(&mut self, line: u32, number: u32, size: &Resources) {
        self.park(line, Parked::AtLimit);
        let (hold, limit) = (Hold::Limit(number), &self.limits.table[number as usize]);
        if self.config.reservations
            && limit.earmark.is_none()
            && limit.allowance.limit().covers(size)
            && !self.patience.is_stalled(hold, size)
        {
            let (wait, deadline) = (self.lines.table[line].wait, self.stall_time(Some(hold)));
            let limit = &mut self.limits.table[number as usize];
            limit.earmark =
                Some(Earmark { line, wait, size: *size, seen: limit.headroom(), deadline });
            if !std::mem::replace(&mut limit.listed, true) {
                self.limits.earmarked.push(number);
            }
        }
        let lots = &mut self.limits.unsettle(number).lots;
        let index = lots.iter().position(|(of, _)| of == size).unwrap_or_else(|| {
            lots.push((*size, Lot::default()));
            lots.len() - 1
        });
        lots[index].1.add(line, &self.lines.table);
    }

    /// Drops the earmarks that have stalled, or whose lines wait no more.
    pub(super) fn tend_earmarks(&mut self) {
        let mut earmarked = std::mem::take(&mut self.limits.earmarked);
        earmarked.retain(|&number| {
            if let Some(Earmark { line, wait, size, seen, deadline }) =
                self.limits.table[number as usize].earmark
            {
                let (is_over, headroom) = (
                    self.lines.table[line].wait != wait,
                    self.limits.table[number as usize].headroom(),
                );
                // Only what the line lacks counts, since other work may come and go beside it.
                let short = |headroom: Totals| (Totals::from(size) - headroom).clamped();
                let has_gained = !short(seen).fits(&short(headroom));
                let has_stalled = deadline <= self.now && !has_gained;
                if has_stalled && !is_over {
                    self.patience.stall(Hold::Limit(number), size, self.mark);
                }
                if has_stalled || is_over {
                    self.limits.unsettle(number).earmark = None;
                } else if has_gained {
                    let deadline = self.stall_time(Some(Hold::Limit(number)));
                    self.limits.table[number as usize].earmark =
                        Some(Earmark { line, wait, size, seen: headroom, deadline });
                }
            }
            let limit = &mut self.limits.table[number as usize];
            limit.listed = limit.earmark.is_some();
            limit.listed
        });
        self.limits.earmarked = earmarked;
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
                let waiters = limit.allowance.give(&std::mem::take(&mut limit.lease), self.id);
                self.limits.pool_writes += 1;
                self.announce_headroom(number, waiters);
            }
            let limit = &mut self.limits.table[number as usize];
            if limit.lots.is_empty() {
                continue;
            }
            let pool = limit.allowance.watch(self.id);
            self.limits.pool_writes += 1;
            // Once an earmark is met, all that could ever fit compete for the headroom, or the next earmark.
            let is_met = limit.earmark.take_if(|earmark| pool.covers(&earmark.size)).is_some();
            let spare = if is_met { limit.allowance.limit() } else { pool - limit.earmarked() };
            let woken: Vec<_> = limit.lots.extract_if(.., |(size, _)| spare.covers(size)).collect();
            woken.into_iter().for_each(|(_, lot)| self.wake(lot));
        }
    }

    pub(super) fn announce_headroom(&mut self, limit: u32, waiters: u64) {
        for shard in bits(waiters) {
            self.peers.batch(shard).notes.push(Note::Headroom(limit));
        }
    }
}
