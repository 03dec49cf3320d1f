//! A node's life: it joins, reports, and leaves or falls silent.

use super::nodes::Node;
use super::saving::Urgency;
use super::{Central, Command, Timer, drains};
use crate::clock::Now;
use crate::limits::{MAX_NOTE_BYTES, cut};
use crate::message::{Bulletin, Instruction};
use creel_engine::{MAX_PLACES, Resources, Running};
use creel_wire::agent::{Join, Joined, Order};
use creel_wire::client::NodeState;
use creel_wire::report::{Ended, Report};
use creel_wire::{AppId, Cause, Code, ContainerNumber, Error, Exit, NodeId, RackId, Usage};

pub(super) const AGREED: &str = "the engine has the nodes that the manager counts as joined";

impl Central {
    /// Takes in a node of this rack. `connected` says whether a node's agent still has a connection.
    pub fn join(
        &mut self,
        join: Join,
        rack: &str,
        connected: impl FnOnce(NodeId) -> bool,
        now: Now,
    ) -> Result<Joined, Error> {
        let present = self.nodes.joined_by_name(&join.name).ok();
        let present = present.map(|(id, node)| (id, node.instance == join.instance));
        // An excluded node that is still draining may come back for its containers.
        let resumed = matches!(present, Some((_, true)));
        if !resumed {
            self.check_lists(&join)?;
        }
        self.nodes.words().check_capacity(&join.capacity)?;
        let traits = self.traits_of(&join)?;
        let rack = RackId(self.nodes.rack_names.intern(rack, MAX_PLACES as usize)?);
        let id = NodeId(self.nodes.names.intern(&join.name, MAX_PLACES as usize)?);
        if let Some((_, false)) = present {
            if connected(id) {
                let message =
                    format!("a node called {:?} is running; name this one otherwise", join.name);
                return Err(Error::new(Code::Invalid, message));
            }
            self.remove_node(id, NodeState::Lost);
        }
        let old = self.nodes.table.get(&id);
        let mut settings = old.map(|old| old.settings.clone()).unwrap_or_default();
        let capacity = settings.take_offer(join.capacity);
        let mut node = Node {
            rack,
            address: join.address,
            is_alias: join.is_alias,
            state: NodeState::Running,
            incarnation: old.map_or(1, |old| old.incarnation + u32::from(!resumed)),
            instance: join.instance,
            capacity,
            traits,
            enforcement: join.enforcement,
            problem: drains::problem(join.problem),
            settings,
            heard: now.uptime,
            in_engine: capacity,
            review_at: old.and_then(|old| old.review_at),
            is_overdue: false,
        };
        node.state = node.proper_state();
        if !resumed {
            self.add_node(id, node, &[], now);
        } else if self.account_for(id, true) {
            self.take_back(id, node, join.containers, now);
        } else {
            self.resume_node(id, node, &join.apps, now);
        }
        if capacity != join.capacity {
            self.order(id, Order::Resize(capacity));
        }
        for app in join.apps {
            self.note_presence(app, id);
        }
        self.include_in_roll(id);
        Ok(self.joined(id, resumed))
    }

    /// Returns whether the engine has adopted each container that is `running` there.
    pub(super) fn add_node(
        &mut self,
        id: NodeId,
        node: Node,
        running: &[Running],
        now: Now,
    ) -> Vec<Result<(), creel_engine::Error>> {
        let Node { rack, capacity, traits, .. } = node;
        self.key_node(id, node.incarnation);
        self.nodes.put(id, node);
        // Together, so that no shard finds a closed node open for a moment, or a busy one empty.
        let adopted = self.engine.together(|engine| {
            let (node, rack) = (creel_engine::NodeId(id.0), creel_engine::RackId(rack.0));
            engine.add_node_with(node, rack, Resources(capacity.0), traits).expect(AGREED);
            let added = self.nodes.table.get_mut(&id).expect("it was just put");
            added.in_engine = added.open_capacity();
            if added.in_engine != capacity {
                engine.resize_node(node, Resources(added.in_engine.0)).expect(AGREED);
            }
            engine.adopt(node, running)
        });
        self.apply_lists(id, None, now);
        self.review_node(id, now);
        if !std::mem::replace(&mut self.nodes.watched, true) {
            self.set_timer(now.uptime + self.config.node_expiry, Timer::NodeExpiry);
        }
        self.commands.push(Command::Connect(id));
        adopted
    }

