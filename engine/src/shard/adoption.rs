//! Booking containers that an earlier engine granted.

use super::Shard;
use super::kind::Duty;
use crate::mail::Note;
use crate::{AskId, Grant, NodeId, Output, Policy, Role, Running, Selector, Totals};

impl<P: Policy> Shard<P> {
    #[cold]
    pub(super) fn adopt(&mut self, node: NodeId, running: Running, output: &mut Output) {
        let Running { app: id, size, devices, role, tag, home } = running;
        let Some(slot) = self.nodes.layout.slot(node) else { return };
        let app = self.accounts.find(id).expect("the cluster has checked the application");
        let traits = *self.nodes.room.traits(slot);
        let selector = Selector { label: traits.label, models: 0 };
        let shape = self.shapes.intern(&size, selector, &self.nodes.room);
        let shape = shape.expect("the cluster has checked the size");
        self.nodes.take(slot, &size, devices);
        self.nodes.excuse_load(slot);
        let duty = if role == Role::Master { Duty::Master } else { Duty::Task };
        let container = self.book(app, shape, slot, self.mark.with(duty, false), devices, home);
        self.accounts.shift(app, size.into());
        for &limit in &self.accounts.table[app].limits {
            self.limits.table[limit as usize].allowance.shift(&-Totals::from(size));
        }
        let ask = AskId::default();
        let grant = Grant { container, app: id, ask, tag, size, node, devices, last: true };
        match home == self.id {
            true => output.adopted.push(grant),
            false => self.peers.batch(home).notes.push(Note::Adopted(grant)),
        }
    }

    pub(super) fn await_adoptions(&mut self, awaits: bool) {
        self.patrol.is_suspended = awaits;
        for limit in (0..self.limits.table.len() as u32).filter(|_| !awaits) {
            let waiters = self.limits.unsettle(limit).allowance.report(&Totals::default(), self.id);
            self.announce_headroom(limit, waiters);
        }
    }
}
