//! Acting on a shard's mail.

use super::Shard;
use super::patience::Hold;
use crate::locality::Place;
use crate::mail::{Batch, Change, Mail, Note, Seat};
use crate::prefetch::prefetch;
use crate::{AppId, Blacklist, Output, Policy, Resources, Totals};
use std::sync::Arc;

/// How many records of a batch ahead their asks are fetched.
const LOOKAHEAD: usize = 8;

impl<P: Policy> Shard<P> {
    /// Takes in the mail that has arrived.
    pub(super) fn receive(&mut self, output: &mut Output) {
        self.link_arrivals();
        let posts = self.peers.posts.clone();
        for mail in posts[self.id].inbox.receive() {
            self.outreach.events += 1;
            match mail {
                Mail::Batch(batch) => self.on_batch(batch, output),
                Mail::Changes(changes) => {
                    changes.iter().for_each(|change| self.on_change(change.clone(), output))
                }
            }
        }
        self.sweep_abandoned(output);
    }

    fn on_batch(&mut self, mut batch: Batch, output: &mut Output) {
        self.outreach.events += batch.len();
        self.peers.own_releases().append(&mut batch.releases);
        for (position, &grant) in batch.grants.iter().enumerate() {
            let ask_at = |ahead: usize| {
                self.lines.asks.get(batch.grants.get(position + ahead)?.ask.0.index())
            };
            ask_at(2 * LOOKAHEAD).map(prefetch);
            if let Some(ask) = ask_at(LOOKAHEAD) {
                self.lines.table.prefetch(ask.line);
                self.lines.asks.prefetch(ask.next);
            }
            if let Some(slot) = self.slot_of(grant.ask).filter(|_| grant.last) {
                self.outreach.finisher = 1 << grant.container.0.shard();
                self.withdraw(slot);
            }
            match self.accounts.find(grant.app) {
                Some(_) => output.grants.push(grant),
                None => self.release(grant.container),
            }
        }
        self.outreach.finisher = 0;
        batch.grants.clear();
        let mut offers = batch.offers.drain(..);
        while let Some(offer) = offers.next() {
            offers.as_slice().get(LOOKAHEAD).inspect(|later| self.visitors.prefetch(later.id));
            self.accept_offer(offer);
        }
        drop(offers);
        self.link_arrivals();
        for note in batch.notes.drain(..) {
            match note {
                Note::Withdraw(ask) => {
                    self.slot_of(ask).into_iter().for_each(|slot| self.withdraw(slot))
                }
                Note::Blacklist(app, list) => self.apply_blacklist(app, list),
                Note::Lost(lost) => output.lost.push(lost),
                Note::Adopted(grant) => output.adopted.push(grant),
                Note::Headroom(limit) => drop(self.limits.unsettle(limit)),
                Note::Eviction(eviction) => output.evictions.push(eviction),
                Note::Reshape { container, size, absorbing } => {
                    self.apply_reshape(container, size, absorbing)
                }
                Note::Revoke(container) => self.revoke(container),
                Note::Stir(age) => self.on_stir(age),
            }
        }

        self.peers.recycle(batch);
    }

