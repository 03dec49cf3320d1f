//! Room that is held on a node for one container of an ask, until enough has ended there.
//!
//! A reservation is charged to the node, to the application's share and to its hard limits as if it
//! were the container. Its ask stays in line, and takes other room if that comes first. Where several
//! shards hold an ask, a shared count of *claims* keeps them from reserving more than it needs.

use super::Shard;
use super::kind::{Duty, Reach};
use super::pass::{Miss, Right};
use super::patience::Hold;
use super::shapes::AT_LIMIT;
use crate::{AskId, Output, Policy, Resources, Totals};
use std::time::Duration;

/// This many reservations are looked at in every step.
const FEW: usize = 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct Reservation {
    pub ask: AskId,
    pub app: u32,
    pub size: Resources,
    pub slot: u32,
    pub devices: u32,
    /// What had yet to end when that last became less, and when it stalls unless that does again.
    short: Resources,
    deadline: Duration,
    /// If it preempts, when its victims' notice runs out.
    pub notice_ends: Option<Duration>,
}

impl Reservation {
    /// Whether it counts twice in its owner's share. What it will take still counts as its rivals',
    /// unless they are its victims, so at face value it would go on reserving to twice its due.
    pub fn counts_twice(&self) -> bool {
        self.notice_ends.is_none()
    }
}

#[derive(Debug, Default)]
pub(super) struct Reservations {
    /// By slot, then oldest first.
    pub list: Vec<Reservation>,
    /// At least the classes that waited while others were granted, since the last look for turns.
    pub overtaken: u32,
    /// Whether a gang's members have waited since then. They need not be overtaken first.
    pub for_members: bool,
    pub next_look: Duration,
    /// The slot at which the next search for a node to reserve starts.
    pub cursor: u32,
    /// Events since the list was last tended, which pay for the next time.
    credit: usize,
}

impl Reservations {
    pub fn next_stall(&self) -> Option<Duration> {
        self.list.iter().map(|reservation| reservation.deadline).min()
    }
}

impl<P: Policy> Shard<P> {
    /// The first ask of a line that needs more containers than are reserved for it.
    pub(super) fn unclaimed(&self, line: u32) -> Option<u32> {
        self.lines.members(line).find(|&slot| self.unreserved(slot) > 0)
    }

    /// How many containers an ask waits for beyond its reservations.
    pub(super) fn unreserved(&self, slot: u32) -> i64 {
        i64::from(self.remaining(slot))
            - i64::from(self.peers.claims(self.lines.asks[slot].id).remaining())
    }

    /// Reserves a node for the ask in slot `asker`, unless another shard has just made its last claim.
    pub(super) fn reserve(
        &mut self,
        asker: u32,
        slot: u32,
        devices: u32,
        notice_ends: Option<Duration>,
    ) -> bool {
        let ask = self.lines.asks[asker].id;
        self.peers.traffic.shared_writes += 1;
        if !self.peers.claims(ask).add_one(self.remaining(asker)) {
            return false;
        }
        let kind = &self.lines.table[self.lines.asks[asker].line].kind;
        let (app, size) = (kind.app, self.shapes.table[kind.shape].size);
        let short = self.nodes.shortfall(slot, &size, devices);
        let deadline = self.stall_time(Some(Hold::Node(slot)))
            + notice_ends.map_or(Duration::ZERO, |end| end - self.now);
        let reservation =
            Reservation { ask, app, size, slot, devices, short, deadline, notice_ends };
        self.nodes.reserve(slot, &size, devices);
        self.charge(&reservation, size.into());
        let list = &mut self.reservations.list;
        list.insert(list.partition_point(|other| other.slot <= slot), reservation);
        true
    }

    /// It may overdraw a limit, since nothing is granted for it until that has been made good.
    fn charge(&mut self, reservation: &Reservation, change: Totals) {
        self.accounts.promise(reservation.app, change, reservation.counts_twice());
        self.limits.adjust(&self.accounts.table[reservation.app].limits, -change);
    }

    pub(super) fn drop_reservations(&mut self, which: impl Fn(&Reservation) -> bool) {
        let dropped: Vec<_> = self.reservations.list.extract_if(.., |one| which(one)).collect();
        for reservation @ Reservation { slot, size, devices, .. } in dropped {
            self.nodes.unreserve(slot, &size, devices);
            self.charge(&reservation, -Totals::from(size));
            self.close(&reservation);
        }
    }

    fn close(&mut self, reservation: &Reservation) {
        self.peers.claims(reservation.ask).take();
        self.peers.traffic.shared_writes += 1;
        self.wake_slot(reservation.slot);
        self.victims.may_be_spared = true;
        self.gangs.note_news(0);
    }

