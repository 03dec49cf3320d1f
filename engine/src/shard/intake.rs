//! Taking in an ask, at its home or as a copy, and widening it as its locality delay runs out.

use super::Shard;
use super::kind::{Duty, Kind, Near, Reach};
use super::lines::Waiting;
use super::nodes::Strategy;
use crate::ids::entry;
use crate::locality::Radius;
use crate::mail::Offer;
use crate::{AppId, Ask, AskId, Changed, Error, Locality, Policy, Role};
use std::cmp::Reverse;
use std::time::Duration;

/// Where an ask comes from.
#[derive(Clone, Copy, Debug)]
pub(super) enum Origin {
    Caller,
    /// A gang here, whose members it gathers.
    Gang,
    /// Another shard, at which it has this id.
    Peer(AskId),
    /// The same, for the members of a gang.
    PeersGang(AskId),
}

impl<P: Policy> Shard<P> {
    /// Says that an application is about to ask. Among very many, doing so some asks ahead hides a
    /// wait for memory.
    #[inline(always)]
    pub fn prefetch_app(&self, app: AppId) {
        self.accounts.prefetch_listing(app);
    }

    /// Takes an ask, which a later step grants. This shard becomes its home.
    #[inline(always)]
    pub fn ask(&mut self, app_id: AppId, mut ask: Ask, now: Duration) -> Result<AskId, Error> {
        let app = self.account_of(app_id)?;
        if ask.count == 0 {
            return Err(Error::EmptyAsk);
        }
        if !ask.relax && ask.locality.radii(false).0 == Radius::Any {
            return Err(Error::StrictWithoutPlace);
        }
        let shape = self.shapes.intern(&ask.size, ask.selector, &self.nodes.room)?;
        self.counts.unanswered += i64::from(ask.count);
        self.outreach.events += 1;
        let holders = self.first_holders(app, &ask);
        let (elsewhere, count) = (holders & !(1 << self.id), ask.count);
        if elsewhere == 0 {
            let slot = self.take_in(app, shape, Origin::Caller, ask, now, holders);
            return Ok(self.lines.asks[slot].id);
        }
        if count > 1 {
            ask.count = count.div_ceil(holders.count_ones());
        }
        let slot = self.take_in(app, shape, Origin::Caller, ask.clone(), now, holders);
        let id = self.lines.asks[slot].id;
        self.peers.ticket_to_write(id).open(count);
        let offer = Offer { id, app: app_id, ask, since: now, holders, for_members: false };
        self.peers.offer(offer, elsewhere);
        Ok(id)
    }

    /// Stores an ask and puts it in line.
    #[inline(always)]
    pub(super) fn take_in(
        &mut self,
        app: u32,
        shape: u32,
        origin: Origin,
        ask: Ask,
        since: Duration,
        holders: u64,
    ) -> u32 {
        let Ask { size, count, priority, locality, relax, tag, selector, role } = ask;
        let (id, duty) = match origin {
            Origin::Caller => (None, Duty::of(role)),
            Origin::Gang => (None, Duty::Member),
            Origin::Peer(id) => (Some(id), Duty::of(role)),
            Origin::PeersGang(id) => (Some(id), Duty::Member),
        };
        if let Strategy::Pack(packer) = &mut self.nodes.strategy
            && duty != Duty::Gang
        {
            packer.observe(&size, selector, count.max(1));
        }
        if self.spreads() {
            self.resume(app);
        }
        let slot = self.store(id, tag, locality);
        let waiting = &mut self.lines.asks[slot];
        (waiting.remaining, waiting.holders) = (count, holders);
        if !self.config.locality_delay.is_zero() && waiting.locality != Locality::Anywhere {
            *entry(&mut self.lines.since, slot) = since;
        }
        if duty == Duty::Member {
            self.gangs.members.push(self.lines.asks[slot].id);
            self.gangs.yields_until = None;
        }
        let reach = self.reach(slot, relax, duty);
        self.link_soon(slot, Kind { app, shape, priority, duty, reach }, true);
        slot
    }

