//! The containers on a shard's nodes, and what their ending gives back.

use super::Shard;
use super::kind::Duty;
use super::mark::Mark;
use crate::ids::{Handle, NONE, Stamp, entry};
use crate::mail::Note;
use crate::prefetch::prefetch;
use crate::slab::Slab;
use crate::{ContainerId, Lost, Output, Policy, Resources, Totals};

/// How many releases ahead a node and an account are fetched, and how many before that the record
/// which names them. Releases come in no order, so each of those is a cache miss.
const LOOKAHEAD: usize = 12;

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(super) struct Container {
    /// Its generation, and the home of the ask that it answered.
    stamp: Stamp,
    pub slot: u32,
    /// `NONE` in a vacant record.
    pub app: u32,
    pub shape: u32,
    pub mark: Mark,
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    pub table: Slab<Container>,
    /// By record, the GPUs of a container that has any.
    devices: Vec<u32>,
    /// The slots that releases have just given room.
    eased: Vec<u32>,
    /// The slots of nodes that left with containers on them.
    pub abandoned: Vec<u32>,
}

impl<P: Policy> Shard<P> {
    #[inline(always)]
    pub(super) fn book(
        &mut self,
        app: u32,
        shape: u32,
        slot: u32,
        mark: Mark,
        devices: u32,
        home: usize,
    ) -> ContainerId {
        let index = self.ledger.table.claim(Container::default);
        let record = &mut self.ledger.table[index];
        *record = Container { stamp: record.stamp.next().with_shard(home), slot, app, shape, mark };
        self.shapes.hold(shape);
        if devices != 0 {
            *entry(&mut self.ledger.devices, index) = devices;
        }
        if !mark.is_plain() && mark.duty() == Duty::Master {
            self.nodes.note_masters(slot, self.shapes.table[shape].size.into());
        }
        self.container_id(index)
    }

    #[inline(always)]
    pub(super) fn container_id(&self, index: u32) -> ContainerId {
        ContainerId(Handle::new(self.ledger.table[index].stamp.with_shard(self.id), index))
    }

    /// A container's record, if it is booked here.
    #[inline(always)]
    fn record(&self, id: ContainerId) -> Option<Container> {
        let record = *self.ledger.table.get(id.0.index())?;
        (record.app != NONE && self.container_id(id.0.index()) == id).then_some(record)
    }

    /// A container's size and GPUs.
    #[inline(always)]
    pub(super) fn footprint(&self, index: u32) -> (Resources, u32) {
        let size = self.shapes.table[self.ledger.table[index].shape].size;
        (size, if self.nodes.gpus(&size) > 0 { self.ledger.devices[index as usize] } else { 0 })
    }

    /// The shard that gave a container out.
    pub(super) fn home_of(&self, index: u32) -> usize {
        self.ledger.table[index].stamp.shard()
    }

    /// Releases a container that never started, whose age says nothing of how long others run.
    pub(super) fn revoke(&mut self, id: ContainerId) {
        if id.0.shard() != self.id {
            return self.peers.batch(id.0.shard()).notes.push(Note::Revoke(id));
        }
        if self.record(id).is_some() {
            self.ledger.table[id.0.index()].mark.set_birth(self.mark);
            self.release(id);
        }
    }

    pub(super) fn apply_releases(&mut self) {
        let mut releases = std::mem::take(self.peers.own_releases());
        let mut eased = std::mem::take(&mut self.ledger.eased);
        let (mut ages, mut aged, mut oldest) = (0, 0, 0);
        for (position, &id) in releases.iter().enumerate() {
            if let Some(later) = releases.get(position + 2 * LOOKAHEAD)
                && let Some(record) = self.ledger.table.get(later.0.index())
            {
                prefetch(&record.stamp);
                prefetch(&record.mark);
            }
            if let Some(later) = releases.get(position + LOOKAHEAD)
                && let Some(record) = self.ledger.table.get(later.0.index())
                && let Some(account) = self.accounts.table.get(record.app)
            {
                self.nodes.room.prefetch(record.slot);
                account.prefetch_usage();
            }
            let Some(Container { slot, app, mark, .. }) = self.record(id) else { continue };
            let (age, (size, devices)) = (mark.age(self.mark), self.footprint(id.0.index()));
            (ages, aged, oldest) =
                (ages + u64::from(age), aged + u64::from(age > 0), age.max(oldest));
            self.patience.note_ending(slot, &self.accounts.table[app].limits, age, self.mark);
            self.nodes.give(slot, &size, devices);
            self.unbook(id.0.index());
            if !self.place_lots.is_empty() {
                eased.push(slot);
            }
        }
        self.accounts.post();
        eased.sort_unstable();
        eased.dedup();
        self.wake_slots(&eased);
        eased.clear();
        self.ledger.eased = eased;
        self.learn_lifetimes(ages, aged);
        if !releases.is_empty() {
            self.gangs.note_news(oldest);
            self.gangs.end_pauses(oldest, self.mark);
        }
        releases.clear();
        *self.peers.own_releases() = releases;
    }

