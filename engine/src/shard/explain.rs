//! Why an application waits, worked out on request from what scheduling itself consults.

use super::Shard;
use super::kind::{Duty, Kind, Reach};
use super::lines::Line;
use super::shapes::{AT_LIMIT, Shape};
use crate::ids::NONE;
use crate::locality::Radius;
use crate::{AppId, Policy, Reason, Resources, Rival, Totals, Why};

/// How many asks of a line, and how many rivals at each level, a brief explanation looks at.
const GLANCE: usize = 64;

impl<P: Policy> Shard<P> {
    /// What this shard knows of why an application waits, as of its last step. Ask every shard, and
    /// join their answers with [`Why::merge`].
    pub fn explain(&mut self, app: AppId) -> Option<Why> {
        self.explain_among(app, 1 << 16)
    }

    /// Likewise, at a cost that suits asking for every application. Among very many, it may count
    /// too few of its asks, and name a lesser rival.
    pub fn explain_briefly(&mut self, app: AppId) -> Option<Why> {
        self.explain_among(app, GLANCE)
    }

    fn explain_among(&mut self, app: AppId, most: usize) -> Option<Why> {
        self.link_arrivals();
        let app = self.accounts.find(app)?;
        let waiting = self.lines_of(app).into_iter().filter_map(|number| {
            let Line { ref kind, head, .. } = self.lines.table[number];
            let is_live = head != NONE
                && !kind.is_away()
                && self.remaining(head) > 0
                && (kind.duty != Duty::Gang || self.lines.asks[head].id.0.shard() == self.id);
            is_live.then(|| {
                (kind.priority, kind.duty == Duty::Member, self.lines.asks[head].arrival, number)
            })
        });
        let (priority, .., line) = waiting.min()?;
        let count = self
            .lines
            .members(line)
            .take(most)
            .fold(0, |sum: u32, slot| sum.saturating_add(self.remaining(slot)));
        let Shape { size, selector, .. } = self.shapes.table[self.lines.table[line].kind.shape];
        Some(Why { priority, size, selector, count, reason: self.reason(line, most)? })
    }

    fn reason(&mut self, line: u32, most: usize) -> Option<Reason> {
        let Line { kind: Kind { app, shape, duty, .. }, head, .. } = self.lines.table[line];
        let (ask, size) = (self.lines.asks[head].id, self.shapes.table[shape].size);
        if self.accounts.capacity == Totals::default() {
            return Some(Reason::NoNodes);
        }
        if let Some(reservation) = self.reservations.list.iter().find(|one| one.ask == ask) {
            let node = self.nodes.layout.node(reservation.slot);
            let short = self.nodes.shortfall(reservation.slot, &size, reservation.devices);
            let preempting =
                reservation.notice_ends.map(|until| Reason::Preempting { node, until });
            return preempting.or(Some(Reason::Reserving { node, short }));
        }
        if duty != Duty::Gang {
            return self.limit_in_the_way(app, &size).or_else(|| self.nodes_in_the_way(line, most));
        }
        let attempt = self.gangs.attempts.iter().find(|attempt| attempt.gang == ask);
        let held = attempt.map_or(0, |attempt| attempt.held.len() as u32);
        let at_limit =
            self.limit_in_the_way(app, &self.gang_size(line)).filter(|_| attempt.is_none());
        at_limit.or(Some(Reason::Gang { held, free: self.accounts.free().at_least_zero() }))
    }

    fn limit_in_the_way(&self, app: u32, size: &Resources) -> Option<Reason> {
        let limits = &self.accounts.table[app].limits;
        let hard = self.limits.lacking(limits, size, false);
        let limit = &self.limits.table[hard.or(self.limits.lacking(limits, size, true))? as usize];
        let earmark = limit.earmark.filter(|_| hard.is_none());
        Some(Reason::Limit {
            owner: limit.owner,
            limit: limit.allowance.limit(),
            used: limit.allowance.limit() - limit.allowance.pool() - limit.lease,
            kept_for: earmark
                .map(|earmark| self.accounts.table[self.lines.table[earmark.line].kind.app].app.id),
        })
    }

