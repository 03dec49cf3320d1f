//! Containers that have been given notice.
//!
//! A victim no longer counts toward its application's share. It is killed only if, when its notice
//! runs out, a reservation still needs what it holds.

use super::Shard;
use super::ledger::Container;
use crate::mail::Note;
use crate::{Eviction, Output, Policy, RESOURCES, Resources, Stage, Totals};
use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub(super) struct Victim {
    /// Its record in the ledger.
    pub index: u32,
    /// `None` once it has been told to stop.
    pub notice_ends: Option<Duration>,
}

#[derive(Debug, Default)]
pub(super) struct Victims {
    pub by_slot: BTreeMap<u32, Vec<Victim>>,
    /// Whether a reservation has ended since they were last looked at.
    pub may_be_spared: bool,
    /// No notice runs out before this.
    pub next_kill: Option<Duration>,
}

impl<P: Policy> Shard<P> {
    pub(super) fn add_victim(&mut self, victim: Victim) {
        self.victims.by_slot.entry(self.ledger.table[victim.index].slot).or_default().push(victim);
        self.victims.next_kill = self.victims.next_kill.into_iter().chain(victim.notice_ends).min();
        self.count_victim(victim, true);
    }

    /// Makes a victim an ordinary container again.
    pub(super) fn forget_victim(&mut self, index: u32) -> Victim {
        let slot = self.ledger.table[index].slot;
        let on_node = self.victims.by_slot.entry(slot).or_default();
        let position = on_node.iter().position(|victim| victim.index == index);
        let victim = on_node.remove(position.expect("a container that is marked is listed"));
        if on_node.is_empty() {
            self.victims.by_slot.remove(&slot);
        }
        self.count_victim(victim, false);
        victim
    }

    fn count_victim(&mut self, victim: Victim, is_added: bool) {
        let record = &mut self.ledger.table[victim.index];
        record.mark.set_victim(is_added);
        let size = Totals::from(self.shapes.table[record.shape].size);
        let change = if is_added { size } else { -size };
        self.accounts.promise(record.app, -change, false);
        for &limit in &self.accounts.table[record.app].limits {
            let limit = &mut self.limits.table[limit as usize];
            limit.victims = limit.victims + change;
            if victim.notice_ends.is_none() {
                limit.stopping = limit.stopping + change;
            }
        }
    }

    pub(super) fn tell(&mut self, index: u32, stage: Stage, output: &mut Output) {
        let app = self.accounts.table[self.ledger.table[index].app].app.id;
        let eviction = Eviction { container: self.container_id(index), app, stage };
        match self.home_of(index) {
            home if home == self.id => output.evictions.push(eviction),
            home => self.peers.batch(home).notes.push(Note::Eviction(eviction)),
        }
    }

    fn all_victims(&self) -> Vec<Victim> {
        self.victims.by_slot.values().flatten().copied().collect()
    }

    pub(super) fn spare_all_of(&mut self, app: u32, output: &mut Output) {
        if self.accounts.table[app].promised == Totals::default() {
            return;
        }
        for Victim { index, .. } in self.all_victims() {
            if self.ledger.table[index].app == app
                && self.forget_victim(index).notice_ends.is_some()
            {
                self.tell(index, Stage::Spared, output);
            }
        }
    }

    /// Spares the victims that are no longer needed, and kills the others whose notice has run out.
    pub(super) fn tend_victims(&mut self, output: &mut Output) {
        let is_due = self.victims.next_kill.is_some_and(|due| due <= self.now);
        if !std::mem::take(&mut self.victims.may_be_spared) && !is_due {
            return;
        }
        self.victims.next_kill = None;
        let preempting = self.reservations.list.iter().filter(|one| one.notice_ends.is_some());
        let mut limits: Vec<u32> =
            preempting.flat_map(|one| &self.accounts.table[one.app].limits).copied().collect();
        limits.sort_unstable();
        for Victim { index, notice_ends } in self.all_victims() {
            let Some(end) = notice_ends else { continue };
            if !self.is_needed(index, &limits) {
                self.forget_victim(index);
                self.tell(index, Stage::Spared, output);
            } else if end <= self.now {
                self.forget_victim(index);
                self.add_victim(Victim { index, notice_ends: None });
                self.tell(index, Stage::Kill, output);
            } else {
                self.victims.next_kill = self.victims.next_kill.into_iter().chain([end]).min();
            }
        }
    }

    /// Whether a victim holds something that its node, or one of `limits`, would still lack once all
    /// that is stopping has stopped.
    fn is_needed(&self, index: u32, limits: &[u32]) -> bool {
        let (Container { slot, app, .. }, (size, devices)) =
            (self.ledger.table[index], self.footprint(index));
        let mut node = self.nodes.sketch(slot);
        for stopping in
            self.victims.by_slot[&slot].iter().filter(|other| other.notice_ends.is_none())
        {
            let (size, devices) = self.footprint(stopping.index);
            node.give(&size, devices);
        }
        let list = &self.reservations.list;
        let mut here = list[list.partition_point(|one| one.slot < slot)..]
            .iter()
            .take_while(|one| one.slot == slot);
        let on_node = here.any(|one| {
            relieves(&size.least(&one.size), &node.free)
                || node.devices.shortfall(one.devices & devices, self.nodes.gpus(&one.size)) > 0
        });
        on_node
            || self.accounts.table[app].limits.iter().any(|number| {
                let limit = &self.limits.table[*number as usize];
                limits.binary_search(number).is_ok()
                    && relieves(&size, &(limit.headroom() + limit.stopping))
            })
    }
}

/// Whether a size has some of a resource that is overdrawn.
fn relieves(size: &Resources, free: &Totals) -> bool {
    (0..RESOURCES).any(|r| size.0[r] > 0 && free.0[r] < 0)
}
