//! Closing a node to new work, because it is sick or an admin drains it.
//!
//! To the engine, a closed node has no capacity. What runs there stays booked.

use super::membership::AGREED;
use super::node_settings::{NodeSettings, Resize};
use super::nodes::Node;
use super::{Central, Timer};
use crate::clock::Now;
use crate::limits::{MAX_NOTE_BYTES, cut};
use creel_engine::Resources;
use creel_wire::admin::{Drain, DrainNodes, ResizeNode, ResumeNodes};
use creel_wire::agent::Order;
use creel_wire::{Code, Error, NodeId, User};
use std::time::Duration;

/// Far enough to mean never, and near enough for any calendar.
const LONGEST_DRAIN: Duration = Duration::from_secs(100 * 365 * 86_400);

/// The deadline that is this long from now, in milliseconds since 1970.
pub(super) fn deadline_ms(time: Duration, now: Now) -> u64 {
    now.unix_ms() + time.min(LONGEST_DRAIN).as_millis() as u64
}

/// An agent's words about its health, as they are kept.
pub(super) fn problem(text: Option<String>) -> Option<String> {
    text.map(|text| match text.trim() {
        "" => "its agent gave no reason".into(),
        text => cut(text, MAX_NOTE_BYTES),
    })
}

impl Central {
    pub fn set_health(&mut self, id: NodeId, text: Option<String>, now: Now) {
        let Some(node) = self.nodes.table.get_mut(&id) else { return };
        node.problem = problem(text);
        self.review_node(id, now);
    }

    pub fn drain(&mut self, admin: &User, call: &DrainNodes, now: Now) -> Result<(), Error> {
        let reason = match call.reason.trim() {
            "" => format!("drained by {}", admin.name),
            reason => cut(reason, MAX_NOTE_BYTES),
        };
        let deadline_ms = call.within_ms.map(|ms| deadline_ms(Duration::from_millis(ms), now));
        let drain = Drain { deadline_ms, reason };
        for id in self.nodes.find_all(&call.nodes)? {
            self.configure_node(id, now, |settings| settings.drain = Some(drain.clone()));
        }
        Ok(())
    }

    pub fn resume(&mut self, call: &ResumeNodes, now: Now) -> Result<(), Error> {
        let nodes = self.nodes.find_all(&call.nodes)?;
        for (id, name) in nodes.iter().zip(&call.nodes) {
            if let Some(Drain { reason, .. }) = &self.nodes.table[id].settings.exclusion {
                let remedy = "change that, and run `creel admin refresh-nodes`";
                let message = format!("node {name} cannot resume, since {reason}; {remedy}");
                return Err(Error::new(Code::Invalid, message));
            }
        }
        for id in nodes {
            self.configure_node(id, now, |settings| settings.drain = None);
        }
        Ok(())
    }

    pub fn resize_node(&mut self, call: ResizeNode, now: Now) -> Result<(), Error> {
        self.nodes.words().check_capacity(&call.capacity)?;
        let (id, node) = self.nodes.joined_by_name(&call.node)?;
        let from = node.settings.resize.map_or(node.capacity, |resize| resize.from);
        let resize = Resize { from, to: call.capacity };
        self.configure_node(id, now, |settings| settings.resize = Some(resize));
        self.order(id, Order::Resize(call.capacity));
        Ok(())
    }

    /// Every change that an admin makes to a known node passes through here.
    pub(super) fn configure_node(
        &mut self,
        id: NodeId,
        now: Now,
        change: impl FnOnce(&mut NodeSettings),
    ) {
        let mut node = self.nodes.table[&id].clone();
        change(&mut node.settings);
        node.capacity = node.settings.resize.map_or(node.capacity, |resize| resize.to);
        self.revise_node(id, node, now);
    }

    /// Brings a node's state, its room in the engine and its timer into line with its health and
    /// its settings.
    pub(super) fn review_node(&mut self, id: NodeId, now: Now) {
        self.revise_node(id, self.nodes.table[&id].clone(), now);
    }

    /// Likewise for a changed record, of which masters then hear only once.
    fn revise_node(&mut self, id: NodeId, mut node: Node, now: Now) {
        if !node.state.is_joined() {
            return self.nodes.put(id, node);
        }
        if node.state != node.proper_state() {
            node.state = node.proper_state();
            let reason = node.closure().map_or_else(String::new, |reason| format!(": {reason:?}"));
            let name = self.nodes.names.name(id.0);
            tracing::info!("node {name} is {}{reason}", node.state_word());
        }
        let room = node.open_capacity();
        if std::mem::replace(&mut node.in_engine, room) != room && !self.roll.absent.contains(&id) {
            self.engine.resize_node(creel_engine::NodeId(id.0), Resources(room.0)).expect(AGREED);
        }
        // The deadline is on the wall clock, so its timer only prompts another look.
        let left = node.deadline_ms().map(|ms| Duration::from_millis(ms).saturating_sub(now.unix));
        let due = left.filter(|left| !left.is_zero()).map(|left| now.uptime + left);
        if let Some(earlier) = std::mem::replace(&mut node.review_at, due) {
            self.timers.remove(&(earlier, Timer::DrainDeadline(id)));
        }
        self.timers.extend(due.map(|due| (due, Timer::DrainDeadline(id))));
        let is_overdue = left == Some(Duration::ZERO);
        if !std::mem::replace(&mut node.is_overdue, is_overdue) && is_overdue {
            self.nodes.overdue.insert(id);
        }
        self.nodes.put(id, node);
    }
}
