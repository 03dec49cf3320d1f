//! A node's life: it joins, reports, is resized, and leaves or falls silent.

use super::nodes::Node;
use super::{Central, Command, Timer};
use crate::clock::Now;
use crate::limits::{MAX_NOTE_BYTES, cut};
use crate::message::{Bulletin, Instruction};
use creel_engine::{MAX_PLACES, Resources};
use creel_wire::admin::ResizeNode;
use creel_wire::agent::{Join, Joined, Order};
use creel_wire::client::NodeState;
use creel_wire::report::{Ended, Report};
use creel_wire::{AppId, Cause, Code, ContainerNumber, Error, Exit, NodeId, RackId};

const AGREED: &str = "the engine has the nodes that the manager counts as running";

impl Central {
    /// Takes in a node of this rack. `connected` says whether a node's agent still has a connection.
    pub fn join(
        &mut self,
        join: Join,
        rack: &str,
        connected: impl FnOnce(NodeId) -> bool,
        now: Now,
    ) -> Result<Joined, Error> {
        self.nodes.words().check_capacity(&join.capacity)?;
        let traits = self.traits_of(&join)?;
        let rack = RackId(self.nodes.rack_names.intern(rack, MAX_PLACES as usize)?);
        let id = NodeId(self.nodes.names.intern(&join.name, MAX_PLACES as usize)?);
        match self.nodes.running(id) {
            Some(node) if node.instance == join.instance => {
                self.hear(id, now);
                return Ok(self.joined(id, true));
            }
            Some(_) if connected(id) => {
                let message =
                    format!("a node called {:?} is running; name this one otherwise", join.name);
                return Err(Error::new(Code::Invalid, message));
            }
            Some(_) => self.remove_node(id, NodeState::Lost),
            None => {}
        }
        let Join { address, instance, capacity, .. } = join;
        let incarnation = self.nodes.table.get(&id).map_or(1, |node| node.incarnation + 1);
        let (state, heard) = (NodeState::Running, now.uptime);
        let node = Node { rack, address, state, incarnation, instance, capacity, traits, heard };
        self.nodes.put(id, node);
        let (node, rack) = (creel_engine::NodeId(id.0), creel_engine::RackId(rack.0));
        self.engine.add_node_with(node, rack, Resources(capacity.0), traits).expect(AGREED);
        if !std::mem::replace(&mut self.nodes.watched, true) {
            self.set_timer(now.uptime + self.config.node_expiry, Timer::NodeExpiry);
        }
        self.commands.push(Command::Connect(id));
        for app in join.apps {
            self.note_presence(app, id);
        }
        Ok(self.joined(id, false))
    }

    fn joined(&self, node: NodeId, resumed: bool) -> Joined {
        Joined {
            node,
            rack: self.nodes.contact(node).rack,
            resumed,
            position: Default::default(),
            key: self.identity.node_key,
            heartbeat_ms: self.config.heartbeat.as_millis() as u32,
            expiry_ms: self.config.node_expiry.as_millis() as u32,
        }
    }

    pub fn resize_node(&mut self, ResizeNode { node, capacity }: ResizeNode) -> Result<(), Error> {
        self.nodes.words().check_capacity(&capacity)?;
        let (id, node) = self.nodes.running_by_name(&node)?;
        self.nodes.put(id, Node { capacity, ..*node });
        self.engine.resize_node(creel_engine::NodeId(id.0), Resources(capacity.0)).expect(AGREED);
        self.order(id, Order::Resize(capacity));
        Ok(())
    }

    /// Takes a running node out. The desks learn of its containers' loss from the engine.
    pub fn remove_node(&mut self, id: NodeId, state: NodeState) {
        let Some(node) = self.nodes.running(id) else { return };
        self.nodes.put(id, Node { state, ..*node });
        self.engine.remove_node(creel_engine::NodeId(id.0)).expect(AGREED);
        self.commands.push(Command::Disconnect(id));
        if state == NodeState::Lost {
            tracing::warn!("node {} is lost", self.nodes.names.name(id.0));
        }
    }

    /// Notes that a node is alive.
    pub fn hear(&mut self, id: NodeId, now: Now) {
        self.nodes.table.entry(id).and_modify(|node| node.heard = now.uptime);
    }

    pub(super) fn expire_nodes(&mut self, now: Now) {
        let running = self.nodes.table.iter().filter(|(_, node)| node.state == NodeState::Running);
        let deadlines = running.map(|(&id, node)| (node.heard + self.config.node_expiry, id));
        let (silent, alive): (Vec<_>, Vec<_>) = deadlines.partition(|&(due, _)| due <= now.uptime);
        silent.into_iter().for_each(|(_, id)| self.remove_node(id, NodeState::Lost));
        self.nodes.watched = !alive.is_empty();
        if let Some((due, _)) = alive.into_iter().min() {
            self.set_timer(due, Timer::NodeExpiry);
        }
    }

    /// Passes a node's starts and ends to the desks.
    pub fn on_report(&mut self, node: NodeId, report: &Report<'_>) {
        for started in report.started {
            let (app, number) = (started.app.get(), ContainerNumber(started.container.get()));
            if self.note_presence(self.app_id(app), node) {
                self.instruct(app, Instruction::Started(node, number));
            } else {
                self.order(node, Order::Kill(self.container_id(app, number), Cause::Disowned));
            }
        }
        let mut notes = report.notes;
        for Ended { app, completion } in report.ended {
            let note = notes.split_off(..usize::from(completion.note_bytes)).unwrap_or_default();
            let note = cut(&String::from_utf8_lossy(note), MAX_NOTE_BYTES);
            let exit = Exit { cause: completion.cause, code: completion.code.get(), note };
            let number = ContainerNumber(completion.container.get());
            self.instruct(app.get(), Instruction::Ended(node, number, exit));
        }
    }

    /// Records that a node holds something of an application's, and tells it what it has missed of
    /// that application's end. Returns whether the application is unfinished.
    fn note_presence(&mut self, id: AppId, node: NodeId) -> bool {
        let app = self.apps.table.get_mut(&id.number).filter(|app| app.id == id);
        let Some(app) = app else {
            self.order(node, Order::FinishApp(id));
            self.order(node, Order::ForgetApp(id));
            return false;
        };
        let (is_new, is_over) = (app.nodes.insert(node), app.state.is_over());
        if is_over {
            self.order(node, Order::FinishApp(id));
        } else if is_new {
            self.commands.push(Command::AppProgressed(id.number));
        }
        !is_over
    }

    /// Acts on the turn's changes to nodes. Call it once a turn, before any answer is sent.
    pub fn announce_nodes(&mut self, now: Now) {
        if self.nodes.resized || !self.nodes.news.is_empty() {
            self.open_gate(now);
        }
        if std::mem::take(&mut self.nodes.resized) {
            self.commands
                .push(Command::Announce(Bulletin::Bounds(self.nodes.known_bounds().clone())));
        }
        if !self.nodes.news.is_empty() {
            let news = std::mem::take(&mut self.nodes.news);
            self.commands.push(Command::Announce(Bulletin::Nodes(news.into())));
        }
    }
}
