//! A shard's part of the audit. It recounts from the records, by plain loops that share nothing with
//! the indexes that scheduling uses.

use super::Shard;
use super::accounts::ROOT;
use super::kind::Duty;
use super::lines::Line;
use super::reservations::Reservation;
use crate::audit::LimitAudit;
use crate::devices::Devices;
use crate::ids::NONE;
use crate::{Grant, Invariant, Level, MAX_RANK, Policy, ShardAudit, Totals};
use hashbrown::HashMap;

#[cfg(all(test, not(loom)))]
mod tests;

/// What the audit cannot recount afterwards.
#[derive(Debug, Default)]
pub(super) struct Counts {
    pub unanswered: i64,
    pub misplaced: u64,
    digest: u64,
}

impl Counts {
    #[inline(always)]
    pub fn grant(&mut self, grant: &Grant) {
        self.unanswered -= 1;
        let word = grant.ask.0.0 ^ u64::from(grant.node.0).rotate_left(20);
        self.digest = (self.digest.rotate_left(5) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
}

impl<P: Policy> Shard<P> {
    /// This shard's part of an [`audit`](crate::audit()). Work conservation is checked only if the
    /// shard has nothing left to do.
    pub fn audit(&self) -> ShardAudit {
        let Counts { unanswered, misplaced, digest } = self.counts;
        let containers = self.ledger.table.len() as u64;
        let mut audit = ShardAudit { containers, unanswered, digest, ..ShardAudit::default() };
        audit.require(misplaced == 0, Invariant::Placement, || {
            format!("{misplaced} grants broke a strict ask, a label or a blacklist")
        });
        self.audit_books(&mut audit);
        audit.waiting +=
            self.arrivals.iter().map(|ask| u64::from(self.remaining(ask.slot))).sum::<u64>();
        let quiet =
            self.is_idle() && self.has_passed() && self.peers.posts[self.id].inbox.is_empty();
        let mut roomy = HashMap::new();
        for (line, _) in (0..).zip(self.lines.table.slots()).filter(|(_, line)| line.head != NONE) {
            self.audit_asks(line, &mut audit);
            if quiet
                && !self.lines.table[line].kind.is_away()
                && self.lines.table[line].kind.duty != Duty::Gang
            {
                self.audit_wait(line, &mut roomy, &mut audit);
            }
        }
        if self.accounts.is_settled() && self.accounts.table.len() > 0 {
            self.audit_ranks(ROOT, &mut audit);
        }
        audit
    }

    fn audit_books(&self, audit: &mut ShardAudit) {
        let mut by_slot = HashMap::<u32, (Totals, Devices)>::new();
        // What is held, and what is promised.
        let mut by_account = vec![[Totals::default(); 2]; self.accounts.table.slots().len()];
        let mut by_limit = vec![[Totals::default(); 2]; self.limits.table.len()];
        let add = |sum: &mut Totals, size: Totals| *sum = *sum + size;
        for (index, container) in
            (0..).zip(self.ledger.table.slots()).filter(|(_, record)| record.app != NONE)
        {
            let ((size, mask), (load, devices)) =
                (self.footprint(index), by_slot.entry(container.slot).or_default());
            devices.take(mask, self.nodes.gpus(&size));
            add(load, size.into());
            for account in self.accounts.lineage(container.app) {
                let [held, promised] = &mut by_account[account as usize];
                add(held, size.into());
                add(
                    promised,
                    if container.mark.is_victim() {
                        -Totals::from(size)
                    } else {
                        Totals::default()
                    },
                );
            }
            let limits = self.accounts.table[container.app].limits.iter();
            limits.for_each(|&limit| add(&mut by_limit[limit as usize][0], size.into()));
        }
        for reservation @ &Reservation { app, size, .. } in &self.reservations.list {
            for account in self.accounts.lineage(app) {
                let times = if reservation.counts_twice() && account != ROOT { 2 } else { 1 };
                add(&mut by_account[account as usize][1], size.times(times).into());
            }
            self.accounts.table[app]
                .limits
                .iter()
                .for_each(|&limit| add(&mut by_limit[limit as usize][1], size.into()));
        }
        for slot in self.nodes.slots() {
            let ((load, devices), capacity) =
                (by_slot.remove(&slot).unwrap_or_default(), self.nodes.capacity(slot));
            let within = capacity.undercut
                || (Totals::from(capacity.now) - load).0.iter().all(|&left| left >= 0);
            audit.require(
                within && devices.shortfall(u32::MAX, 0) == 0 && load == self.nodes.used(slot),
                Invariant::Capacity,
                || {
                    let (node, booked) = (self.nodes.layout.node(slot), self.nodes.used(slot));
                    format!("{node:?} has {:?}, holds {load:?} and books {booked:?}", capacity.now)
                },
            );
        }
        audit.require(by_slot.is_empty(), Invariant::Capacity, || "a container has no node".into());
        for (account, held) in self.accounts.table.slots().iter().zip(&by_account) {
            let booked = [account.held_here(), account.promised];
            audit.require(booked == *held, Invariant::Capacity, || {
                format!("{:?} holds and is promised {held:?}, and books {booked:?}", account.party)
            });
        }
        audit.limits.extend(self.limits.table.iter().zip(by_limit).map(
            |(limit, [used_here, reserved])| LimitAudit {
                used_here,
                set_aside: reserved + limit.lease,
                drawn: limit.allowance.limit() - limit.allowance.pool(),
                limit: limit.allowance.limit(),
                undercut: limit.allowance.was_undercut(),
            },
        ));
    }

    fn audit_asks(&self, line: u32, audit: &mut ShardAudit) {
        let kind = &self.lines.table[line].kind;
        let last_priority = self.accounts.table[kind.app].app.last_priority;
        for slot in
            self.lines.members(line).filter(|&slot| self.lines.asks[slot].id.0.shard() == self.id)
        {
            audit.waiting += u64::from(self.remaining(slot));
            let outranks = last_priority.is_some_and(|last| kind.priority < last);
            audit.require(!outranks || self.is_with_all_takers(slot), Invariant::Order, || {
                format!("an ask of priority {} is not on every shard", kind.priority)
            });
        }
    }

    fn is_with_all_takers(&self, slot: u32) -> bool {
        self.takers_of(slot) & !self.lines.asks[slot].holders == 0 || self.remaining(slot) == 0
    }

    /// Checks that a line has a reason to wait.
    fn audit_wait(&self, line: u32, roomy: &mut HashMap<u32, Vec<u32>>, audit: &mut ShardAudit) {
        let Line { ref kind, head, uncovered, .. } = self.lines.table[line];
        let size = self.shapes.table[kind.shape].size;
        audit.require(uncovered || self.is_with_all_takers(head), Invariant::Conservation, || {
            format!("an ask for {size:?} waits, and some shards have not been offered it")
        });
        if self.limits.lacking(&self.accounts.table[kind.app].limits, &size, true).is_some() {
            return;
        }
        let selector = self.shapes.table[kind.shape].selector;
        let fits = |&slot: &u32| {
            self.nodes.room.free(slot).covers(&size)
                && selector.accepts(self.nodes.room.traits(slot))
        };
        let permits = |&slot: &u32| self.permits(line, slot, |row| row.get() > 0);
        let slot = match self.confines(line) {
            Some(rack) => {
                let slots = rack.into_iter().flat_map(|rack| self.nodes.layout.slots_of(rack));
                slots.filter(|&slot| self.nodes.layout.is_present(slot)).filter(fits).find(permits)
            }
            None => {
                let all = || self.nodes.slots().filter(fits).collect();
                roomy.entry(kind.shape).or_insert_with(all).iter().copied().find(permits)
            }
        };
        let node = slot.map(|slot| self.nodes.layout.node(slot));
        audit.require(node.is_none(), Invariant::Conservation, || {
            format!("an ask for {size:?} waits though it fits {node:?}")
        });
    }

    /// Checks the bracket entries of all that is in play beneath an account. Returns their classes.
    fn audit_ranks(&self, index: u32, audit: &mut ShardAudit) -> u32 {
        let (account, mut wanted) = (&self.accounts.table[index], 0);
        for (child, rank, mask) in account.bracket.entries() {
            let (true_rank, true_mask) = if account.terms.level == Level::App {
                self.entry(child)
            } else {
                let entry = &self.accounts.table[child];
                (
                    self.accounts.rank(&entry.used, &entry.terms).min(MAX_RANK),
                    self.audit_ranks(child, audit),
                )
            };
            let is_ranked = rank == true_rank
                || account.terms.level != Level::App && !account.bracket.has_rivals();
            let current = true_mask == 0 || is_ranked && true_mask & !mask == 0;
            audit.require(current, Invariant::Order, || {
                format!(
                    "rank {true_rank} and classes {true_mask:b} are entered as {rank} and {mask:b}"
                )
            });
            wanted |= true_mask;
        }
        wanted
    }
}