    #[inline(always)]
    fn unbook(&mut self, index: u32) {
        if !self.ledger.table[index].mark.is_plain() {
            self.unmark(index);
        }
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

    #[cold]
    fn unmark(&mut self, index: u32) {
        let Container { slot, shape, mark, .. } = self.ledger.table[index];
        if mark.is_victim() {
            self.forget_victim(index);
        }
        if mark.duty() == Duty::Master {
            self.nodes.note_masters(slot, -Totals::from(self.shapes.table[shape].size));
        }
    }

    /// Does what [`Shard::reshape`] says, for a container of this shard.
    pub(super) fn apply_reshape(
        &mut self,
        id: ContainerId,
        size: Resources,
        absorbing: Option<ContainerId>,
    ) {
        // Only its line holds an ask's shape, which this may otherwise be the last to let go.
        self.link_arrivals();
        self.peers
            .own_releases()
            .extend(absorbing.filter(|&other| other != id && other.0.shard() == self.id));
        let Some(Container { slot, app, shape, mark, .. }) = self.record(id) else { return };
        let (old, selector) = (self.shapes.table[shape].size, self.shapes.table[shape].selector);
        let extra = absorbing.filter(|&other| other != id).and_then(|other| self.record(other));
        let extra = extra.filter(|other| (other.slot, other.app) == (slot, app));
        let extra = extra.map(|other| self.shapes.table[other.shape].size).unwrap_or_default();
        let is_covered = (Totals::from(old) + extra.into()).covers(&size);
        if !is_covered
            || !self.nodes.layout.is_present(slot)
            || self.nodes.gpus(&size) != self.nodes.gpus(&old)
        {
            return;
        }
        let Ok(new_shape) = self.shapes.intern(&size, selector, &self.nodes.room) else { return };
        // What it gains is booked twice until the release, below, of what it absorbs.
        let (index, change) = (id.0.index(), Totals::from(size) - old.into());
        let victim = mark.is_victim().then(|| self.forget_victim(index));
        self.nodes.take(slot, &change.clamped(), 0);
        self.nodes.give(slot, &(-change).clamped(), 0);
        self.accounts.shift(app, change);
        self.limits.adjust(&self.accounts.table[app].limits, -change);
        if mark.duty() == Duty::Master {
            self.nodes.note_masters(slot, change);
        }
        self.shapes.hold(new_shape);
        self.shapes.let_go(shape);
        self.ledger.table[index].shape = new_shape;
        victim.into_iter().for_each(|victim| self.add_victim(victim));
        self.wake_slot(slot);
        self.gangs.note_news(0);
        // Among mail, nodes that have left must be swept first. The step then applies the releases.
        if self.ledger.abandoned.is_empty() {
            self.apply_releases();
        }
    }

    /// Reports the containers of nodes that have left. One scan serves all that left in this step,
    /// which spares every grant and release the upkeep of a list per node.
    pub(super) fn sweep_abandoned(&mut self, output: &mut Output) {
        if self.ledger.abandoned.is_empty() {
            return;
        }
        for index in 0..self.ledger.table.slots().len() as u32 {
            let Container { slot, app, .. } = self.ledger.table[index];
            if app == NONE || self.nodes.layout.is_present(slot) {
                continue;
            }
            let lost =
                Lost { container: self.container_id(index), app: self.accounts.table[app].app.id };
            match self.home_of(index) {
                home if home == self.id => output.lost.push(lost),
                home => self.peers.batch(home).notes.push(Note::Lost(lost)),
            }
            self.unbook(index);
        }
        self.accounts.post();
        while let Some(slot) = self.ledger.abandoned.pop() {
            self.nodes.layout.recycle(slot);
        }
    }
}