    /// Adds to what one of this shard's asks waits for or, with a negative `by`, takes away. The
    /// answer is exact whatever other shards are doing. An ask that waits for nothing stays over.
    /// A gang can only be taken away whole.
    pub fn change(&mut self, ask: AskId, by: i64) -> Changed {
        self.link_arrivals();
        let Some(slot) = self.slot_of(ask).filter(|_| ask.0.shard() == self.id) else {
            return Changed::default();
        };
        let is_gang = self.lines.table[self.lines.asks[slot].line].kind.duty == Duty::Gang;
        let by = if is_gang && by > -i64::from(self.remaining(slot)) { 0 } else { by };
        let waiting = &mut self.lines.asks[slot];
        let changed = match waiting.is_shared() {
            true => self.peers.ticket_to_write(ask).change(by),
            false => Changed::of(waiting.remaining, by),
        };
        waiting.remaining = changed.remaining;
        self.counts.unanswered += changed.by;
        self.outreach.events += 1;
        if changed.remaining == 0 {
            self.withdraw(slot);
        }
        changed
    }

    /// Ends one of this shard's asks, and returns exactly how many containers were not granted.
    pub fn cancel(&mut self, ask: AskId) -> u32 {
        self.change(ask, i64::MIN).by.unsigned_abs() as u32
    }

    /// Drops this shard's copy of an ask that is over.
    pub(super) fn withdraw(&mut self, slot: u32) {
        let Waiting { id, line, .. } = self.lines.asks[slot];
        let line = &self.lines.table[line];
        let is_gang = line.kind.duty == Duty::Gang;
        if !line.is_shelved {
            self.accounts.mark_stale(line.kind.app);
        }
        if is_gang {
            self.gangs.forget(id);
        }
        match self.discard(slot) {
            Some(line) if self.is_spent(line) => self.close_line(line),
            // The next gang may be of another count.
            Some(line) if is_gang => self.unpark(line),
            Some(line) => self.show(line),
            None => {}
        }
    }

    /// Notes more shards that hold an ask. If its home is one, that now serves it too.
    pub(super) fn add_holders(&mut self, slot: u32, holders: u64) {
        let known = &mut self.lines.asks[slot].holders;
        let is_new_here = holders & !*known & 1 << self.id != 0;
        *known |= holders;
        if is_new_here {
            self.relink(slot, None);
        }
    }

    /// Widens the asks whose locality delay has run out.
    pub(super) fn widen_due(&mut self) {
        while let Some(&Reverse((due, ask))) = self.timers.peek() {
            let slot = self.slot_of(ask);
            if due > self.now && slot.is_some() {
                return;
            }
            self.timers.pop();
            if let Some(slot) = slot {
                self.relink(slot, None);
            }
        }
    }

    /// Moves an ask from its line to the one with this reach, or else the one that it belongs in now.
    pub(super) fn relink(&mut self, slot: u32, reach: Option<Reach>) {
        let kind = &self.lines.table[self.lines.asks[slot].line].kind;
        let (Kind { app, shape, priority, duty, .. }, relax) = (*kind, kind.relaxes());
        self.shapes.hold(shape);
        match self.unlink(slot) {
            Some(line) if self.is_spent(line) => self.close_line(line),
            Some(line) => self.show(line),
            None => {}
        }
        self.accounts.mark_stale(app);
        let reach = reach.unwrap_or_else(|| self.reach(slot, relax, duty));
        self.link_soon(slot, Kind { app, shape, priority, duty, reach }, false);
        self.link_arrivals();
        self.shapes.let_go(shape);
    }

    /// The nodes here that an ask can take now. Sets a timer if they will be more.
    #[inline(always)]
    fn reach(&mut self, slot: u32, relax: bool, duty: Duty) -> Reach {
        let Waiting { id, ref locality, holders, .. } = self.lines.asks[slot];
        if holders & 1 << self.id == 0 {
            return Reach::Away { relax };
        }
        if relax && self.config.locality_delay.is_zero() && locality.is_simple() {
            return Reach::Anywhere;
        }
        let (first, mut radius) = locality.radii(relax);
        if !self.config.locality_delay.is_zero() && first < radius && duty.role() != Role::Gang {
            let to_rack =
                self.lines.since[slot as usize].saturating_add(self.config.locality_delay);
            let steps = [
                (first, to_rack),
                (Radius::Rack, to_rack.saturating_add(self.config.locality_delay)),
            ];
            let steps = &steps[..radius as usize - first as usize];
            if let Some(&(narrower, until)) = steps.iter().find(|&&(_, until)| until > self.now) {
                self.timers.push(Reverse((until, id)));
                radius = narrower;
            }
        }
        let closes_racks = matches!(locality, Locality::Table(table) if table.closes_racks);
        if radius == Radius::Any && !closes_racks {
            return Reach::Anywhere;
        }
        Reach::Near(Near { places: locality.identity(), radius, relax })
    }
}
