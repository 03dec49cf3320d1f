//! The include and exclude lists. A node that they shut out may not join, and one that has is drained.

use super::Central;
use super::drains::deadline_ms;
use crate::NodeLists;
use crate::clock::Now;
use creel_wire::admin::{Drain, NodesRefreshed, RefreshNodes};
use creel_wire::agent::Join;
use creel_wire::{Code, Error, NodeId};
use hashbrown::HashSet;
use std::time::Duration;

/// How many entries one warning names.
const NAMED_ENTRIES: usize = 10;

impl Central {
    pub(super) fn check_lists(&self, join: &Join) -> Result<(), Error> {
        let (name, address) = (&join.name, join.address.ip());
        let Some((why, _)) = self.config.node_lists.objection(name, address) else { return Ok(()) };
        let remedy = "change that, and run `creel admin refresh-nodes`";
        let message = format!("node {name} at {address} may not join, since {why}; {remedy}");
        tracing::warn!("{message:?}");
        Err(Error::new(Code::Denied, message))
    }

    pub fn refresh_nodes(
        &mut self,
        lists: NodeLists,
        call: &RefreshNodes,
        now: Now,
    ) -> NodesRefreshed {
        self.config.node_lists = lists;
        let mut refreshed =
            NodesRefreshed { warnings: Vec::from_iter(self.strays()), ..Default::default() };
        for id in Vec::from_iter(self.nodes.table.keys().copied()) {
            let is_excluded =
                |central: &Self| central.nodes.table[&id].settings.exclusion.is_some();
            let was_excluded = is_excluded(self);
            self.apply_lists(id, call.within_ms.map(Duration::from_millis), now);
            let name = self.nodes.names.name(id.0);
            match (was_excluded, is_excluded(self)) {
                (false, true) => refreshed.excluded.push(name.into()),
                (true, false) => refreshed.admitted.push(name.into()),
                _ => {}
            }
        }
        refreshed
    }

    /// Drains a node that the lists shut out, or ends that drain. One that is under way keeps its
    /// deadline, unless a time is `given`.
    pub(super) fn apply_lists(&mut self, id: NodeId, given: Option<Duration>, now: Now) {
        let (node, lists) = (&self.nodes.table[&id], &self.config.node_lists);
        let objection = lists.objection(self.nodes.names.name(id.0), node.address.ip());
        let exclusion = objection.map(|(why, own)| {
            let kept = node.settings.exclusion.as_ref().filter(|_| given.is_none());
            let fresh = deadline_ms(own.or(given).unwrap_or(lists.deadline), now);
            let deadline_ms = kept.and_then(|kept| kept.deadline_ms).unwrap_or(fresh).min(fresh);
            Drain { deadline_ms: Some(deadline_ms), reason: why.into() }
        });
        if exclusion != node.settings.exclusion {
            self.configure_node(id, now, |settings| settings.exclusion = exclusion);
        }
    }

    /// A slip in the exclude list would otherwise leave a node at work unnoticed.
    fn strays(&self) -> Option<String> {
        let exclude = &self.config.node_lists.exclude;
        let used: HashSet<_> = (self.nodes.table.iter())
            .flat_map(|(id, node)| exclude.naming(self.nodes.names.name(id.0), node.address.ip()))
            .map(|(entry, _)| entry)
            .collect();
        let strays =
            Vec::from_iter(exclude.entries().filter(|e| !used.contains(e)).map(String::as_str));
        let more = match strays.len().saturating_sub(NAMED_ENTRIES) {
            0 => String::new(),
            more => format!(", and {more} more"),
        };
        let named = strays[..strays.len().min(NAMED_ENTRIES)].join(", ");
        (!named.is_empty())
            .then(|| format!("excluded, but not known to have joined: {named}{more}"))
    }
}