    /// Grants the reservations that can be served, and drops those that have stalled or are not needed.
    pub(super) fn tend_reservations(&mut self, has_grown: bool, output: &mut Output) {
        let (Reservations { list, credit, .. }, events) =
            (&mut self.reservations, self.outreach.events);
        *credit += events;
        // Without more room, all that can be due is dropping some, which may wait for a lull.
        if !has_grown && events > 0 && *credit + FEW < list.len() {
            self.must_step = true;
            return;
        }
        *credit = 0;
        let mut list = std::mem::take(list);
        self.reservations.list.reserve(list.len());
        for on_node in list.chunk_by_mut(|a, b| a.slot == b.slot) {
            on_node.iter_mut().filter(|_| has_grown).for_each(|one| self.note_progress(one));
            if !on_node.iter().any(|one| self.is_futile(one) || self.may_be_served(one, has_grown))
            {
                self.reservations.list.extend_from_slice(on_node);
                continue;
            }
            // Each may use what later ones hold, but not what earlier ones do.
            on_node.iter().for_each(|one| self.nodes.unreserve(one.slot, &one.size, one.devices));
            self.wake_sizes();
            for reservation in on_node {
                if self.try_to_finish(reservation, output) {
                    self.close(reservation);
                } else {
                    self.nodes.reserve(reservation.slot, &reservation.size, reservation.devices);
                    self.reservations.list.push(*reservation);
                }
            }
        }
    }

    fn note_progress(&self, reservation: &mut Reservation) {
        let Reservation { slot, size, devices, .. } = *reservation;
        let short = self.nodes.shortfall(slot, &size, devices);
        if !std::mem::replace(&mut reservation.short, short).fits(&short) {
            reservation.deadline =
                reservation.deadline.max(self.stall_time(Some(Hold::Node(slot))));
        }
    }

    /// Whether this step may have left a reservation with nothing to wait for.
    pub(super) fn may_have_futile_reservations(&self, eventful: bool) -> bool {
        let list = &self.reservations.list;
        eventful && list.len() > FEW || list.iter().any(|one| self.is_futile(one))
    }

    fn is_futile(&self, reservation: &Reservation) -> bool {
        let Some(asker) = self.slot_of(reservation.ask) else { return true };
        // Nothing is killed for part of a gang.
        let is_partial = || {
            self.lines.table[self.lines.asks[asker].line].kind.duty == Duty::Member
                && self.unreserved(asker) > 0
        };
        reservation.deadline <= self.now
            || self.unreserved(asker) < 0
            || reservation.notice_ends.is_some_and(|end| end <= self.now && is_partial())
    }

    fn may_be_served(&mut self, reservation: &Reservation, has_grown: bool) -> bool {
        let Some(asker) = self.slot_of(reservation.ask) else { return false };
        let kind = &self.lines.table[self.lines.asks[asker].line].kind;
        let shape = &self.shapes.table[kind.shape];
        // Room somewhere says nothing to an ask that is bound to a place, whose own lot wakes it.
        let may_fit = has_grown
            && !kind.is_bound()
            && shape.class & self.shapes.open != 0
            && !shape.fits_nowhere;
        reservation.short == Resources::default()
            || may_fit && self.nodes.room.has(&shape.size, shape.selector)
    }

    /// Whether something more urgent has come to wait beside an ask, and could use its room. Shares
    /// that drift do not take a turn away, but priority does.
    fn is_outranked(&mut self, asker: u32) -> bool {
        let own = self.lines.table[self.lines.asks[asker].line].kind;
        let Some(first) = self.first_waiting(self.accounts.table[own.app].parent, !AT_LIMIT) else {
            return false;
        };
        let first = &self.lines.table[first].kind;
        let [theirs, ours] = [first, &own].map(|kind| {
            (self.accounts.table[kind.app].terms.priority, &self.shapes.table[kind.shape])
        });
        let is_more_urgent =
            theirs.0 < ours.0 || first.app == own.app && first.priority < own.priority;
        is_more_urgent
            && own.duty != Duty::Member
            && theirs.1.size.fits(&ours.1.size)
            && theirs.1.selector == ours.1.selector
            && first.reach == Reach::Anywhere
    }

    /// With the node's room let go, grants or drops a reservation if it can. Returns whether it did.
    fn try_to_finish(&mut self, reservation: &Reservation, output: &mut Output) -> bool {
        let Reservation { ask, app, size, slot, .. } = *reservation;
        self.resume(app);
        let is_overdrawn = |&limit: &u32| {
            let limit = &self.limits.table[limit as usize];
            !(limit.allowance.watch(self.id) + limit.lease + size.into()).covers(&size)
                || !limit.allowance.is_known()
        };
        let asker =
            self.slot_of(ask).filter(|_| !self.accounts.table[app].limits.iter().any(is_overdrawn));
        self.charge(reservation, -Totals::from(size));
        if reservation.notice_ends.is_none() && asker.is_some_and(|asker| self.is_outranked(asker))
        {
            return true;
        }
        let right =
            if reservation.notice_ends.is_some() { Right::Preemption } else { Right::Promise };
        if let Some(Ok(()) | Err(Miss::Raced)) =
            asker.map(|asker| self.serve_now(asker, right, output))
        {
            self.patience.forget(Hold::Node(slot));
            return true;
        }
        if reservation.deadline <= self.now {
            self.patience.stall(Hold::Node(slot), size, self.mark);
        }
        let is_futile = self.is_futile(reservation);
        if !is_futile {
            self.charge(reservation, size.into());
        }
        is_futile
    }
}
