//! A container's life, as the manager sees it.
//!
//! ```text
//! Granted -> Running -> Stopping -> gone, when its agent reports its end or its node is lost
//!    \-> gone at once, when it is released or expires; on its agent's word, when its application ends
//! ```
//!
//! Room is freed only when no process can be using it. The exception is a start that was on its way
//! when its container went: that is disowned, and its agent makes the next start wait.

use super::books::Books;
use super::{Desk, Ports};
use crate::message::Signal;
use creel_engine::{ContainerId, Shard};
use creel_wire::{Cause, ContainerNumber, Exit, NodeId};
use hashbrown::HashSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Granted,
    Running,
    Stopping,
}

/// With its number, it fills half a cache line.
#[derive(Clone, Copy, Debug)]
pub(super) struct Container {
    pub id: ContainerId,
    pub node: NodeId,
    /// Its memory and CPU. A whole size would double what every grant brings into the cache.
    pub basics: [u32; 2],
    pub life: Life,
}

/// The second of uptime at which a container expires unless started or, once it has been, `STARTED`
/// with flags.
#[derive(Clone, Copy, Debug)]
pub(super) struct Life(u32);

impl Life {
    const MASTER: u32 = 1;
    const STOPPING: u32 = 2;
    const STARTED: u32 = !(Self::MASTER | Self::STOPPING);

    #[inline]
    pub fn granted(deadline: u32) -> Self {
        Self(deadline.min(Self::STARTED - 1))
    }

    #[inline]
    pub fn running(is_master: bool) -> Self {
        Self(Self::STARTED | if is_master { Self::MASTER } else { 0 })
    }
}

impl Container {
    #[inline]
    fn deadline(&self) -> Option<u32> {
        Some(self.life.0).filter(|&life| life < Life::STARTED)
    }

    #[inline]
    pub fn stage(&self) -> Stage {
        match self.deadline() {
            Some(_) => Stage::Granted,
            None if self.life.0 & Life::STOPPING == 0 => Stage::Running,
            None => Stage::Stopping,
        }
    }

    pub fn is_master(&self) -> bool {
        self.deadline().is_none() && self.life.0 & Life::MASTER != 0
    }
}

impl Desk {
    /// Ends the containers that went with their nodes.
    pub(super) fn take_losses(&mut self, ports: &mut impl Ports) {
        self.output.lost.sort_unstable_by_key(|lost| lost.app);
        for losses in self.output.lost.chunk_by(|a, b| a.app == b.app) {
            let Some(books) = self.shelf.touch_by_engine(losses[0].app) else { continue };
            let lost: HashSet<_> = losses.iter().map(|lost| lost.container).collect();
            for (number, container) in books.select(|container| lost.contains(&container.id)) {
                books.end(
                    container.node,
                    number,
                    Exit::unseen(Cause::NodeLost, ""),
                    &mut self.shard,
                    ports,
                );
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
    /// The containers that pass a test, oldest first.
    pub fn select(&self, test: impl Fn(&Container) -> bool) -> Vec<(ContainerNumber, Container)> {
        let all = self.containers.iter().map(|(number, &container)| (number, container));
        let mut chosen: Vec<_> = all.filter(|(_, container)| test(container)).collect();
        chosen.sort_unstable_by_key(|&(number, _)| number);
        chosen
    }

    /// Takes an agent's word that a container has started. Returns whether it is one of these.
    pub fn start(&mut self, node: NodeId, number: ContainerNumber, ports: &mut impl Ports) -> bool {
        let container = self.containers.get_mut(number).filter(|container| container.node == node);
        let Some(container) = container else { return false };
        if container.stage() == Stage::Granted {
            container.life = Life::running(false);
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
        let Some(&container) = self.containers.get(number) else {
            return self.end_unbooked(node, number, exit, ports);
        };
        if container.node != node {
            return;
        }
        self.free(number, container.id, shard);
        if container.stage() != Stage::Granted {
            ports.signal(self.number, Signal::Ended(number, exit.clone()));
        }
        if container.is_master() {
            ports.signal(self.number, Signal::MasterEnded { attempt: number.attempt(), exit });
        } else {
            if container.stage() != Stage::Granted {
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
        let Some(container) = self.containers.get_mut(number) else {
            return self.live_trace(number).into_iter().for_each(|trace| trace.stop = Some(cause));
        };
        match container.stage() {
            Stage::Granted => {
                let id = container.id;
                self.free(number, id, shard);
                self.tell_master(number, &Exit::unseen(cause, ""));
            }
            Stage::Running => {
                container.life.0 |= Life::STOPPING;
                ports.signal(self.number, Signal::Kill(container.node, number, cause));
                self.drop_resize(number, shard);
            }
            Stage::Stopping => {}
        }
    }

    /// Frees the containers that should have started by this second of uptime.
    pub fn expire(&mut self, second: u32, shard: &mut Shard, ports: &mut impl Ports) {
        let is_late = |container: &Container| container.deadline().is_some_and(|at| at <= second);
        for (number, _) in self.select(is_late) {
            self.stop(number, Cause::Expired, shard, ports);
        }
        let deadlines = self.containers.values().filter_map(Container::deadline);
        self.next_expiry = deadlines.min().unwrap_or(u32::MAX);
    }

    /// Takes a container out of the books, and gives back its room and all else that it had.
    #[inline]
    fn free(&mut self, number: ContainerNumber, id: ContainerId, shard: &mut Shard) {
        self.containers.remove(number);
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
