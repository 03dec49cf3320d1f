//! When an ask goes to other shards. Most never do: one starts at the owner of its preferred place,
//! or else at its home, and is granted there. One that waits is offered further for three reasons.
//!
//! - **Priority.** While an application waits with several priorities, every shard holds all but
//!   those of the last, so that none grants a later ask in ignorance of an earlier one.
//! - **Cover.** Before a shard goes quiet, every other holds the head of each of its lines. This
//!   alone conserves work and keeps a full, slowly changing cluster fair.
//! - **Dealing.** Under load that would be too slow and too costly, so a periodic review (see
//!   `review`) hands out waiting asks in bulk, each to one more shard.

use super::Shard;
use super::lines::{Kind, Reach};
use crate::ids::{NONE, bits};
use crate::locality::{Place, Radius};
use crate::mail::Note;
use crate::shared::Ticket;
use crate::{Ask, Locality, Policy};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

/// A shard that has had no event for this long covers all its lines.
const QUIET_AFTER: Duration = Duration::from_millis(1);
const COVERS_PER_BUSY_STEP: usize = 4;
const COVERS_PER_QUIET_STEP: usize = 4096;

#[derive(Debug, Default)]
pub(super) struct Outreach {
    /// Asks, changes, releases and mail since the last step.
    pub events: usize,
    last_event: Duration,
    /// Lines whose head other shards may not hold.
    pub uncovered: VecDeque<u32>,
    /// The shard whose last grant is being taken in, which has dropped its own copy.
    pub finisher: u64,
    /// Work done since the last review, which pays for the next.
    pub credit: usize,
    pub reviews: u64,
    /// The shard that was last dealt an ask.
    dealt_to: usize,
    /// Applications removed since the list of active ones was last pruned.
    pub removed_apps: usize,
}

impl Outreach {
    /// When the shard must step, if nothing happens before.
    pub fn deadline(&self) -> Option<Duration> {
        (!self.uncovered.is_empty()).then(|| self.last_event.saturating_add(QUIET_AFTER))
    }
}

impl<P: Policy> Shard<P> {
    /// The shards that a new ask starts at.
    #[inline(always)]
    pub(super) fn first_holders(&mut self, app: u32, ask: &Ask, delayed: bool) -> u64 {
        let here = 1 << self.id;
        if self.peers.count() == 1 {
            return here;
        }
        let last_priority = self.accounts.table[app].app.last_priority.get_or_insert(ask.priority);
        if ask.priority < *last_priority {
            return self.takers(&ask.locality, ask.relax);
        }
        if ask.priority > *last_priority {
            let outranked = std::mem::replace(last_priority, ask.priority);
            self.spread_priority(app, outranked);
        }
        let (mut first, mut all) = (0, 0);
        ask.locality.each_place(|place| {
            let owners = self.nodes.layout.owners(place);
            (first, all) = (if first == 0 { owners } else { first }, all | owners);
        });
        if all == 0 {
            here
        } else if delayed || !ask.relax {
            all
        } else if first & here != 0 {
            here
        } else {
            // Two holders that could both place it anywhere would race, and ignore its preference.
            1 << first.trailing_zeros()
        }
    }

    /// The shards that could ever serve an ask.
    pub(super) fn takers(&self, locality: &Locality, relax: bool) -> u64 {
        match locality {
            Locality::Node(node) if !relax => Some(self.nodes.layout.owners(Place::Node(*node))),
            _ => None,
        }
        .filter(|&owner| owner != 0)
        .unwrap_or(self.peers.everyone())
    }

    /// The shards that could ever serve a waiting ask.
    pub(super) fn takers_of(&self, slot: u32) -> u64 {
        let waiting = &self.lines.asks[slot];
        let relax = match (&waiting.ticket, &self.lines.table[waiting.line].kind.reach) {
            (Some(ticket), _) => ticket.ask.relax,
            (None, Reach::Near(near)) => near.relax,
            (None, _) => true,
        };
        self.takers(&waiting.locality, relax)
    }

