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
use super::kind::Duty;
use crate::ids::NONE;
use crate::locality::Place;
use crate::mail::Offer;
use crate::{Ask, Locality, Policy, Role};
use std::collections::VecDeque;
use std::hint::select_unpredictable;
use std::time::Duration;

/// A shard that has had no event for this long covers all its lines.
const QUIET_AFTER: Duration = Duration::from_millis(1);
/// A busy step earns this many offers toward covering, however many shards a cover takes.
const OFFERS_PER_BUSY_STEP: usize = 4;
const COVERS_PER_QUIET_STEP: usize = 4096;

#[derive(Debug, Default)]
pub(super) struct Outreach {
    /// Asks, changes, releases and mail since the last step.
    pub events: usize,
    last_event: Duration,
    /// Lines whose head other shards may not hold.
    pub uncovered: VecDeque<u32>,
    offers_earned: usize,
    /// The shard whose last grant is being taken in, which has dropped its own copy.
    pub finisher: u64,
    /// Work done since the last review, which pays for the next.
    pub credit: usize,
    pub reviews: u64,
    /// The queues and users whose usage here changed in the last step.
    pub busy_groups: Vec<u32>,
    /// The shard that was last dealt an ask.
    dealt_to: usize,
    /// Applications removed since the list of active ones was last pruned.
    pub removed_apps: usize,
}

impl<P: Policy> Shard<P> {
    /// The shards that a new ask starts at.
    #[inline(always)]
    pub(super) fn first_holders(&mut self, app: u32, ask: &Ask) -> u64 {
        let here = 1 << self.id;
        if self.peers.count() == 1 {
            return here;
        }
        let last_priority = self.accounts.table[app].app.last_priority.get_or_insert(ask.priority);
        if ask.priority < *last_priority {
            return self.takers(&ask.locality, ask.relax)
                | if ask.role == Role::Gang { here } else { 0 };
        }
        if ask.priority > *last_priority {
            let outranked = std::mem::replace(last_priority, ask.priority);
            self.spread_priority(app, outranked);
        }
        if ask.locality.is_simple() && ask.role != Role::Gang && !self.spreads() {
            let owner = self.nodes.layout.owner_or_none(ask.locality.node_or_none());
            return 1 << select_unpredictable(owner == NONE, self.id as u32, owner);
        }
        let (mut first, mut all) = (0, 0);
        ask.locality.each_place(|place| {
            let owners = self.nodes.layout.owners(place);
            (first, all) = (if first == 0 { owners } else { first }, all | owners);
        });
        if ask.role == Role::Gang {
            here
        } else if all == 0 && self.spreads() {
            self.spread_holders(ask.count)
        } else if all == 0 {
            here
        } else if !ask.relax || !self.config.locality_delay.is_zero() {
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
        self.takers(&waiting.locality, self.lines.table[waiting.line].kind.relaxes())
    }

    #[cold]
    fn spread_priority(&mut self, app: u32, priority: i32) {
        self.link_arrivals();
        let lines = self.lines_of(app).into_iter();
        let outranking = lines.filter(|&line| self.lines.table[line].kind.priority == priority);
        for slot in outranking.flat_map(|line| self.lines.members(line)).collect::<Vec<_>>() {
            self.offer(slot, self.takers_of(slot));
        }
    }

    /// Has `shards` hold an ask too.
    pub(super) fn offer(&mut self, slot: u32, shards: u64) {
        let waiting = &self.lines.asks[slot];
        let (id, kind, new) =
            (waiting.id, &self.lines.table[waiting.line].kind, shards & !waiting.holders);
        if new == 0 {
            return;
        }
        if !waiting.is_shared() {
            self.peers.ticket_to_write(id).open(waiting.remaining);
        } else if id.0.shard() != self.id {
            *self.visitors.passed_on.entry(id).or_default() |= new & !(1 << id.0.shard());
        }
        let ask = self.copy_of(slot, 0);
        let (app, since) =
            (self.accounts.table[kind.app].app.id, self.lines.since.get(slot as usize));
        let offer = Offer {
            id,
            app,
            ask,
            since: since.copied().unwrap_or_default(),
            holders: waiting.holders | new,
            for_members: kind.duty == Duty::Member,
        };
        self.peers.offer(offer, new & !(1 << self.id));
        self.add_holders(slot, new);
    }

    /// A waiting ask, as it was given but for its count.
    pub(super) fn copy_of(&self, slot: u32, count: u32) -> Ask {
        let waiting = &self.lines.asks[slot];
        let kind = &self.lines.table[waiting.line].kind;
        let shape = &self.shapes.table[kind.shape];
        Ask {
            size: shape.size,
            count,
            priority: kind.priority,
            locality: waiting.locality.clone(),
            relax: kind.relaxes(),
            tag: waiting.tag,
            selector: shape.selector,
            role: kind.duty.role(),
        }
    }

    /// The one of `shards` that follows the last to be dealt an ask.
    pub(super) fn next_in_turn(&mut self, shards: u64) -> usize {
        let later = shards & (u64::MAX << self.outreach.dealt_to << 1);
        self.outreach.dealt_to = if later == 0 { shards } else { later }.trailing_zeros() as usize;
        self.outreach.dealt_to
    }

    /// Notes that a line has a new head.
    #[inline(always)]
    pub(super) fn uncover(&mut self, number: u32) {
        let line = &mut self.lines.table[number];
        if self.peers.count() > 1 && !line.uncovered & (line.head != NONE) {
            line.uncovered = true;
            self.outreach.uncovered.push_back(number);
        }
    }

    /// When the shard must step to cover and publish, if nothing happens before.
    pub(super) fn quiet_deadline(&self) -> Option<Duration> {
        let has_work =
            !(self.outreach.uncovered.is_empty() && self.accounts.touched_apps.is_empty());
        has_work.then(|| self.outreach.last_event.saturating_add(QUIET_AFTER))
    }

    pub(super) fn is_quiet(&mut self, eventful: bool) -> bool {
        if eventful {
            self.outreach.last_event = self.now;
        }
        self.quiet_deadline().is_some_and(|deadline| deadline <= self.now)
    }

    pub(super) fn cover(&mut self, quiet: bool) {
        let others = (self.peers.count() - 1).max(1);
        let earned = self.outreach.offers_earned + OFFERS_PER_BUSY_STEP;
        self.outreach.offers_earned = earned % others;
        let mut budget = if quiet { COVERS_PER_QUIET_STEP } else { earned / others };
        while budget > 0
            && let Some(number) = self.outreach.uncovered.pop_front()
        {
            let line = &mut self.lines.table[number];
            line.uncovered = false;
            if line.head != NONE && !line.kind.is_away() {
                let head = line.head;
                self.offer(head, self.takers_of(head));
                budget -= 1;
            }
        }
    }

    /// Hands up to `most` asks of a line, from `slot` on, to `shards` in turn. An ask goes to as many
    /// as it wants containers, unless one of them has it already.
    pub(super) fn deal(&mut self, line: u32, mut slot: u32, shards: u64, most: usize) -> u32 {
        if self.lines.table[line].kind.is_bound() {
            return NONE;
        }
        for _ in 0..most {
            if slot == NONE {
                break;
            }
            let wanted = self.remaining(slot).min(shards.count_ones());
            let held = self.lines.asks[slot].holders & shards;
            let mut chosen = 0;
            for _ in held.count_ones()..wanted {
                chosen |= 1 << self.next_in_turn(shards & !(held | chosen));
            }
            self.offer(slot, chosen);
            slot = self.lines.asks[slot].next;
        }
        slot
    }
}
