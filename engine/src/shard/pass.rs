//! The allocation path: take the line that ranks first, find it a node, book the container, repeat.

use super::Shard;
use super::lines::{Kind, Near, Reach};
use super::placement::Search;
use crate::locality::{Place, Radius};
use crate::{Grant, Output, Policy};
use fearless_simd::Simd;

/// The most lines that one step tries, so that its caller and the other shards hear from it often.
const MAX_TURNS: usize = 1 << 14;

impl<P: Policy> Shard<P> {
    /// Grants what it can. Returns whether it stopped short.
    #[inline(always)]
    pub(super) fn pass<S: Simd>(&mut self, simd: S, output: &mut Output) -> bool {
        self.accounts.settle();
        for _ in 0..MAX_TURNS {
            let Some(line) = self.accounts.first_line(simd, self.shapes.open) else { return false };
            if !self.serve(simd, line, output) {
                self.accounts.settle();
            }
        }
        true
    }

    /// Grants one container to the head of a line, or else takes away what stood in the way.
    #[inline(always)]
    fn serve<S: Simd>(&mut self, simd: S, line: u32, output: &mut Output) -> bool {
        let head = self.lines.table[line].head;
        let Kind { app, shape, ref reach, .. } = self.lines.table[line].kind;
        let (waiting, account) = (&mut self.lines.asks[head], &self.accounts.table[app]);
        let (radius, relax) = match reach {
            Reach::Near(near) => (near.radius, near.relax),
            _ => (Radius::Any, true),
        };
        let size = self.shapes.table[shape].size;
        let mut search = Search {
            room: &mut self.nodes.room,
            layout: &self.nodes.layout,
            shape: &mut self.shapes.table[shape],
            blacklist: account.app.blacklist.as_deref(),
        };
        let Some(spot) = search.place(simd, &waiting.locality, radius, relax) else {
            self.block(line);
            return false;
        };
        let limited = !account.limits.is_empty();
        if limited && let Err(limit) = self.limits.debit(&account.limits, &size, self.peers.count())
        {
            self.park_at_limit(line, limit, &size);
            return false;
        }
        let (slot, rows_claimed) = (spot.slot, spot.claim());
        let left = if !rows_claimed {
            None
        } else if waiting.is_shared() {
            self.peers.ticket(waiting.id).take()
        } else {
            waiting.remaining -= 1;
            Some(waiting.remaining)
        };
        let Some(left) = left else {
            // Another shard or a cancel got there first.
            self.limits.credit(&account.limits, &size);
            if rows_claimed {
                self.withdraw(head);
            }
            return false;
        };
        let (ask, tag, app_id) = (waiting.id, waiting.tag, account.app.id);
        if !relax || account.app.blacklist.is_some() {
            self.counts.misplaced += u64::from(!self.permits(line, slot, |_| true));
        }

        self.nodes.room.take(slot, &size);
        let (home, node) = (ask.0.shard(), self.nodes.layout.node(slot));
        let container = self.book(app, shape, slot, home);
        let grant = Grant { container, app: app_id, ask, tag, size, node, last: left == 0 };
        self.counts.grant(&grant);
        if home == self.id {
            output.grants.push(grant);
        } else {
            self.peers.batch(home).grants.push(grant);
        }
        if left == 0
            && let Some(line) = self.discard(head)
        {
            let ((rank, class), seat) = (self.entry(line), self.lines.table[line].seat);
            self.accounts.table[app].bracket.set_before_search(simd, seat, rank, class);
        }
        let branch = self.accounts.charge(simd, app, &size, self.shapes.open);
        self.accounts.prefetch_next_app(app);
        self.look_ahead(branch);
        true
    }

    /// Takes a line that found no node out of play, until something happens that could serve it.
    #[inline(never)]
    fn block(&mut self, line: u32) {
        let Kind { shape, ref reach, .. } = self.lines.table[line].kind;
        let near = match reach {
            Reach::Near(near) if near.radius < Radius::Any => Some(Near::clone(near)),
            _ => None,
        };
        if let Some(near) = near {
            return self.park_near(line, &near);
        }
        let (size, class) = (self.shapes.table[shape].size, self.shapes.table[shape].class);
        let room = &mut self.nodes.room;
        if !self.shapes.table[shape].fits_nowhere && room.find(&size, |_| true).is_none() {
            let floor = self.shapes.floor(class);
            if floor == size || room.find(&floor, |_| true).is_none() {
                self.shapes.open &= !class;
                return;
            }
            self.shapes.table[shape].fits_nowhere = true;
        }
        self.park(line);
        self.shapes.table[shape].lot.add(line, &self.lines.table);
        self.shapes.watch(shape);
    }

    fn park_near(&mut self, line: u32, near: &Near) {
        self.park(line);
        let layout = &self.nodes.layout;
        let mut wait_for =
            |place| self.place_lots.entry(place).or_default().add(line, &self.lines.table);
        near.locality.each_place(|place| match place {
            Place::Node(node) if near.radius == Radius::Rack => {
                wait_for(place);
                layout.rack_of(node).into_iter().for_each(|rack| wait_for(Place::Rack(rack)));
            }
            // A node keeps its shard for good, so another's can never serve this one.
            Place::Node(_) if layout.owners(place) & !(1 << self.id) != 0 => {}
            _ => wait_for(place),
        });
    }
}
