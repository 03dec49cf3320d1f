//! A later attempt's first step: learning from the agents what the earlier ones started.
//!
//! Asking an agent also shuts earlier attempts out of its node, so its answer is final. No task may
//! start until every node has answered or is lost, since any of them may hold any task.

use creel_client::Event;
use creel_wire::master::Registered;
use creel_wire::node::ContainerStatus;
use creel_wire::{ContainerNumber, NodeId, Outcome};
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

/// The runs that a later attempt began again without knowing of them, since their nodes were away.
/// Their numbers would displace its own. A success is never among them.
pub fn superseded(found: &[(NodeId, ContainerStatus)]) -> BTreeSet<ContainerNumber> {
    let runs = || found.iter().filter_map(|(_, status)| Some((status.task?, status)));
    let mut latest = BTreeMap::new();
    for (key, status) in runs() {
        let latest = latest.entry(key.index).or_insert((status.container, key.run));
        *latest = (status.container, key.run).max(*latest);
    }
    let stale = runs().filter(|(key, status)| {
        let (container, run) = latest[&key.index];
        let outcome = status.exit.as_ref().map(|exit| exit.outcome());
        container > status.container && run <= key.run && outcome != Some(Outcome::Succeeded)
    });
    stale.map(|(_, status)| status.container).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use creel_wire::node::TaskKey;
    use creel_wire::{Cause, Exit};

    #[test]
    fn a_run_is_superseded_only_by_one_that_did_not_know_of_it() {
        let (lost, succeeded) = (Some((Cause::NodeLost, 143)), Some((Cause::Exited, 0)));
        for (first, second, is_superseded) in [
            ((0, lost), (0, None), true),
            ((0, lost), (0, succeeded), true),
            ((2, None), (0, None), true),
            ((0, lost), (1, None), false),
            ((0, succeeded), (0, None), false),
        ] {
            let found = [(1, first), (2, second)].map(|(attempt, (run, exit))| {
                let exit = exit.map(|(cause, code)| Exit { cause, code, note: String::new() });
                let (container, task) =
                    (ContainerNumber::new(attempt, 2), Some(TaskKey { index: 7, run }));
                (NodeId(attempt.into()), ContainerStatus { container, task, exit })
            });
            let expected = BTreeSet::from_iter(is_superseded.then_some(found[0].1.container));
            assert_eq!(superseded(&found), expected, "{first:?} and then {second:?}");
        }
    }
}
