//! A later attempt's first step: learning from the agents what the earlier ones started.
//!
//! Asking an agent also shuts earlier attempts out of its node, so its answer is final. No task may
//! start until every node has answered or is lost, since any of them may hold any task.

use creel_client::Event;
use creel_wire::master::Registered;
use creel_wire::node::ContainerStatus;
use creel_wire::{ContainerNumber, NodeId};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug)]
pub struct Recovery {
    /// With the incarnation of each.
    unanswered: BTreeMap<NodeId, u32>,
    /// The unanswered nodes that have no question under way.
    unasked: BTreeSet<NodeId>,
    /// The containers that the manager has yet to complete.
    pub survivors: BTreeSet<ContainerNumber>,
    pub found: Vec<(NodeId, ContainerStatus)>,
    /// Events that mean nothing until it is known which container runs which task.
    pub deferred: Vec<Event>,
}

impl Recovery {
    pub fn new(registered: &Registered) -> Self {
        let nodes = BTreeMap::from_iter(registered.nodes.iter().map(|n| (n.id, n.incarnation)));
        Self {
            unasked: nodes.keys().copied().collect(),
            unanswered: nodes,
            survivors: registered.survivors.iter().map(|survivor| survivor.container).collect(),
            found: Vec::new(),
            deferred: Vec::new(),
        }
    }

    pub fn handle(&mut self, event: Event) {
        match event {
            Event::Tasks(node, Ok(tasks)) if self.unanswered.remove(&node).is_some() => {
                self.found.extend(tasks.into_iter().map(|task| (node, task)));
            }
            Event::Tasks(node, Err(_)) if self.unanswered.contains_key(&node) => {
                self.unasked.insert(node);
            }
            // Whether it has left or started afresh, what ran there is lost.
            Event::Node(node)
                if !node.state.is_joined()
                    || self.unanswered.get(&node.id) != Some(&node.incarnation) =>
            {
                self.unanswered.remove(&node.id);
                self.unasked.remove(&node.id);
            }
            Event::Completed(..) | Event::Unreachable(..) | Event::Reachable(_) => {
                self.deferred.push(event);
            }
            _ => {}
        }
    }

    pub fn has_questions(&self) -> bool {
        !self.unasked.is_empty()
    }

    /// The nodes to ask now.
    pub fn take_questions(&mut self) -> BTreeSet<NodeId> {
        std::mem::take(&mut self.unasked)
    }

    pub fn is_complete(&self) -> bool {
        self.unanswered.is_empty()
    }
}
