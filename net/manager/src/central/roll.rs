//! The nodes that were joined when the last manager ended.
//!
//! Each is *absent* until it joins again with its containers, or is lost like any silent node. It
//! counts as joined meanwhile, but the engine does not have it.

use super::nodes::Node;
use super::{Central, Command, Timer};
use crate::clock::Now;
use crate::limits::{MAX_NOTE_BYTES, cut};
use crate::message::{Bulletin, Instruction, home};
use creel_engine::{Resources, Role, Running};
use creel_wire::agent::Held;
use creel_wire::client::NodeState;
use creel_wire::{ContainerId, Exit, NodeId, Size};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Default)]
pub(super) struct Roll {
    pub absent: BTreeSet<NodeId>,
    /// Those of which the desks have yet to hear, with whether each is back.
    accounted: Vec<(NodeId, bool)>,
}

impl Central {
    pub(super) fn restore_nodes(
        &mut self,
        nodes: BTreeMap<NodeId, Node>,
        may_return: bool,
        keeps_resources: bool,
        now: Now,
    ) {
        for (id, stored) in nodes {
            let mut node = Node { heard: now.uptime, ..stored };
            let is_absent = node.state.is_joined() && may_return;
            let has_changed = !keeps_resources || node.state.is_joined() && !may_return;
            if node.state.is_joined() && !may_return {
                node.state = NodeState::Shutdown;
            }
            if !keeps_resources {
                node.capacity = Size::new(node.capacity.memory_mib(), node.capacity.millicores());
                node.settings.resize = None;
            }
            self.nodes.put(id, node);
            self.roll.absent.extend(is_absent.then_some(id));
            if !has_changed {
                self.nodes.changed.remove(&id);
            }
        }
        self.commands.push(Command::Announce(Bulletin::Bounds(self.nodes.known_bounds().clone())));
        if !self.roll.absent.is_empty() {
            self.engine.await_adoptions(true);
            self.nodes.watched = true;
            self.set_timer(now.uptime + self.config.node_expiry, Timer::NodeExpiry);
            let absent = self.roll.absent.iter().copied().collect();
            self.commands.push(Command::Announce(Bulletin::Absent(absent)));
        }
    }

    /// Strikes a node off the roll. Returns whether it was absent.
    pub(super) fn account_for(&mut self, id: NodeId, is_back: bool) -> bool {
        let was_absent = self.roll.absent.remove(&id);
        self.roll.accounted.extend(was_absent.then_some((id, is_back)));
        was_absent
    }

    /// Takes back an absent node. What is not adopted here is disowned when its start is reported.
    pub(super) fn take_back(&mut self, id: NodeId, node: Node, mut held: Vec<Held>, now: Now) {
        let is_unfinished = |ContainerId { app, .. }: ContainerId| {
            self.apps
                .table
                .get(&app.number)
                .is_some_and(|own| own.id == app && !own.state.is_over())
        };
        held.retain(|held| is_unfinished(held.container));
        let (live, ended): (Vec<_>, Vec<_>) =
            held.into_iter().partition(|held| held.exit.is_none());
        let running =
            |&Held { container: ContainerId { app, number }, size, devices, .. }: &Held| {
                let own = &self.apps.table[&app.number];
                let role = if own.is_master(number) { Role::Master } else { Role::Task };
                let home = home(app.number, self.config.shards);
                Running {
                    app: own.engine,
                    size: Resources(size.0),
                    devices,
                    role,
                    tag: number.0,
                    home,
                }
            };
        let running: Vec<_> = live.iter().map(running).collect();
        let has_moved = self.nodes.table[&id].address != node.address;
        for (Held { container, .. }, adopted) in
            live.iter().zip(self.add_node(id, node, &running, now))
        {
            match adopted {
                Ok(()) => {
                    self.instruct(container.app.number, Instruction::Found(id, container.number))
                }
                Err(cause) => tracing::warn!("cannot adopt {container}: {cause}"),
            }
        }
        for (container, exit) in ended.into_iter().filter_map(|h| Some((h.container, h.exit?))) {
            let exit = Exit { note: cut(&exit.note, MAX_NOTE_BYTES), ..exit };
            self.instruct(container.app.number, Instruction::Ended(id, container.number, exit));
        }
        if has_moved {
            self.nodes.news.push(self.nodes.contact(id));
        }
    }

    /// Tells the desks and the engine of the nodes that were accounted for in this turn.
    pub(super) fn announce_roll(&mut self, now: Now) {
        if !self.roll.accounted.is_empty() {
            let accounted = std::mem::take(&mut self.roll.accounted).into();
            self.commands.push(Command::Announce(Bulletin::Accounted(accounted)));
            self.engine.await_adoptions(!self.roll.absent.is_empty());
            self.open_gate(now);
        }
    }
}
