//! What admins have decided about a node. It goes by the node's name, and outlasts its agent.

use creel_wire::Size;
use creel_wire::admin::Drain;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct NodeSettings {
    /// By an admin's call.
    pub drain: Option<Drain>,
    /// By the lists of nodes.
    pub exclusion: Option<Drain>,
    pub resize: Option<Resize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Resize {
    /// What the agent offered.
    pub from: Size,
    pub to: Size,
}

impl NodeSettings {
    /// Of two, the one with the earlier deadline.
    pub fn drain_in_force(&self) -> Option<&Drain> {
        let drains = self.drain.iter().chain(&self.exclusion);
        drains.min_by_key(|drain| drain.deadline_ms.unwrap_or(u64::MAX))
    }

    /// The capacity of a node whose agent offers this. A new offer is a later decision than a resize.
    pub fn take_offer(&mut self, offer: Size) -> Size {
        self.resize.take_if(|resize| resize.from != offer && resize.to != offer);
        self.resize.map_or(offer, |resize| resize.to)
    }
}