    #[cold]
    fn spread_priority(&mut self, app: u32, priority: i32) {
        let lines = self.lines_of(app).into_iter();
        let outranking = lines.filter(|&line| self.lines.table[line].kind.priority == priority);
        for slot in outranking.flat_map(|line| self.lines.members(line)).collect::<Vec<_>>() {
            let ticket = self.lines.asks[slot].ticket.clone();
            self.offer(slot, self.takers_of(slot));
            // Another shard may have sent it here already, but that mail must not be waited for.
            if let Some(ticket) = ticket
                && matches!(self.lines.table[self.lines.asks[slot].line].kind.reach, Reach::Away)
            {
                self.move_up(slot, &ticket);
            }
        }
    }

    pub(super) fn holders(&self, slot: u32) -> u64 {
        self.lines.asks[slot].ticket.as_ref().map_or(1 << self.id, |ticket| ticket.holders())
    }

    /// Has `shards` hold an ask too.
    fn offer(&mut self, slot: u32, shards: u64) {
        if shards & !self.holders(slot) == 0 {
            return;
        }
        let waiting = &mut self.lines.asks[slot];
        let Kind { app, shape, priority, ref reach } = self.lines.table[waiting.line].kind;
        let ticket = waiting.ticket.get_or_insert_with(|| {
            let ask = Ask {
                size: self.shapes.table[shape].size,
                count: waiting.remaining,
                priority,
                locality: waiting.locality.clone(),
                relax: !matches!(reach, Reach::Near(near) if !near.relax),
                tag: waiting.tag,
            };
            let app = self.accounts.table[app].app.id;
            Arc::new(Ticket::new(waiting.id, app, ask, Duration::ZERO, 1 << self.id))
        });
        self.peers.offer(ticket, ticket.enlist(shards) & !(1 << self.id));
    }

    /// Lets go of an ask that is over. Its home also tells the other holders.
    pub(super) fn drop_ticket(&mut self, ticket: &Ticket) {
        if ticket.id.0.shard() != self.id {
            self.visitors.remove(&ticket.id);
            return;
        }
        for shard in bits(ticket.close() & !(1 << self.id | self.outreach.finisher)) {
            self.peers.batch(shard).notes.push(Note::Withdraw(ticket.id));
        }
    }

    /// Notes that a line has a new head.
    #[inline(always)]
    pub(super) fn uncover(&mut self, number: u32) {
        let line = &mut self.lines.table[number];
        if self.peers.count() > 1 && !line.uncovered {
            line.uncovered = true;
            self.outreach.uncovered.push_back(number);
        }
    }

    pub(super) fn cover(&mut self, eventful: bool) {
        if eventful {
            self.outreach.last_event = self.now;
        }
        let quiet = self.outreach.deadline().is_some_and(|deadline| deadline <= self.now);
        let mut budget = if quiet { COVERS_PER_QUIET_STEP } else { COVERS_PER_BUSY_STEP };
        while budget > 0
            && let Some(number) = self.outreach.uncovered.pop_front()
        {
            let line = &mut self.lines.table[number];
            line.uncovered = false;
            if line.head != NONE && !matches!(line.kind.reach, Reach::Away) {
                let head = line.head;
                self.offer(head, self.takers_of(head));
                budget -= 1;
            }
        }
    }

    /// Hands up to `most` asks of a line, from `slot` on, to `shards` in turn. An ask goes to as many
    /// as it wants containers, unless one of them has it already.
    pub(super) fn deal(&mut self, line: u32, mut slot: u32, shards: u64, most: usize) -> u32 {
        if matches!(&self.lines.table[line].kind.reach, Reach::Near(near) if near.radius < Radius::Any)
        {
            return NONE;
        }
        for _ in 0..most {
            if slot == NONE {
                break;
            }
            let wanted = self.lines.asks[slot].remaining().min(shards.count_ones());
            let held = self.holders(slot) & shards;
            let mut chosen = 0;
            for _ in held.count_ones()..wanted {
                let others = shards & !(held | chosen);
                let later = others & (u64::MAX << self.outreach.dealt_to << 1);
                self.outreach.dealt_to =
                    if later == 0 { others } else { later }.trailing_zeros() as usize;
                chosen |= 1 << self.outreach.dealt_to;
            }
            self.offer(slot, chosen);
            slot = self.lines.asks[slot].next;
        }
        slot
    }
}
