//! The words for nodes that an application could use, were they not unhealthy or draining.

use super::{Wait, counted};
use crate::bounds::Bounds;
use crate::central::Central;
use creel_engine::Selector;
use creel_wire::Size;
use creel_wire::client::NodeState;
use creel_wire::why::Reason;

/// How many nodes an explanation names.
const NAMED_NODES: usize = 3;

impl Central {
    /// Adds the closed nodes that could hold a size to a wait. They replace it if no other would do.
    pub(super) fn mention_closed(&self, wait: Wait, size: &Size, selector: Selector) -> Wait {
        use Reason::*;
        // A list asks this for each application, so it must not visit each closed node.
        let count = |bounds: &Bounds| {
            let kinds = bounds.kinds_for(selector).filter(|kind| size.fits(&kind.size));
            kinds.map(|kind| kind.count as usize).sum::<usize>()
        };
        let all = count(self.nodes.joined_bounds()) - count(self.nodes.running_bounds());
        let closed =
            self.nodes.closed.iter().map(|id| (self.nodes.names.name(id.0), &self.nodes.table[id]));
        let closed =
            closed.filter(|(_, node)| selector.accepts(&node.traits) && size.fits(&node.capacity));
        let closed = Vec::from_iter(closed.take(all.min(NAMED_NODES)));
        let summary = match closed[..] {
            [] => return wait,
            [(name, node)] => format!("node {name} is {}", node.state_word()),
            _ => "its nodes are unhealthy or draining".into(),
        };
        let remedy = match closed.iter().any(|(_, node)| node.state == NodeState::Draining) {
            true => {
                "It goes on when a node takes work again. `creel admin resume NODE` ends a drain."
            }
            false => "It goes on when a node is healthy again, or another joins.",
        };
        let is_all_there_is = !self.nodes.running_bounds().has_node_for(size, selector);
        let mut wait = match wait.reason {
            QueueMaximum | UserLimit => return wait,
            _ if is_all_there_is => Wait::new(NodesClosed, summary).remedy(remedy),
            TooLarge => Wait { reason: NodesClosed, summary, ..wait }.remedy(remedy),
            _ => wait,
        };
        for (name, node) in &closed {
            let reason = node.closure().unwrap_or_default().trim_end_matches('.');
            wait = wait.detail(format!("Node {name} is {}: {reason}.", node.state_word()));
        }
        match all - closed.len() {
            0 => wait,
            more => wait.detail(format!(
                "`creel nodes` shows {} like them.",
                counted(more as u64, "more node")
            )),
        }
    }
}
