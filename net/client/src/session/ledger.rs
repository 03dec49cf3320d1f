//! What a session must tell a manager that has restarted: all that it holds and waits for.
//!
//! It counts only what the master has been told. So whatever the old manager did and never said is
//! undone, and an ask's count plus its changes is still exactly the number of its grants.

use super::outbox::Outbox;
use creel_wire::allocate::{Ask, Change, Place, Update};
use creel_wire::master::{Blacklist, MasterCall, MasterNotice, Reclaim, Resize, Survivor};
use creel_wire::{ContainerNumber, NodeId, Size};
use hashbrown::HashMap;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// Far fewer than fill a frame.
const CONTAINERS_PER_CALL: usize = 1 << 16;

#[derive(Debug)]
struct Waiting {
    ask: Ask,
    places: Box<[Place]>,
    /// Below 0 while grants have come ahead of the answer to the change that added them.
    remaining: i64,
    unanswered_changes: u32,
}

#[derive(Clone, Copy, Debug)]
struct Held {
    node: NodeId,
    is_released: bool,
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    asks: HashMap<u64, Waiting>,
    /// Those with no answer yet, in order.
    changes: VecDeque<Change>,
    held: HashMap<ContainerNumber, Held>,
    /// Granted sizes too, since the order to the agent may have been lost.
    sizes: BTreeMap<ContainerNumber, Size>,
    preempting: BTreeSet<ContainerNumber>,
    blacklist: Option<Blacklist>,
}

impl Ledger {
    pub fn ask(&mut self, ask: Ask, places: &[Place]) {
        let (places, remaining) = (places.into(), ask.count.get().into());
        self.asks.insert(ask.id.get(), Waiting { ask, places, remaining, unanswered_changes: 0 });
    }

    pub fn change(&mut self, change: Change) {
        self.asks.entry(change.ask.get()).and_modify(|ask| ask.unanswered_changes += 1);
        self.changes.push_back(change);
    }

    pub fn hold(&mut self, container: ContainerNumber, node: NodeId) {
        self.held.insert(container, Held { node, is_released: false });
    }

    pub fn release(&mut self, container: ContainerNumber) {
        self.held.entry(container).and_modify(|held| held.is_released = true);
    }

    /// Notes a call that the manager has accepted.
    pub fn accept(&mut self, call: MasterCall) {
        match call {
            MasterCall::Blacklist(list) => self.blacklist = Some(*list),
            MasterCall::Resize(call) if self.held.contains_key(&call.container) => {
                self.sizes.insert(call.container, call.size);
            }
            _ => {}
        }
    }

    pub fn update(&mut self, update: &Update<'_>) {
        for grant in update.grants {
            self.hold(grant.container_number(), grant.node_id());
            self.count(grant.ask.get(), -1, 0);
        }
        for change in update.changes {
            self.changes.pop_front();
            self.count(change.ask.get(), change.by.get(), 1);
        }
        for completion in update.completions {
            let container = ContainerNumber(completion.container.get());
            self.held.remove(&container);
            self.sizes.remove(&container);
            self.preempting.remove(&container);
        }
    }

    pub fn notice(&mut self, notice: &MasterNotice) {
        match notice {
            MasterNotice::Refused { ask, .. } => drop(self.asks.remove(ask)),
            MasterNotice::Preempting { containers, .. } => self.preempting.extend(containers),
            MasterNotice::Spared { containers } => {
                containers.iter().for_each(|container| _ = self.preempting.remove(container));
            }
            MasterNotice::Resized { container, size: Err(_) } => drop(self.sizes.remove(container)),
            _ => {}
        }
    }

    fn count(&mut self, id: u64, by: i64, answers: u32) {
        let Some(ask) = self.asks.get_mut(&id) else { return };
        ask.remaining = ask.remaining.saturating_add(by);
        ask.unanswered_changes = ask.unanswered_changes.saturating_sub(answers);
        if ask.remaining <= 0 && ask.unanswered_changes == 0 {
            self.asks.remove(&id);
        }
    }

    /// The calls that a new manager needs first.
    pub fn calls(&self, session: u32) -> Vec<MasterCall> {
        let survivor = |(container, held): (_, Held)| Survivor { container, node: held.node };
        let held: Vec<_> = self.held_in_order().map(survivor).collect();
        let reclaim = |containers, last| Reclaim { session, containers, last }.into();
        let reclaims = held.chunks(CONTAINERS_PER_CALL).map(|some| reclaim(some.to_vec(), false));
        let sizes = self.sizes.iter();
        reclaims
            .chain([reclaim(Vec::new(), true)])
            .chain(self.blacklist.clone().map(Into::into))
            .chain(sizes.map(|(&container, &size)| Resize { session, container, size }.into()))
            .collect()
    }

    /// All that a new manager must be sent after those.
    pub fn outbox(&self) -> Outbox {
        let mut outbox = Outbox { changes: self.changes.clone().into(), ..Outbox::default() };
        let released = self.held_in_order().filter(|(_, held)| held.is_released);
        outbox.releases = released.map(|(container, _)| container.0.into()).collect();
        let mut asks: Vec<_> = self.asks.values().filter(|ask| ask.remaining > 0).collect();
        asks.sort_unstable_by_key(|waiting| waiting.ask.id.get());
        for Waiting { ask, places, remaining, .. } in asks {
            outbox.asks.push(Ask { count: (*remaining as u32).into(), ..*ask });
            outbox.places.extend_from_slice(places);
        }
        outbox
    }

    /// The containers whose notice of preemption went with the old manager.
    pub fn take_preempting(&mut self) -> Vec<ContainerNumber> {
        std::mem::take(&mut self.preempting).into_iter().collect()
    }

    fn held_in_order(&self) -> impl Iterator<Item = (ContainerNumber, Held)> {
        BTreeMap::from_iter(self.held.iter().map(|(&number, &held)| (number, held))).into_iter()
    }
}
