//! A container's life, as the manager sees it.
//!
//! ```text
//! Granted -> Running -> Stopping -> gone, when its agent reports its end or its node is lost
//!    \-> gone at once, when it is released or expires
//! ```
//!
//! Room is freed only when no process can be using it. The exception is a start that was on its way
//! when its container went: that is disowned, and its agent makes the next start wait.

use super::books::{Books, warm};
use super::{Desk, Ports};
use crate::clock::{Now, next_second};
use crate::message::Signal;
use creel_engine::{ContainerId, Shard};
use creel_wire::allocate::Grant;
use creel_wire::{Cause, ContainerNumber, Exit, NodeId, Size};
use hashbrown::HashSet;
use hashbrown::hash_map::Entry;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Granted,
    Running,
    Stopping,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Container {
    pub id: ContainerId,
    pub node: NodeId,
    /// The second of uptime at which it expires unless started.
    pub deadline: u32,
    /// Its memory and CPU. A whole size would double what every grant brings into the cache.
    pub basics: [u32; 2],
    pub stage: Stage,
    pub is_master: bool,
}

pub(super) fn unseen(cause: Cause) -> Exit {
    Exit { cause, code: Exit::NO_CODE, note: String::new() }
}

impl Desk {
    /// Makes each of the engine's grants into a container and a token, and sends those.
    pub(super) fn take_grants(&mut self, now: Now, ports: &mut impl Ports) {
        // The two clocks' seconds do not line up, and a container must outlast its token.
        let ends = [self.container_expiry, self.polling_expiry]
            .map(|expiry| (next_second(now.uptime + expiry) + 1, now.token_expiry(expiry).into()));
        // Taken application by application, so that each one's books come into the cache once.
        let Self { output, grant_order: order, shelf, shard, keys, resources, tokens, .. } = self;
        let (waits, now_us) = (&mut self.counts.waits, now.uptime_us());
        order.extend((0..).zip(&output.grants).map(|(at, grant)| (grant.app.index() as u32, at)));
        order.sort_unstable();
        for run in order.chunk_by(|a, b| a.0 == b.0) {
            let grants = run.iter().map(|&(_, at): &(_, u32)| &output.grants[at as usize]);
            let mut books = shelf.touch_slot(run[0].0 as usize);
            let (deadline, expires) = ends[usize::from(books.as_ref().is_some_and(|b| b.polls))];
            if let Some(attempt) = books.as_mut().and_then(|books| books.attempt.as_mut()) {
                attempt.session.borrow(tokens);
                warm(&attempt.asks, grants.clone().map(|grant| grant.tag));
            }
            for grant in grants {
                let mut books = books.as_deref_mut().filter(|books| books.engine == grant.app);
                let delivered = books.as_deref_mut().and_then(|books| books.deliver(grant));
                let (books, (number, is_master, since_us)) = match (books, delivered) {
                    (Some(books), Some(delivered)) => (books, delivered),
                    (books, _) => {
                        // Unless it is growth, another shard granted it just before its ask ended.
                        if !books.is_some_and(|books| books.absorb(grant, shard, ports)) {
                            shard.release(grant.container);
                        }
                        continue;
                    }
                };
                waits.record(now_us.saturating_sub(since_us));
                // The manager starts a master itself, so an agent will speak of it whatever happens.
                let stage = if is_master { Stage::Running } else { Stage::Granted };
                let (id, node) = (grant.container, NodeId(grant.node.0));
                let [memory_mib, millicores, named @ ..] = grant.size.0;
                let basics = [memory_mib, millicores];
                books
                    .containers
                    .insert(number, Container { id, node, deadline, basics, stage, is_master });
                if *resources > 2 && named != [0; _] {
                    books.wide_sizes.insert(number, Size(grant.size.0));
                }
                books.next_expiry = books.next_expiry.min(deadline);
                let mut token = Grant {
                    ask: grant.tag.into(),
                    container: number.0.into(),
                    node: node.0.into(),
                    expires,
                    size: Size(grant.size.0).into(),
                    devices: grant.devices.into(),
                    proof: Default::default(),
                };

                let attempt = books.attempt.as_mut().expect("it took the grant");
                if is_master {
                    attempt.heard = Some(now.uptime);
                    keys.sign(books.grantee, std::slice::from_mut(&mut token));
                    ports.signal(books.number, Signal::MasterGranted(token));
                } else {
                    attempt.session.grants.push(token);
                }
            }
            if let Some(Books { attempt: Some(attempt), engine, .. }) = books {
                let headroom = || shard.headroom(*engine).unwrap_or_default();
                attempt.session.flush(headroom, *resources, keys, ports);
                attempt.session.give_back(tokens);
            }
        }
        order.clear();
        output.grants.clear();
    }

    /// Ends the containers that went with their nodes.
    pub(super) fn take_losses(&mut self, ports: &mut impl Ports) {
        self.output.lost.sort_unstable_by_key(|lost| lost.app);
        for losses in self.output.lost.chunk_by(|a, b| a.app == b.app) {
            let Some(books) = self.shelf.touch_by_engine(losses[0].app) else { continue };
            let lost: HashSet<_> = losses.iter().map(|lost| lost.container).collect();
            for (number, container) in books.select(|container| lost.contains(&container.id)) {
                books.end(container.node, number, unseen(Cause::NodeLost), &mut self.shard, ports);
            }
        }
        self.output.lost.clear();
    }