    fn nodes_in_the_way(&mut self, line: u32, most: usize) -> Option<Reason> {
        let Line { kind: Kind { app, shape, ref reach, .. }, head, .. } = self.lines.table[line];
        let Shape { size, selector, .. } = self.shapes.table[shape];
        let near =
            if let Reach::Near(near) = reach { Some((near.radius, near.relax)) } else { None };
        // The pools remember nodes that have left, so only the nodes themselves can say what there is.
        let capacities = || {
            let matching =
                self.nodes.slots().filter(|&slot| selector.accepts(self.nodes.room.traits(slot)));
            matching.map(|slot| self.nodes.capacity(slot).now)
        };
        if !capacities().any(|capacity| size.fits(&capacity)) {
            let largest = capacities().reduce(|largest, capacity| largest.most(&capacity));
            return Some(
                largest.map_or(Reason::NoMatchingNode, |largest| Reason::TooLarge { largest }),
            );
        }
        let is_in_the_way = |slot| {
            let devices = self.nodes.devices(slot).without_reservations();
            let mut free = self.nodes.room.free(slot) + self.nodes.reserved(slot);
            self.nodes.gpu.into_iter().for_each(|gpu| free.0[gpu] = devices.largest().into());
            free.covers(&size) && self.could_host(line, slot)
        };
        if let Some(other) = self.reservations.list.iter().find(|one| is_in_the_way(one.slot)) {
            let (node, app) =
                (self.nodes.layout.node(other.slot), self.accounts.table[other.app].app.id);
            return Some(Reason::ReservedForOther { node, app });
        }
        let has_room = self.nodes.room.has(&size, selector);
        let mut members = self.gangs.members.iter().filter_map(|&ask| self.slot_of(ask));
        let gathering = members.find_map(|slot| {
            Some(self.lines.table[self.lines.asks[slot].line].kind.app)
                .filter(|&other| other != app)
        });
        match (near, gathering) {
            (Some((_, false)), _) => Some(Reason::StrictLocality),
            (Some((Radius::Node | Radius::Rack, true)), _) if has_room => {
                let (first, _) = self.lines.asks[head].locality.radii(true);
                let delays = Radius::Any as u32 - first as u32;
                Some(Reason::LocalityDelay {
                    until: self.lines.since[head as usize] + self.config.locality_delay * delays,
                })
            }
            _ if has_room => {
                self.accounts.table[app].app.blacklist.as_ref().map(|_| Reason::Blacklisted)
            }
            (_, Some(other)) => Some(Reason::BehindGang { app: self.accounts.table[other].app.id }),
            _ => {
                self.settle();
                Some(Reason::Full {
                    largest_free: self.nodes.room.largest(selector),
                    rival: self.rival(app, most),
                })
            }
        }
    }

    /// At the highest level that has one, a sibling that will be served first or else holds the most.
    fn rival(&self, app: u32, most: usize) -> Option<Rival> {
        let table = &self.accounts.table;
        let rival = |(ours, parent): (u32, u32)| {
            let siblings =
                || table[parent].bracket.entries().filter(|&(other, ..)| other != ours).take(most);
            let rank = self.accounts.rank(&table[ours].used, &table[ours].terms);
            let waiting =
                siblings().filter(|&(other, theirs, _)| theirs < rank && self.waits(other));
            let next = waiting.min_by_key(|&(_, rank, _)| rank);
            let holding = siblings().filter(|&(other, ..)| table[other].used != Totals::default());
            let (other, ..) =
                next.or_else(|| holding.max_by_key(|&(other, ..)| self.accounts.share(other)))?;
            let (other, ours) = (&table[other], &table[ours]);
            Some(Rival {
                party: other.party,
                used: other.used,
                ours: ours.party,
                our_use: ours.used,
                is_next: next.is_some(),
            })
        };
        let levels = self.accounts.lineage(app).zip(self.accounts.lineage(app).skip(1));
        let mut rivals = Vec::from_iter(levels).into_iter().rev().filter_map(rival).peekable();
        let highest = rivals.next_if(|rival| !rival.is_next);
        rivals.find(|rival| rival.is_next).or(highest)
    }

    /// Whether some line beneath an account waits for room. An account's own mask may be stale.
    fn waits(&self, index: u32) -> bool {
        let account = &self.accounts.table[index];
        let is_app = matches!(account.party, crate::Party::App(_));
        account
            .bracket
            .entries()
            .any(|(child, _, mask)| mask & !AT_LIMIT != 0 && (is_app || self.waits(child)))
    }
}