    fn on_change(&mut self, change: Change, output: &mut Output) {
        if matches!(change, Change::Join { .. } | Change::Resize { .. } | Change::Relocate { .. }) {
            self.gangs.reconsider();
        }
        match change {
            Change::Group { parent, party, charter, common } => {
                self.accounts.add_group(parent, party, *charter, common)
            }
            Change::Charter(group, charter) => self.accounts.recharter(group, *charter),
            Change::Limit(owner, allowance) => self.limits.add(owner, allowance),
            Change::App { id, seat, common } => self.accounts.add_app(id, seat, common),
            Change::Reseat(id, seat) => self.reseat(id, seat, output),
            Change::RemoveApp(app) => self.remove_app(app),
            Change::Join { node, rack, shard, capacity, traits } => {
                self.nodes.layout.record(node, rack, shard);
                // Lines that wait for its rack could not know which that was.
                self.wake_place(Place::Node(node));
                if shard == self.id {
                    let slot = self.nodes.join(node, rack, &capacity, traits);
                    self.resize(slot, capacity);
                }
            }
            Change::Resize { node, capacity } => {
                self.nodes
                    .layout
                    .slot(node)
                    .into_iter()
                    .for_each(|slot| self.resize(slot, capacity));
            }
            Change::Relocate { node, rack, shard, traits } => {
                match self.nodes.layout.slot(node) {
                    Some(slot) => self.relocate(slot, rack, traits),
                    None => self.nodes.layout.record(node, rack, shard),
                }
                self.wake_place(Place::Node(node));
            }
            Change::Withheld(change) => self.accounts.withheld = self.accounts.withheld + change,
            Change::Leave(node) => {
                let Some(slot) = self.nodes.layout.slot(node) else { return };
                self.drop_reservations(|reservation| reservation.slot == slot);
                let idle = self.nodes.used(slot) == Totals::default();
                self.nodes.leave(slot);
                if idle {
                    self.nodes.layout.recycle(slot)
                } else {
                    self.ledger.abandoned.push(slot)
                }
            }
            Change::Adopt(node, running) => self.adopt(node, running, output),
            Change::AwaitAdoptions(awaits) => self.await_adoptions(awaits),
            Change::Capacity(change) => {
                self.accounts.capacity = self.accounts.capacity + change;
                self.accounts.unscaled = true;
            }
        }
    }

    fn resize(&mut self, slot: u32, capacity: Resources) {
        self.drop_reservations(|reservation| reservation.slot == slot);
        self.patience.forget(Hold::Node(slot));
        if self.nodes.resize(slot, capacity) {
            self.wake_beyond();
        }
        self.wake_slot(slot);
    }

    /// A slot belongs to one rack and one pool, so the node takes a new one.
    fn relocate(&mut self, old: u32, rack: crate::RackId, traits: crate::Traits) {
        self.drop_reservations(|reservation| reservation.slot == old);
        self.patience.forget(Hold::Node(old));
        let new = self.nodes.relocate(old, rack, self.id, traits);
        for index in 0..self.ledger.table.slots().len() as u32 {
            if self.ledger.table[index].slot == old {
                self.ledger.table[index].slot = new;
            }
        }
        if let Some(victims) = self.victims.by_slot.remove(&old) {
            self.victims.by_slot.insert(new, victims);
        }
        self.resize(new, self.nodes.capacity(new).now);
    }

    fn reseat(&mut self, id: AppId, seat: Seat, output: &mut Output) {
        let app = self.accounts.find(id).expect("the cluster reseats only what it has not removed");
        self.drop_reservations(|reservation| reservation.app == app);
        self.spare_all_of(app, output);
        let account = &self.accounts.table[app];
        let (held, old) = (account.used_here(), account.limits.clone());
        for limit in old.iter().filter(|limit| !seat.limits.contains(limit)) {
            self.limits.adjust(&[*limit], held);
        }
        for &limit in seat.limits.iter().filter(|limit| !old.contains(limit)) {
            let waiters = self.limits.unsettle(limit).allowance.report(&held, self.id);
            self.announce_headroom(limit, waiters);
        }
        self.accounts.reseat(app, seat);
        self.refresh_lineage(app);
        self.lines_of(app).into_iter().for_each(|line| self.unpark(line));
    }

    fn remove_app(&mut self, id: AppId) {
        let Some(app) = self.accounts.find(id) else { return };
        for line in self.lines_of(app) {
            for slot in self.lines.members(line).collect::<Vec<_>>() {
                match self.lines.asks[slot].id {
                    ask if ask.0.shard() == self.id => drop(self.cancel(ask)),
                    _ => self.withdraw(slot),
                }
            }
        }
        self.lines_of(app).into_iter().for_each(|line| self.close_line(line));
        self.accounts.forget(app);
        self.outreach.removed_apps += 1;
    }

    pub(super) fn apply_blacklist(&mut self, app: AppId, list: Option<Arc<Blacklist>>) {
        let Some(app) = self.accounts.find(app) else { return };
        self.accounts.table[app].app.blacklist = list;
        self.gangs.reconsider();
        for line in self.lines_of(app) {
            self.unpark(line);
        }
    }
}