    /// Stops all that is on some drained nodes, which are in order.
    pub(super) fn clear_nodes(&mut self, nodes: &[NodeId], ports: &mut impl Ports) {
        for app in Vec::from_iter(self.shelf.iter_mut().map(|books| books.number)) {
            let books = self.shelf.touch(app).expect("it was just seen");
            for (number, _) in books.select(|held| nodes.binary_search(&held.node).is_ok()) {
                books.stop(number, Cause::Drained, &mut self.shard, ports);
            }
        }
    }
}

impl Books {
    /// Counts a grant against the ask that waits for it. Returns the new container's number,
    /// whether it is the master's, and since when it has been waited for.
    #[inline]
    fn deliver(&mut self, grant: &creel_engine::Grant) -> Option<(ContainerNumber, bool, u64)> {
        let attempt = self.attempt.as_mut()?;
        let is_master = attempt.master_ask.take_if(|ask| *ask == grant.ask).is_some();
        let since_us = if is_master {
            attempt.began.as_micros() as u64
        } else {
            let Entry::Occupied(mut ask) = attempt.asks.entry(grant.tag) else { return None };
            if ask.get().id != grant.ask {
                return None;
            }
            attempt.pending -= 1;
            ask.get_mut().undelivered -= 1;
            if ask.get().undelivered == 0 { ask.remove().since_us } else { ask.get().since_us }
        };
        attempt.granted += 1;
        Some((ContainerNumber::new(attempt.number, attempt.granted), is_master, since_us))
    }

    /// The containers that pass a test, oldest first.
    pub fn select(&self, test: impl Fn(&Container) -> bool) -> Vec<(ContainerNumber, Container)> {
        let all = self.containers.iter().map(|(&number, &container)| (number, container));
        let mut chosen: Vec<_> = all.filter(|(_, container)| test(container)).collect();
        chosen.sort_unstable_by_key(|&(number, _)| number);
        chosen
    }

    /// Takes an agent's word that a container has started. Returns whether it is one of these.
    pub fn start(&mut self, node: NodeId, number: ContainerNumber, ports: &mut impl Ports) -> bool {
        let container = self.containers.get_mut(&number).filter(|container| container.node == node);
        let Some(container) = container else { return false };
        if container.stage == Stage::Granted {
            container.stage = Stage::Running;
            let size = self.size_of(number);
            ports.signal(
                self.number,
                Signal::Started { container: number, node, size, is_new: true },
            );
        }
        true
    }

    /// Takes the word that a container on a node has no process left.
    pub fn end(
        &mut self,
        node: NodeId,
        number: ContainerNumber,
        exit: Exit,
        shard: &mut Shard,
        ports: &mut impl Ports,
    ) {
        let Entry::Occupied(entry) = self.containers.entry(number) else {
            return self.end_unbooked(node, number, exit, ports);
        };
        if entry.get().node != node {
            return;
        }
        let container = entry.remove();
        self.free(number, container.id, shard);
        if container.stage != Stage::Granted {
            ports.signal(self.number, Signal::Ended(number, exit.clone()));
        }
        if container.is_master {
            ports.signal(self.number, Signal::MasterEnded { attempt: number.attempt(), exit });
        } else {
            if container.stage != Stage::Granted {
                ports.signal(self.number, Signal::TaskEnded(exit.outcome()));
            }
            self.tell_master(number, &exit);
        }
    }

    /// Frees a container that never started, or has its agent stop one that did.
    #[inline]
    pub fn stop(
        &mut self,
        number: ContainerNumber,
        cause: Cause,
        shard: &mut Shard,
        ports: &mut impl Ports,
    ) {
        let Entry::Occupied(mut entry) = self.containers.entry(number) else {
            return self.live_trace(number).into_iter().for_each(|trace| trace.stop = Some(cause));
        };
        match std::mem::replace(&mut entry.get_mut().stage, Stage::Stopping) {
            Stage::Granted => {
                let id = entry.remove().id;
                self.free(number, id, shard);
                self.tell_master(number, &unseen(cause));
            }
            Stage::Running => {
                ports.signal(self.number, Signal::Kill(entry.get().node, number, cause));
                self.drop_resize(number, shard);
            }
            Stage::Stopping => {}
        }
    }

    /// Frees the containers that should have started by this second of uptime.
    pub fn expire(&mut self, second: u32, shard: &mut Shard, ports: &mut impl Ports) {
        let unstarted = |container: &Container| container.stage == Stage::Granted;
        for (number, _) in
            self.select(|container| unstarted(container) && container.deadline <= second)
        {
            self.stop(number, Cause::Expired, shard, ports);
        }
        let deadlines = self.containers.values().filter(|container| unstarted(container));
        self.next_expiry = deadlines.map(|container| container.deadline).min().unwrap_or(u32::MAX);
    }

    /// Gives back the room of a container that has left `containers`, and all else that it had.
    #[inline]
    fn free(&mut self, number: ContainerNumber, id: ContainerId, shard: &mut Shard) {
        shard.release(id);
        self.drop_resize(number, shard);
        if !self.wide_sizes.is_empty() {
            self.wide_sizes.remove(&number);
        }
    }

    #[inline]
    pub fn tell_master(&mut self, number: ContainerNumber, exit: &Exit) {
        if number.epoch() != self.epoch && self.keeps_back(number, exit) {
            return;
        }
        if let Some(attempt) = &mut self.attempt
            && (self.inherits || attempt.number == number.attempt())
        {
            attempt.session.complete(number, exit);
        }
    }
}
