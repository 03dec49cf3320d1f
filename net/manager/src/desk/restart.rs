//! A desk after a restart: it waits for the known nodes, and takes masters' claims.

use super::books::Books;
use super::past::{Past, Trace};
use super::{Desk, Ports};
use crate::clock::Now;
use crate::limits::{MAX_APP_CONTAINERS, within};
use crate::message::{Fate, Followed, Signal};
use creel_engine::MAX_PLACES;
use creel_wire::master::{Reclaim, Survivor};
use creel_wire::{Cause, ContainerNumber, Error, Exit, NodeId};
use hashbrown::{HashMap, HashSet};

/// The nodes that were running when the last manager ended.
#[derive(Debug, Default)]
pub(super) struct Roll {
    /// Those that have neither joined again nor been given up on, each with the applications that
    /// wait for it, and the container if it is one that they wait for.
    absent: HashMap<NodeId, Vec<(u32, Option<ContainerNumber>)>>,
    /// The applications that wait for all of them.
    closing: Vec<u32>,
    /// Those that have come back with their containers.
    returned: HashSet<NodeId>,
    /// Whether some master's registration waits for the last of them.
    pub has_parked: bool,
}

impl Roll {
    pub fn is_complete(&self) -> bool {
        self.absent.is_empty()
    }

    pub fn expect(&mut self, nodes: &[NodeId]) {
        self.absent.extend(nodes.iter().map(|&node| (node, Vec::new())));
    }

    /// Has an application wait for a node, if that is absent.
    fn wait(&mut self, books: &mut Books, node: NodeId, number: Option<ContainerNumber>) -> bool {
        let Some((waiters, past)) = self.absent.get_mut(&node).zip(books.past.as_mut()) else {
            return false;
        };
        waiters.push((books.number, number));
        past.waits += 1;
        true
    }

    /// Keeps an application from being over while a node that it does not know of may run a part of it.
    pub fn close(&mut self, books: &mut Books) {
        let Some(past) = &mut books.past else { return };
        if std::mem::take(&mut past.may_be_anywhere) && !self.is_complete() {
            past.waits += 1;
            self.closing.push(books.number);
        }
    }

    /// Gives stored books their past, in which these nodes had a part.
    pub fn restore(
        &mut self,
        books: &mut Books,
        nodes: Option<Vec<NodeId>>,
        followed: Vec<Followed>,
        is_launched: bool,
    ) {
        let past = Past { is_launched, may_be_anywhere: nodes.is_some(), ..Past::default() };
        let past = books.past.insert(Box::new(past));
        for Followed { container, node, fate } in followed {
            let trace = past.trace(node, container);
            trace.is_collected = fate == Fate::Collected;
            trace.exit = match fate {
                Fate::Running => None,
                Fate::Ended(exit) => Some(exit),
                Fate::Collected => Some(Exit::unseen(Cause::Disowned, "")),
            };
            trace.is_found = trace.exit.is_some();
        }
        nodes.into_iter().flatten().for_each(|node| _ = self.wait(books, node, None));
    }

    /// Ends a container unless its node has reported it, or may yet.
    pub fn look_for(&mut self, books: &mut Books, held: &Survivor, ports: &mut impl Ports) {
        let Survivor { container, node } = *held;
        let Some(trace) = books.past.as_mut().map(|past| past.trace(node, container)) else {
            return;
        };
        if trace.is_found || trace.exit.is_some() || self.wait(books, node, Some(container)) {
            return;
        }
        let (cause, note) = match self.returned.contains(&node) {
            true => (Cause::Expired, "it was not running when the manager restarted"),
            false => (Cause::NodeLost, "its node did not come back after the manager restarted"),
        };
        books.end_unbooked(node, container, Exit::unseen(cause, note), ports);
    }
}

impl Desk {
    /// Takes the word that an absent node is back, and all that it holds has been passed on, or lost.
    pub(super) fn account_for(&mut self, node: NodeId, is_back: bool, ports: &mut impl Ports) {
        self.roll.returned.extend(is_back.then_some(node));
        let mut waiters = self.roll.absent.remove(&node).unwrap_or_default();
        if self.roll.is_complete() {
            waiters.extend(self.roll.closing.drain(..).map(|app| (app, None)));
        }
        for (app, container) in waiters {
            let Some(books) = self.shelf.touch(app) else { continue };
            books.past.iter_mut().for_each(|past| past.waits -= 1);
            if let Some(container) = container {
                self.roll.look_for(books, &Survivor { container, node }, ports);
            }
        }
    }

