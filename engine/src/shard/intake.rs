//! Taking in an ask, at its home or as a copy, and widening it as its locality delay runs out.

use super::Shard;
use super::lines::{Kind, Near, Reach};
use crate::ids::NONE;
use crate::locality::Radius;
use crate::shared::Ticket;
use crate::{AppId, Ask, AskId, Changed, Error, Locality, Policy};
use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

impl<P: Policy> Shard<P> {
    /// Takes an ask, which a later step grants. This shard becomes its home.
    #[inline]
    pub fn ask(&mut self, app_id: AppId, ask: Ask, now: Duration) -> Result<AskId, Error> {
        let app = self.account_of(app_id)?;
        let (first, widest) = ask.locality.radii(ask.relax);
        if ask.count == 0 {
            return Err(Error::EmptyAsk);
        }
        if !ask.relax && first == Radius::Any {
            return Err(Error::StrictWithoutPlace);
        }
        let shape = self.shapes.intern(&ask.size)?;
        self.counts.unanswered += i64::from(ask.count);
        self.outreach.events += 1;
        let delayed = first < widest && !self.locality_delay.is_zero();
        let holders = self.first_holders(app, &ask, delayed);
        if holders == 1 << self.id && !delayed {
            let kind = Kind { app, shape, priority: ask.priority, reach: reach(&ask, widest) };
            let slot = self.store(app, None, ask.tag, ask.locality);
            self.lines.asks[slot].remaining = ask.count;
            self.link(slot, kind);
            return Ok(self.lines.asks[slot].id);
        }
        let slot = self.store(app, None, ask.tag, ask.locality.clone());
        let id = self.lines.asks[slot].id;
        let ticket = Arc::new(Ticket::new(id, app_id, ask, now, holders));
        self.peers.offer(&ticket, holders & !(1 << self.id));
        if holders & 1 << self.id == 0 {
            self.link(slot, Kind { app, shape, priority: ticket.ask.priority, reach: Reach::Away });
        } else {
            self.line_up(slot, app, shape, &ticket, now);
        }
        self.lines.asks[slot].ticket = Some(ticket);
        Ok(id)
    }

    /// Adds to what one of this shard's asks waits for or, with a negative `by`, takes away. The
    /// answer is exact whatever other shards are doing. An ask that waits for nothing stays over.
    pub fn change(&mut self, ask: AskId, by: i64) -> Changed {
        let Some(slot) = self.slot_of(ask).filter(|_| ask.0.shard() == self.id) else {
            return Changed::default();
        };
        let waiting = &mut self.lines.asks[slot];
        let changed = match &waiting.ticket {
            Some(ticket) => ticket.remaining.change(by),
            None => Changed::of(waiting.remaining, by),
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

    /// Where this shard keeps an ask, its own or another's.
    #[inline(always)]
    pub(super) fn slot_of(&self, ask: AskId) -> Option<u32> {
        if ask.0.shard() != self.id {
            return self.visitors.get(&ask).copied();
        }
        let waiting = self.lines.asks.get(ask.0.index())?;
        (waiting.id == ask && waiting.line != NONE).then_some(ask.0.index())
    }

    /// Drops this shard's copy of an ask that is over.
    pub(super) fn withdraw(&mut self, slot: u32) {
        let kind = &self.lines.table[self.lines.asks[slot].line].kind;
        if !matches!(kind.reach, Reach::Away) {
            self.accounts.mark_stale(kind.app);
        }
        self.discard(slot);
    }

    /// Takes a copy of an ask that another shard holds.
    pub(super) fn accept_offer(&mut self, ticket: Arc<Ticket>) {
        let Some(app) = self.accounts.find(ticket.app).filter(|_| ticket.remaining.get() > 0)
        else {
            return;
        };
        if ticket.id.0.shard() == self.id {
            if let Some(slot) = self.slot_of(ticket.id) {
                self.move_up(slot, &ticket);
            }
            return;
        }
        let shape = self.shapes.intern(&ticket.ask.size).expect("its home checked the size");
        let slot = self.store(app, Some(ticket.id), ticket.ask.tag, ticket.ask.locality.clone());
        self.visitors.insert(ticket.id, slot);
        self.line_up(slot, app, shape, &ticket, self.now);
        self.lines.asks[slot].ticket = Some(ticket);
    }

    /// Widens the asks whose locality delay has run out.
    pub(super) fn widen_due(&mut self) {
        while let Some(&Reverse((due, ask))) = self.timers.peek() {
            let slot = self.slot_of(ask);
            if due > self.now && slot.is_some() {
                return;
            }
            self.timers.pop();
            if let Some(slot) = slot
                && let Some(ticket) = self.lines.asks[slot].ticket.clone()
            {
                self.move_up(slot, &ticket);
            }
        }
    }

    /// Moves an ask from its line to the one that it belongs in now.
    pub(super) fn move_up(&mut self, slot: u32, ticket: &Ticket) {
        let Kind { app, shape, .. } = self.lines.table[self.lines.asks[slot].line].kind;
        self.shapes.hold(shape);
        self.unlink(slot);
        self.accounts.mark_stale(app);
        self.line_up(slot, app, shape, ticket, self.now);
        self.shapes.let_go(shape);
    }

    /// Puts an ask in the line for its radius at `now`, and sets a timer for its next widening.
    #[inline(always)]
    fn line_up(&mut self, slot: u32, app: u32, shape: u32, ticket: &Ticket, now: Duration) {
        let (mut radius, widest) = ticket.ask.locality.radii(ticket.ask.relax);
        let mut due = ticket.since;
        while radius < widest && !self.locality_delay.is_zero() {
            due = due.saturating_add(self.locality_delay);
            if due > now {
                self.timers.push(Reverse((due, ticket.id)));
                break;
            }
            radius = if radius == Radius::Node { Radius::Rack } else { Radius::Any };
        }
        let reach = reach(&ticket.ask, if self.locality_delay.is_zero() { widest } else { radius });
        self.link(slot, Kind { app, shape, priority: ticket.ask.priority, reach });
    }
}

#[inline(always)]
fn reach(ask: &Ask, radius: Radius) -> Reach {
    let closes_racks = matches!(&ask.locality, Locality::Table(table) if table.closes_racks);
    if radius == Radius::Any && !closes_racks {
        return Reach::Anywhere;
    }
    Reach::Near(Box::new(Near { locality: ask.locality.clone(), radius, relax: ask.relax }))
}
