//! The containers on a shard's nodes, and what their ending gives back.

use super::Shard;
use crate::ids::{Handle, NONE, Stamp};
use crate::mail::Note;
use crate::prefetch::prefetch;
use crate::slab::Slab;
use crate::{ContainerId, Lost, Output, Policy};

/// How many releases ahead a record is fetched. Releases come in no order, so each is a cache miss.
const LOOKAHEAD: usize = 16;

#[derive(Clone, Copy, Debug, Default)]
#[repr(align(16))]
pub(super) struct Container {
    /// Its generation, and the home of the ask that it answered.
    stamp: Stamp,
    pub slot: u32,
    /// `NONE` in a vacant record.
    pub app: u32,
    pub shape: u32,
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    pub table: Slab<Container>,
    /// Releases that the next step applies.
    pub releases: Vec<ContainerId>,
    /// The slots of nodes that left with containers on them.
    pub abandoned: Vec<u32>,
}

impl<P: Policy> Shard<P> {
    #[inline(always)]
    pub(super) fn book(&mut self, app: u32, shape: u32, slot: u32, home: usize) -> ContainerId {
        let index = self.ledger.table.claim(Container::default);
        let record = &mut self.ledger.table[index];
        *record = Container { stamp: record.stamp.next().with_shard(home), slot, app, shape };
        self.shapes.hold(shape);
        ContainerId(Handle::new(record.stamp.with_shard(self.id), index))
    }

    pub(super) fn apply_releases(&mut self) {
        let mut releases = std::mem::take(&mut self.ledger.releases);
        for (position, &ContainerId(handle)) in releases.iter().enumerate() {
            if let Some(later) = releases.get(position + LOOKAHEAD)
                && let Some(record) = self.ledger.table.get(later.0.index())
            {
                prefetch(record);
            }
            if let Some(&Container { stamp, slot, app, shape }) =
                self.ledger.table.get(handle.index())
                && app != NONE
                && stamp.with_shard(self.id) == handle.stamp()
            {
                self.nodes.room.give(slot, &self.shapes.table[shape].size);
                self.unbook(handle.index());
                self.wake_slot(slot);
            }
        }
        releases.clear();
        self.ledger.releases = releases;
    }

    #[inline(always)]
    fn unbook(&mut self, index: u32) {
        let record = &mut self.ledger.table[index];
        let (app, shape) = (std::mem::replace(&mut record.app, NONE), record.shape);
        self.ledger.table.free(index);
        let size = &self.shapes.table[shape].size;
        self.accounts.credit(app, size);
        let limits = &self.accounts.table[app].limits;
        if !limits.is_empty() {
            self.limits.credit(limits, size);
        }
        self.shapes.let_go(shape);
    }

    /// Reports the containers of nodes that have left. One scan serves all that left in this step,
    /// which spares every grant and release the upkeep of a list per node.
    pub(super) fn sweep_abandoned(&mut self, output: &mut Output) {
        if self.ledger.abandoned.is_empty() {
            return;
        }
        for index in 0..self.ledger.table.slots().len() as u32 {
            let Container { stamp, slot, app, .. } = self.ledger.table[index];
            if app == NONE || self.nodes.is_present(slot) {
                continue;
            }
            let container = ContainerId(Handle::new(stamp.with_shard(self.id), index));
            let lost = Lost { container, app: self.accounts.table[app].app.id };
            match stamp.shard() {
                home if home == self.id => output.lost.push(lost),
                home => self.peers.batch(home).notes.push(Note::Lost(lost)),
            }
            self.unbook(index);
        }
        while let Some(slot) = self.ledger.abandoned.pop() {
            self.nodes.recycle(slot);
        }
    }
}