    pub(super) fn take_adoptions(&mut self, ports: &mut impl Ports) {
        for grant in self.output.adopted.drain(..) {
            match self.shelf.touch_by_engine(grant.app) {
                Some(books) => books.adopt(&grant, &mut self.shard, ports),
                None => self.shard.release(grant.container),
            }
        }
    }

    /// Lets the masters register that had to learn first what earlier attempts left on every node.
    pub(super) fn unpark(&mut self, now: Now, ports: &mut impl Ports) {
        self.roll.has_parked = false;
        let attempts = self.shelf.iter_mut().filter_map(|books| books.attempt.as_mut());
        for parked in Vec::from_iter(attempts.filter_map(|attempt| attempt.parked.take())) {
            self.on_call(parked.0, parked.1, now, ports);
        }
    }

    /// Takes some of a master's claims. Once it has made its last, a repeat does nothing.
    pub(super) fn reclaim(&mut self, call: Reclaim, ports: &mut impl Ports) -> Result<(), Error> {
        let books = self.shelf.touch(call.session).expect("its session has just been checked");
        let is_synced = books.current().is_synced;
        let Some(past) = books.past.as_mut().filter(|_| !is_synced) else { return Ok(()) };
        let count = past.claims.len() + call.containers.len();
        within("the containers reclaimed", count, MAX_APP_CONTAINERS as usize)?;
        within("the nodes named", call.nodes.len(), MAX_PLACES as usize)?;
        past.claims.extend(call.containers);
        if !call.nodes.is_empty() {
            ports.signal(call.session, Signal::Hosts(call.nodes));
        }
        if call.last {
            let claims = std::mem::take(&mut past.claims);
            self.sync(call.session, &claims, ports);
        }
        Ok(())
    }

    /// Gives a master that registers for the first time the containers that it inherits, and
    /// one that polls its own too.
    pub(super) fn bequeath(&mut self, app: u32, ports: &mut impl Ports) {
        let books = self.shelf.touch(app).expect("its token has just been checked");
        let attempt = books.current().number;
        let Some(past) = &books.past else { return };
        let is_left = |number: &ContainerNumber, trace: &Trace| match books.polls {
            true => !trace.is_collected && (books.inherits || number.attempt() == attempt),
            false => books.inherits && trace.is_found && trace.exit.is_none(),
        };
        let mut left: Vec<_> = (past.traces.iter())
            .filter(|(number, trace)| is_left(number, trace))
            .filter(|(number, _)| !past.is_master(**number))
            .map(|(&container, trace)| Survivor { container, node: trace.node })
            .collect();
        left.sort_unstable_by_key(|survivor| survivor.container);
        self.sync(app, &left, ports);
        let books = self.shelf.find(app).expect("it was just seen");
        books.past.iter_mut().for_each(|past| past.heir = books.polls.then_some(attempt));
        left.retain(|survivor| books.live_trace(survivor.container).is_some());
        books.current().survivors.extend(left);
    }

    fn sync(&mut self, app: u32, claims: &[Survivor], ports: &mut impl Ports) {
        let books = self.shelf.touch(app).expect("its caller has found it");
        books.current().is_synced = true;
        books.past.iter_mut().for_each(|past| past.may_be_anywhere = false);
        for claim in claims {
            let Some(past) = &mut books.past else { return };
            if claim.container.epoch() == books.epoch || past.is_master(claim.container) {
                continue;
            }
            let trace = past.trace(claim.node, claim.container);
            match (std::mem::replace(&mut trace.is_claimed, true), trace.exit.is_some()) {
                (true, _) => {}
                (false, true) => books.complete_claim(claim.container, ports),
                (false, false) => self.roll.look_for(books, claim, ports),
            }
        }
        for (number, _) in books.select(|container| !container.is_master()) {
            if books.live_trace(number).is_some_and(|trace| !trace.is_claimed) {
                books.stop(number, Cause::Disowned, &mut self.shard, ports);
            }
        }
    }
}
