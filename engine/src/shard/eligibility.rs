//! Which nodes a line may use, in plain tests of one node. The allocation path searches by `placement`
//! instead. These serve reservations, preemption and `why`, and let the audit check that search.

use super::Shard;
use super::kind::Reach;
use crate::locality::Radius;
use crate::shared::Countdown;
use crate::{Locality, Policy, RackId};

impl<P: Policy> Shard<P> {
    /// If a line cannot leave one rack, that rack, unless it is that of a node which has never joined.
    pub(super) fn confines(&self, line: u32) -> Option<Option<RackId>> {
        match &self.lines.table[line].kind.reach {
            Reach::Near(near) if near.radius < Radius::Any => match *self.lines.locality(line) {
                Locality::Node(node) => Some(self.nodes.layout.rack_of(node)),
                Locality::Rack(rack) => Some(Some(rack)),
                _ => None,
            },
            _ => None,
        }
    }

    /// Whether a slot has a node that a line's label, locality and blacklist let it use.
    pub(super) fn could_host(&self, line: u32, slot: u32) -> bool {
        self.nodes.layout.is_present(slot) && self.permits(line, slot, |row| row.get() > 0)
    }

    /// Whether a line's selector, locality and blacklist let it use a node. `counts` says whether a table's row
    /// still counts: just after a grant has drawn on it, it may not.
    pub(super) fn permits(&self, line: u32, slot: u32, counts: fn(&Countdown) -> bool) -> bool {
        let (kind, layout) = (&self.lines.table[line].kind, &self.nodes.layout);
        let (node, rack) = (layout.node(slot), layout.rack(slot));
        if !self.shapes.table[kind.shape].selector.accepts(self.nodes.room.traits(slot))
            || self.accounts.table[kind.app]
                .app
                .blacklist
                .as_ref()
                .is_some_and(|list| list.bars(node, rack))
        {
            return false;
        }
        let Reach::Near(near) = &kind.reach else { return true };
        let beside = |other| near.relax && layout.rack_of(other) == Some(rack);
        let (on_node, in_rack, barred) = match self.lines.locality(line) {
            Locality::Anywhere => (true, true, false),
            Locality::Node(other) => (*other == node, beside(*other), false),
            Locality::Rack(other) => (false, *other == rack, false),
            Locality::Table(table) => {
                let mut listed = table.nodes.iter().filter(|row| counts(&row.1)).map(|row| row.0);
                let on_node = listed.clone().any(|other| other == node);
                match table.rack_row(rack) {
                    Some(row) => {
                        (on_node && counts(&row.left), row.open && counts(&row.left), !row.open)
                    }
                    None => (on_node, listed.any(beside), false),
                }
            }
        };
        on_node || near.radius >= Radius::Rack && in_rack || near.radius == Radius::Any && !barred
    }
}