    /// Takes back a node that has kept its containers, though its agent may have restarted with
    /// other settings.
    fn resume_node(&mut self, id: NodeId, mut node: Node, apps: &[AppId], now: Now) {
        let old = &self.nodes.table[&id];
        node.in_engine = node.open_capacity();
        self.engine.together(|engine| {
            let (id, rack) = (creel_engine::NodeId(id.0), creel_engine::RackId(node.rack.0));
            if old.in_engine != node.in_engine {
                engine.resize_node(id, Resources(node.in_engine.0)).expect(AGREED);
            }
            if (old.rack, old.traits) != (node.rack, node.traits) {
                engine.relocate_node(id, rack, node.traits).expect(AGREED);
            }
        });
        self.nodes.put(id, node);
        self.apply_lists(id, None, now);
        self.review_node(id, now);
        // Masters and readers of logs may have given up calling it, or have its old address.
        self.nodes.news.push(self.nodes.contact(id));
        self.commands.extend(apps.iter().map(|app| Command::AppProgressed(app.number)));
    }

    fn joined(&self, node: NodeId, resumed: bool) -> Joined {
        Joined {
            node,
            rack: self.nodes.contact(node).rack,
            resumed,
            position: Default::default(),
            keys: self.keys_of(node),
            depot: self.identity.presence.address,
            trust: self.identity.presence.trust(),
            log_store: self.config.depot.log_store.clone(),

            heartbeat_ms: self.config.heartbeat.as_millis() as u32,
            expiry_ms: self.config.node_expiry.as_millis() as u32,
        }
    }

    /// Takes a joined node out. The desks learn of its containers' loss from the engine.
    pub fn remove_node(&mut self, id: NodeId, state: NodeState) {
        let Some(node) = self.nodes.joined(id) else { return };
        self.nodes.put(id, Node { state, capacity: self.capacity_when_gone(node), ..node.clone() });
        if !self.account_for(id, false) {
            self.engine.remove_node(creel_engine::NodeId(id.0)).expect(AGREED);
        }
        self.excuse_from_roll(id);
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
        let running = self.nodes.table.iter().filter(|(_, node)| node.state.is_joined());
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
        let Node { instance, is_overdue, .. } = self.nodes.table[&node];
        for started in report.started {
            let (app, number) = (started.app.get(), ContainerNumber(started.container.get()));
            if self.note_presence(self.app_id(app), node) {
                self.instruct(app, Instruction::Started(node, number));
                // It was granted just as the node closed, and so escaped the deadline.
                if is_overdue {
                    self.order(node, Order::Kill(self.container_id(app, number), Cause::Drained));
                }
            } else {
                self.order(node, Order::Kill(self.container_id(app, number), Cause::Disowned));
            }
        }
        for used in report.used {
            if let Some(app) = self.apps.table.get_mut(&used.app.get()) {
                let (peak_bytes, cpu_micros) = (used.peak_bytes.get(), used.cpu_micros.get());
                app.meter.note(node, instance, Usage { peak_bytes, cpu_micros });
                self.save(used.app.get(), Urgency::Leisurely);
            }
        }
        let mut notes = report.notes;
        for Ended { app, completion } in report.ended {
            let (number, exit) = completion.read(&mut notes);
            let exit = Exit { note: cut(&exit.note, MAX_NOTE_BYTES), ..exit };
            self.instruct(app.get(), Instruction::Ended(node, number, exit));
        }
    }

    /// Takes a master's word for nodes that have yet to join again, since its application may end first.
    pub(super) fn note_hosts(&mut self, app: u32, nodes: Vec<NodeId>) {
        for node in nodes {
            if self.nodes.table.contains_key(&node) {
                self.note_presence(self.app_id(app), node);
            }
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
        if is_new {
            self.save(id.number, Urgency::Leisurely);
        }
        if is_over {
            self.order(node, Order::FinishApp(id));
        } else if is_new {
            self.commands.push(Command::AppProgressed(id.number));
        }
        !is_over
    }

    /// Acts on the turn's changes to nodes. Call it once a turn, before any answer is sent.
    pub fn announce_nodes(&mut self, now: Now) {
        self.announce_roll(now);
        if self.nodes.resized || !self.nodes.news.is_empty() {
            self.open_gate(now);
            let running = self.nodes.running_bounds().nodes;
            self.commands.push(Command::Announce(Bulletin::Census(running)));
        }
        if std::mem::take(&mut self.nodes.resized) {
            self.commands
                .push(Command::Announce(Bulletin::Bounds(self.nodes.known_bounds().clone())));
        }
        if !self.nodes.news.is_empty() {
            let news = std::mem::take(&mut self.nodes.news);
            self.commands.push(Command::Announce(Bulletin::Nodes(news.into())));
        }
        if !self.nodes.overdue.is_empty() {
            let overdue = std::mem::take(&mut self.nodes.overdue).into_iter().collect();
            self.commands.push(Command::Announce(Bulletin::Overdue(overdue)));
        }
    }
}
