//! The allocation path: take the line that ranks first, find it a node, book the container, repeat.

use super::Shard;
use super::accounts::ROOT;
use super::kind::{Duty, Kind, Near, Reach};
use super::lines::{Line, Parked};
use super::placement::Search;
use super::shapes::{GANG, Shape};
use crate::ids::bits;
use crate::locality::{Place, Radius};
use crate::{Grant, NodeId, Output, Policy};
use fearless_simd::{Simd, dispatch};

/// The most lines that one step tries, so that its caller and the other shards hear from it often.
const MAX_TURNS: usize = 1 << 14;

/// By what right an ask is served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Right {
    Rank,
    /// It has had its turn, and room was reserved or gathered for it.
    Promise,
    Preemption,
}

/// Why an ask was not granted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Miss {
    NoRoom,
    AtLimit(u32),
    /// Another shard or a cancel got there first.
    Raced,
    IsGang,
}

impl<P: Policy> Shard<P> {
    /// Grants what it can. Returns whether it stopped short.
    #[inline(always)]
    pub(super) fn pass<S: Simd>(&mut self, simd: S, output: &mut Output) -> bool {
        self.accounts.settle(simd, self.shapes.open);
        if self.is_yielding() {
            return false;
        }
        for _ in 0..MAX_TURNS {
            let Some(line) = self.accounts.next_line(simd, self.shapes.open) else {
                return false;
            };
            let (head, duty) = (self.lines.table[line].head, self.lines.table[line].kind.duty);
            match self.serve(simd, line, head, Right::Rank, output) {
                // A master is small, and its job may be the one that should come first.
                Ok(()) if duty == Duty::Master => {}
                Ok(()) => {
                    self.reservations.overtaken |=
                        self.accounts.table[ROOT].wanted & !self.shapes.open
                }
                Err(miss) => {
                    self.set_aside(line, miss, output);
                    self.accounts.settle(simd, self.shapes.open);
                    if self.is_yielding() {
                        return false;
                    }
                }
            }
        }
        true
    }

    /// As `serve`, for an ask that need not wait for its turn.
    #[inline(never)]
    pub(super) fn serve_now(
        &mut self,
        slot: u32,
        right: Right,
        output: &mut Output,
    ) -> Result<(), Miss> {
        self.settle();
        dispatch!(self.simd, simd => self.serve(simd, self.lines.asks[slot].line, slot, right, output))
    }

    /// Grants one container to the ask in slot `asker` of a line.
    #[inline(always)]
    fn serve<S: Simd>(
        &mut self,
        simd: S,
        line: u32,
        asker: u32,
        right: Right,
        output: &mut Output,
    ) -> Result<(), Miss> {
        let Kind { app, shape, duty, reach, .. } = self.lines.table[line].kind;
        if duty == Duty::Gang {
            return Err(Miss::IsGang);
        }
        let (waiting, account) = (&mut self.lines.asks[asker], &self.accounts.table[app]);
        let (radius, relax) = match reach {
            Reach::Near(near) => (near.radius, near.relax),
            _ => (Radius::Any, true),
        };
        let (size, limited) = (self.shapes.table[shape].size, !account.limits.is_empty());
        if limited
            && let Some(limit) = self.limits.lacking(&account.limits, &size, right == Right::Rank)
        {
            return Err(Miss::AtLimit(limit));
        }
        let mut search = Search {
            nodes: &mut self.nodes,
            shape: &mut self.shapes.table[shape],
            blacklist: account.app.blacklist.as_deref(),
        };
        let spot = search.place(simd, &waiting.locality, radius, relax).ok_or(Miss::NoRoom)?;
        if limited {
            self.limits.debit(&account.limits, &size, self.peers.count()).map_err(Miss::AtLimit)?;
        }
        let (slot, devices, rows_claimed) = (spot.slot, spot.devices, spot.claim());
        let left = if !rows_claimed {
            None
        } else if waiting.is_shared() {
            waiting.remaining = waiting.remaining.wrapping_sub(1);
            self.peers.ticket_to_write(waiting.id).take()
        } else {
            waiting.remaining -= 1;
            Some(waiting.remaining)
        };
        let Some(left) = left else {
            self.limits.credit(&account.limits, &size);
            if rows_claimed {
                self.withdraw(asker);
            }
            return Err(Miss::Raced);
        };
        let (ask, tag, app_id, ration) =
            (waiting.id, waiting.tag, account.app.id, waiting.remaining);
        if !relax
            || account.app.blacklist.is_some()
            || self.nodes.room.traits(slot).label != self.shapes.table[shape].selector.label
        {
            self.counts.misplaced += u64::from(!self.permits(line, slot, |_| true));
        }

        // The next grant waits for the ranking, so that comes before the books.
        let shifted = if left == 0 { self.discard(asker) } else { None };
        let entry = shifted.map(
            #[inline(always)]
            |line| {
                let (rank, class) = self.entry(line);
                (self.lines.table[line].seat, rank, class)
            },
        );
        let branch = self.accounts.charge(simd, app, &size, entry, self.shapes.open);
        let devices = self.nodes.grant(simd, slot, &size, devices);
        let (home, node) = (ask.0.shard(), self.nodes.layout.node(slot));
        let mark = self.mark.with(duty, right == Right::Preemption);
        let container = self.book(app, shape, slot, mark, devices, home);
        let grant =
            Grant { container, app: app_id, ask, tag, size, node, devices, last: left == 0 };
        self.counts.grant(&grant);
        self.peers.traffic.grants += 1;
        if home == self.id {
            output.grants.push(grant);
        } else {
            self.peers.batch(home).grants.push(grant);
        }
        if shifted.is_some() && self.is_spent(line) {
            self.close_line(line);
        }
        self.look_ahead(branch);
        if left > 0 && ration == 0 && right == Right::Rank && self.spreads() {
            self.pause(asker);
            self.settle();
        }
        Ok(())
    }

