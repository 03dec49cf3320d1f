//! What a session must tell a manager that has restarted: all that it holds and waits for.
//!
//! It counts only what the master has been told. So whatever the old manager did and never said is
//! undone, and an ask's count plus its changes is still exactly the number of its grants.

use super::outbox::Outbox;
use creel_wire::allocate::{Allocate, Ask, Change, Place, Update};
use creel_wire::master::{Blacklist, MasterCall, MasterNotice, Reclaim, Resize, Survivor};
use creel_wire::{ContainerNumber, NodeId, Numbered, Size};
use hashbrown::HashMap;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// Far fewer than fill a frame.
const CONTAINERS_PER_CALL: usize = 1 << 16;

#[derive(Clone, Copy, Debug)]
struct Waiting {
    ask: Ask,
    /// Its place, if it has exactly one.
    place: Place,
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
#[repr(C)]
pub(super) struct Ledger {
    asks: Numbered<u64, Waiting>,
    held: Numbered<ContainerNumber, Held>,
    /// Granted sizes too, since the order to the agent may have been lost.
    sizes: BTreeMap<ContainerNumber, Size>,
    preempting: BTreeSet<ContainerNumber>,
    /// Those of the asks that have several.
    places: HashMap<u64, Box<[Place]>>,
    /// Those with no answer yet, in order.
    changes: VecDeque<Change>,
    blacklist: Option<Blacklist>,
    /// The nodes that have started a container.
    pub hosts: BTreeSet<NodeId>,
}

impl Ledger {
    /// How much of it every frame touches.
    pub const BUSY_BYTES: usize = std::mem::offset_of!(Self, places);

    /// Starts to bring into the cache what noting these touches.
    #[inline]
    pub fn prefetch(&self, outbox: &Outbox) {
        outbox.releases.iter().for_each(|number| self.held.prefetch(number.get().into()));
        outbox.asks.iter().for_each(|ask| self.asks.prefetch(ask.id.get()));
    }

    /// Notes what the master has said. A frame's worth at a time, the cache's misses overlap.
    pub fn note(&mut self, Allocate { releases, asks, mut places, changes, .. }: Allocate<'_>) {
        for number in releases {
            self.held.get_mut(number.get().into()).into_iter().for_each(|it| it.is_released = true);
        }
        for &ask in asks {
            let own = places.split_off(..usize::from(ask.places)).expect("the ask came with them");
            if own.len() > 1 {
                self.places.insert(ask.id.get(), own.into());
            }
            let (place, remaining) =
                (*own.first().unwrap_or(&Place(0.into())), ask.count.get().into());
            self.asks
                .insert(ask.id.get(), Waiting { ask, place, remaining, unanswered_changes: 0 });
        }
        for &change in changes {
            self.asks
                .get_mut(change.ask.get())
                .into_iter()
                .for_each(|it| it.unanswered_changes += 1);
            self.changes.push_back(change);
        }
    }

    #[inline]
    pub fn hold(&mut self, container: ContainerNumber, node: NodeId) {
        self.held.insert(container, Held { node, is_released: false });
    }

    /// Notes a call that the manager has accepted.
    pub fn accept(&mut self, call: MasterCall) {
        match call {
            MasterCall::Blacklist(list) => self.blacklist = Some(*list),
            MasterCall::Resize(call) if self.held.get(call.container).is_some() => {
                self.sizes.insert(call.container, call.size);
            }
            _ => {}
        }
    }

    #[inline]
    pub fn prefetch_update(&self, update: &Update<'_>) {
        for grant in update.grants {
            self.held.prefetch(grant.container_number());
            self.asks.prefetch(grant.ask.get());
        }
        update.completions.iter().for_each(|it| self.held.prefetch(it.container.get().into()));
    }

    pub fn update(&mut self, update: &Update<'_>) {
        self.prefetch_update(update);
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
            self.held.remove(container);
            self.sizes.remove(&container);
            self.preempting.remove(&container);
        }
    }

    pub fn notice(&mut self, notice: &MasterNotice) {
        match notice {
            MasterNotice::Refused { ask, .. } => self.forget(*ask),
            MasterNotice::Preempting { containers, .. } => self.preempting.extend(containers),
            MasterNotice::Spared { containers } => {
                containers.iter().for_each(|container| _ = self.preempting.remove(container));
            }
            MasterNotice::Resized { container, size: Err(_) } => drop(self.sizes.remove(container)),
            _ => {}
        }
    }

    #[inline]
    fn count(&mut self, id: u64, by: i64, answers: u32) {
        let Some(ask) = self.asks.get_mut(id) else { return };
        ask.remaining = ask.remaining.saturating_add(by);
        ask.unanswered_changes = ask.unanswered_changes.saturating_sub(answers);
        if ask.remaining <= 0 && ask.unanswered_changes == 0 {
            self.forget(id);
        }
    }

    #[inline]
    fn forget(&mut self, id: u64) {
        if self.asks.remove(id).is_some_and(|waiting| waiting.ask.places.get() > 1) {
            self.places.remove(&id);
        }
    }

    /// The calls that a new manager needs first.
    pub fn calls(&self, session: u32) -> Vec<MasterCall> {
        let survivor = |(container, held): (_, Held)| Survivor { container, node: held.node };
        let held: Vec<_> = self.held_in_order().map(survivor).collect();
        let reclaim = |containers, nodes, last| Reclaim { session, containers, nodes, last }.into();
        let reclaims =
            held.chunks(CONTAINERS_PER_CALL).map(|some| reclaim(some.to_vec(), Vec::new(), false));
        let sizes = self.sizes.iter();
        reclaims
            .chain([reclaim(Vec::new(), self.hosts.iter().copied().collect(), true)])
            .chain(self.blacklist.clone().map(Into::into))
            .chain(sizes.map(|(&container, &size)| Resize { session, container, size }.into()))
            .collect()
    }

    /// All that a new manager must be sent after those.
    pub fn outbox(&self) -> Outbox {
        let mut outbox = Outbox::default();
        outbox.changes.extend(&self.changes);
        let released = self.held_in_order().filter(|(_, held)| held.is_released);
        outbox.releases = released.map(|(container, _)| container.0.into()).collect();
        let mut asks: Vec<_> = self.asks.values().filter(|ask| ask.remaining > 0).collect();
        asks.sort_unstable_by_key(|waiting| waiting.ask.id.get());
        for Waiting { ask, place, remaining, .. } in asks {
            outbox.asks.push(Ask { count: (*remaining as u32).into(), ..*ask });
            match ask.places.get() {
                0 => {}
                1 => outbox.places.push(*place),
                _ => outbox.places.extend_from_slice(&self.places[&ask.id.get()]),
            }
        }
        // None of it is news.
        outbox.take_news();
        outbox
    }

    /// The containers whose notice of preemption went with the old manager.
    pub fn take_preempting(&mut self) -> Vec<ContainerNumber> {
        std::mem::take(&mut self.preempting).into_iter().collect()
    }

    fn held_in_order(&self) -> impl Iterator<Item = (ContainerNumber, Held)> {
        BTreeMap::from_iter(self.held.iter().map(|(number, &held)| (number, held))).into_iter()
    }
}
