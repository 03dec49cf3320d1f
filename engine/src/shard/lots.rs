//! Where blocked lines wait, so that an event wakes only those that it could serve.

use super::Shard;
use super::lines::{Line, Parked};
use super::nodes::Nodes;
use crate::Policy;
use crate::locality::Place;
use crate::prefetch::prefetch_at;
use crate::slab::Slab;
use hashbrown::hash_map::Entry;

/// How many of a lot ahead an ask is fetched, and how many before that its line.
const LOOKAHEAD: usize = 6;

/// Lines that wait for one thing. A line may be in several lots, and may stop waiting without them
/// being told, so each entry names one particular wait.
#[derive(Debug, Default)]
pub(super) struct Lot(Vec<Waiter>);

#[derive(Clone, Copy, Debug)]
struct Waiter {
    line: u32,
    wait: u32,
    shape: u32,
}

impl Lot {
    pub fn add(&mut self, line: u32, lines: &Slab<Line>) {
        if self.0.len() == self.0.capacity() {
            self.prune(lines);
            self.0.reserve(self.0.len());
        }
        self.0.push(Waiter { line, wait: lines[line].wait, shape: lines[line].kind.shape });
    }

    pub fn prune(&mut self, lines: &Slab<Line>) {
        self.0.retain(|&Waiter { line, wait, .. }| lines[line].wait == wait);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<P: Policy> Shard<P> {
    /// Takes a line out of play. The caller adds it to the lots that can end its wait.
    pub(super) fn park(&mut self, line: u32, why: Parked) {
        let Line { parked, kind, .. } = &mut self.lines.table[line];
        *parked = why;
        self.accounts.table[kind.app].app.parked_classes |= self.shapes.table[kind.shape].class;
        self.show(line);
    }

    pub(super) fn unpark(&mut self, line: u32) {
        if self.lines.table[line].is_shelved && !self.unshelve(line) {
            return;
        }
        self.lines.table[line].end_wait();
        self.show(line);
    }

    pub(super) fn wake(&mut self, lot: Lot) {
        for (position, &Waiter { line, wait, .. }) in lot.0.iter().enumerate() {
            let ahead = |count| lot.0.get(position + count).map(|waiter: &Waiter| waiter.line);
            ahead(2 * LOOKAHEAD).inspect(|&later| self.lines.table.prefetch(later));
            if let Some(soon) = ahead(LOOKAHEAD).map(|soon| &self.lines.table[soon]) {
                self.lines.asks.prefetch(soon.head);
                self.accounts.table[soon.kind.app].prefetch_front();
            }
            if self.lines.table[line].wait == wait {
                self.unpark(line);
            }
        }
    }

    pub(super) fn wake_slot(&mut self, slot: u32) {
        self.wake_slots(&[slot]);
    }

    /// Wakes the lines that want the rack of a node which has gained room, and those that want
    /// the node and now fit it.
    pub(super) fn wake_slots(&mut self, slots: &[u32]) {
        if self.place_lots.is_empty() {
            return;
        }
        let (Nodes { layout, room, .. }, mut woken) = (&self.nodes, Lot::default());
        // A loop with no other work lets these misses of the cache overlap.
        for &slot in slots {
            let lot = self.place_lots.get(&Place::Node(layout.node(slot)));
            lot.inspect(|lot| prefetch_at(&lot.0, 0));
        }
        for &slot in slots {
            if let Entry::Occupied(mut lot) = self.place_lots.entry(Place::Node(layout.node(slot)))
            {
                lot.get_mut().0.retain(|&waiter| {
                    let fits = room.fits(slot, &self.shapes.table[waiter.shape].size);
                    woken.0.extend(fits.then_some(waiter));
                    !fits
                });
                if lot.get().is_empty() {
                    lot.remove();
                }
            }
            if let Some(mut lot) = self.place_lots.remove(&Place::Rack(layout.rack(slot))) {
                woken.0.append(&mut lot.0);
            }
        }
        self.wake(woken);
    }

    pub(super) fn wake_place(&mut self, place: Place) {
        if let Some(lot) = self.place_lots.remove(&place) {
            self.wake(lot);
        }
    }

    /// Wakes the classes and shapes that nodes which have gained room could serve. Returns whether any has.
    pub(super) fn wake_sizes(&mut self) -> bool {
        let mut has_grown = false;
        while let Some((traits, grown)) = self.nodes.room.take_grown() {
            has_grown = true;
            self.shapes.reopen(&traits, &grown);
            let mut watched = std::mem::take(&mut self.shapes.watched);
            watched.retain(|&shape| {
                let shape = &mut self.shapes.table[shape];
                let may_fit = shape.size.fits(&grown)
                    && shape.selector.accepts(&traits)
                    && (shape.lot.is_empty() || self.nodes.room.has(&shape.size, shape.selector));
                if may_fit {
                    (shape.watched, shape.fits_nowhere) = (false, false);
                    let lot = std::mem::take(&mut shape.lot);
                    self.wake(lot);
                }
                !may_fit
            });
            self.shapes.watched = watched;
        }
        has_grown
    }

    /// Wakes the shapes that were beyond every node, now that a larger one has come.
    pub(super) fn wake_beyond(&mut self) {
        for shape in 0..self.shapes.table.slots().len() as u32 {
            if self.shapes.admit(shape, &self.nodes.room) {
                let lot = std::mem::take(&mut self.shapes.table[shape].lot);
                self.wake(lot);
            }
        }
    }
}
