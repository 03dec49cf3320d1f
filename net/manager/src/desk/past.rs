//! The containers that an earlier manager granted to one application.
//!
//! Two parties speak of each, in either order: its node says whether it runs, and its master whether
//! it still waits for its completion. It is kept if both say yes. The master gets one completion for
//! each that it claims, and none for any other. One that polls claims all whose ends it has not collected.

use super::Ports;
use super::books::Books;
use super::containers::{Container, Life};
use crate::message::{Resizing, Signal};
use creel_engine::{Grant, Shard};
use creel_wire::master::Survivor;
use creel_wire::{Cause, ContainerNumber, Exit, NodeId, Size};
use hashbrown::HashMap;

#[derive(Debug, Default)]
pub(super) struct Past {
    pub traces: HashMap<ContainerNumber, Trace>,
    /// How many times it is listed as waiting for an absent node.
    pub waits: usize,
    /// Whether any absent node may hold its containers. The stored list of its nodes can be a
    /// second old, so this holds until a master has listed what it has.
    pub may_be_anywhere: bool,
    /// The containers that nodes have reported, less those that the engine has booked.
    pub unbooked: i64,
    /// Whether the manager launches its masters.
    pub is_launched: bool,
    /// Whether its last master has unregistered, and still has time to exit.
    pub spares_master: bool,
    /// What its master has reclaimed so far.
    pub claims: Vec<Survivor>,
    /// The attempt whose master polls, and so claims each of its containers that turns up.
    pub heir: Option<u16>,
}

/// What is known of one container.
#[derive(Debug)]
pub(super) struct Trace {
    pub node: NodeId,
    /// Whether its node has said that it runs.
    pub is_found: bool,
    /// Whether the current master waits for its completion.
    pub is_claimed: bool,
    pub exit: Option<Exit>,
    /// Whether an earlier manager has told its master of that.
    pub is_collected: bool,
    /// What was asked for it before it was booked.
    pub stop: Option<Cause>,
    pub size: Option<Size>,
}

impl Past {
    pub fn trace(&mut self, node: NodeId, number: ContainerNumber) -> &mut Trace {
        let (is_found, exit, is_collected, stop, size) = Default::default();
        let is_claimed = self.heir == Some(number.attempt()) && !self.is_master(number);
        let new = Trace { node, is_found, is_claimed, exit, is_collected, stop, size };
        self.traces.entry(number).or_insert(new)
    }

    pub fn is_master(&self, number: ContainerNumber) -> bool {
        self.is_launched && number.counter() == 1
    }
}

impl Books {
    /// The trace of a container that has not ended.
    pub(super) fn live_trace(&mut self, number: ContainerNumber) -> Option<&mut Trace> {
        self.past.as_mut()?.traces.get_mut(&number).filter(|trace| trace.exit.is_none())
    }

    /// Whether more of its containers may yet turn up.
    pub(super) fn awaits_containers(&self) -> bool {
        self.past.as_ref().is_some_and(|past| past.waits > 0 || past.unbooked != 0)
    }

    /// Takes a node's word that a container runs. The engine's booking of it comes apart from this.
    pub(super) fn find(&mut self, node: NodeId, number: ContainerNumber) {
        if let Some(past) = &mut self.past {
            past.trace(node, number).is_found = true;
            past.unbooked += 1;
        }
    }

    /// Takes the engine's booking of a container, and stops it if nobody wants it.
    pub(super) fn adopt(&mut self, grant: &Grant, shard: &mut Shard, ports: &mut impl Ports) {
        let (number, node) = (ContainerNumber(grant.tag), NodeId(grant.node.0));
        let Some(past) = &mut self.past else { return shard.release(grant.container) };
        past.unbooked -= 1;
        let (is_master, spares_master) = (past.is_master(number), past.spares_master);
        let trace = past.trace(node, number);
        if trace.exit.is_some() || self.containers.get(number).is_some() {
            return shard.release(grant.container);
        }
        trace.is_found = true;
        let is_wanted = match &self.attempt {
            None => is_master && spares_master,
            Some(attempt) if is_master => attempt.number == number.attempt(),
            Some(attempt) if attempt.is_synced => trace.is_claimed,
            Some(attempt) => self.inherits || attempt.number == number.attempt(),
        };
        let unwanted = if self.closing { Cause::AppEnded } else { Cause::Disowned };
        let (stop, wanted_size) = (trace.stop.or((!is_wanted).then_some(unwanted)), trace.size);

        let size = Size(grant.size.0);
        let (id, basics) = (grant.container, [size.memory_mib(), size.millicores()]);
        self.containers
            .insert(number, Container { id, node, basics, life: Life::running(is_master) });
        if size != Size::new(basics[0], basics[1]) {
            self.wide_sizes.insert(number, size);
        }
        ports.signal(self.number, Signal::Started { container: number, node, size, is_new: false });
        if let Some(cause) = stop {
            self.stop(number, cause, shard, ports);
        } else if let Some((size, attempt)) = wanted_size.zip(self.attempt.as_ref()) {
            let resizing = Resizing { attempt: attempt.number, container: number, node, size };
            ports.signal(self.number, Signal::Resize(resizing));
        }
    }

    /// Ends a container that is not booked. Only the first word of its end counts.
    #[cold]
    pub(super) fn end_unbooked(
        &mut self,
        node: NodeId,
        number: ContainerNumber,
        exit: Exit,
        ports: &mut impl Ports,
    ) {
        let Some(past) = self.past.as_mut().filter(|_| number.epoch() != self.epoch) else {
            return;
        };
        let is_master = past.is_master(number);
        let trace = past.trace(node, number);
        if trace.exit.is_some() || trace.node != node {
            return;
        }
        if is_master {
            trace.exit = Some(exit.clone());
            ports.signal(self.number, Signal::MasterEnded { attempt: number.attempt(), exit });
        } else {
            trace.exit = Some(exit);
            self.complete_claim(number, ports);
        }
    }

    /// Tells the master of a container that has ended, if it has claimed it.
    pub(super) fn complete_claim(&mut self, number: ContainerNumber, ports: &mut impl Ports) {
        let trace = self.past.as_ref().and_then(|past| past.traces.get(&number));
        if let Some(Trace { is_claimed: true, exit: Some(exit), is_found, .. }) = trace
            && let Some(attempt) = &mut self.attempt
        {
            attempt.session.complete(number, exit);
            // One that was booked has been counted, and one that expired never ran.
            if !is_found && exit.cause != Cause::Expired {
                ports.signal(self.number, Signal::TaskEnded(exit.outcome()));
            }
        }
    }

    /// Notes an ending. Returns whether it is one that the master must not hear of, or not yet.
    #[cold]
    pub(super) fn keeps_back(&mut self, number: ContainerNumber, exit: &Exit) -> bool {
        self.live_trace(number).is_some_and(|trace| {
            trace.exit = Some(exit.clone());
            !trace.is_claimed
        })
    }
}