    /// Takes a line that was not served out of play, until something happens that could serve it.
    #[inline(never)]
    pub(super) fn set_aside(&mut self, line: u32, miss: Miss, output: &mut Output) {
        match miss {
            Miss::NoRoom => self.block(line),
            Miss::AtLimit(limit) => {
                let size = self.shapes.table[self.lines.table[line].kind.shape].size;
                self.park_at_limit(line, limit, &size);
            }
            Miss::Raced => {}
            Miss::IsGang => self.offer_turn_to_gang(line, output),
        }
    }

    fn block(&mut self, line: u32) {
        let Kind { shape, reach, .. } = self.lines.table[line].kind;
        if let Reach::Near(near) = reach
            && near.radius < Radius::Any
        {
            return self.park_near(line, near);
        }
        let Shape { size, selector, class, fits_nowhere, .. } = self.shapes.table[shape];
        if !fits_nowhere && !self.nodes.room.has(&size, selector) {
            let floor = self.shapes.floor(class);
            if floor == (size, selector) || !self.nodes.room.has(&floor.0, floor.1) {
                self.shapes.open &= !class;
                // The rest would mostly fail too, each at the cost of a search of the brackets.
                for other in bits((self.shapes.open % GANG).into()).map(|index| 1 << index) {
                    let (size, selector) = self.shapes.floor(other);
                    if self.accounts.table[ROOT].wanted & other != 0
                        && !self.nodes.room.has(&size, selector)
                    {
                        self.shapes.open &= !other;
                    }
                }
                return;
            }
            self.shapes.table[shape].fits_nowhere = true;
        }
        self.park(line, Parked::ForRoom);
        self.shapes.table[shape].lot.add(line, &self.lines.table);
        self.shapes.watch(shape);
    }

    /// Parks a new line at once if it will take only a node that is full, which spares it a turn.
    #[inline(always)]
    pub(super) fn park_if_full(&mut self, line: u32) -> bool {
        let Line { kind: Kind { shape, duty, reach, .. }, parked, .. } = self.lines.table[line];
        let Reach::Near(near) = reach else { return false };
        let slot = self.nodes.layout.slot(NodeId(self.lines.locality(line).node_or_none()));
        let is_full = (near.radius, duty, parked) == (Radius::Node, Duty::Task, Parked::No)
            && slot.is_some_and(|slot| !self.nodes.room.fits(slot, &self.shapes.table[shape].size));
        if is_full {
            self.block(line);
        }
        is_full
    }

    fn park_near(&mut self, line: u32, near: Near) {
        self.park(line, if near.relax { Parked::Otherwise } else { Parked::ForRoom });
        let layout = &self.nodes.layout;
        let mut wait_for =
            |place| self.place_lots.entry(place).or_default().add(line, &self.lines.table);
        self.lines.locality(line).each_place(|place| match place {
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
