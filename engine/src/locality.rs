//! Where an ask's containers should go, and where an application's may not.

use crate::ids::NONE;
use crate::shared::Countdown;
use crate::{NodeId, RackId};
use hashbrown::{HashMap, HashSet};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// An ask's preferred places.
///
/// A relaxed ask takes a preferred node; after the locality delay, a preferred rack or the rack of
/// a preferred node; and after the delay again, any node. A strict one takes only what it lists.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Locality {
    /// No preference.
    #[default]
    Anywhere,
    /// One node.
    Node(NodeId),
    /// One rack.
    Rack(RackId),
    /// Several places.
    Table(Arc<Table>),
}

/// Preferred nodes and racks, each with the most containers that it should supply.
///
/// This is YARN's table of resource requests. The `*` row's count and `relaxLocality` are the
/// ask's own, and each host and rack row is a row here. A grant on a listed node counts against
/// that node and its rack, and one elsewhere in a listed rack against the rack.
#[derive(Debug, Default)]
pub struct Table {
    pub(crate) nodes: Vec<(NodeId, Countdown)>,
    pub(crate) racks: Vec<RackRow>,
    rack_rows: HashMap<RackId, usize>,
    pub(crate) closes_racks: bool,
}

#[derive(Debug)]
pub(crate) struct RackRow {
    pub rack: RackId,
    pub left: Countdown,
    pub open: bool,
}

impl Table {
    /// A count that never runs out before the ask's own.
    pub const ANY_NUMBER: u32 = u32::MAX;

    /// Adds a node.
    pub fn node(mut self, node: NodeId, count: u32) -> Self {
        self.nodes.push((node, Countdown::new(count)));
        self
    }

    /// Adds a rack.
    pub fn rack(self, rack: RackId, count: u32) -> Self {
        self.row(RackRow { rack, left: Countdown::new(count), open: true })
    }

    /// Adds a rack whose row has `relaxLocality = false`: only its listed nodes will ever do.
    pub fn closed_rack(mut self, rack: RackId, count: u32) -> Self {
        self.closes_racks = true;
        self.row(RackRow { rack, left: Countdown::new(count), open: false })
    }

    /// As in YARN, a second row for a rack replaces the first.
    fn row(mut self, row: RackRow) -> Self {
        let index = *self.rack_rows.entry(row.rack).or_insert(self.racks.len());
        match self.racks.get_mut(index) {
            Some(first) => *first = row,
            None => self.racks.push(row),
        }
        self
    }

    pub(crate) fn rack_row(&self, rack: RackId) -> Option<&RackRow> {
        self.rack_rows.get(&rack).map(|&index| &self.racks[index])
    }
}

impl From<Table> for Locality {
    fn from(table: Table) -> Self {
        Self::Table(Arc::new(table))
    }
}

/// A table is used up as it is served, so it equals only itself.
impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Table {}

impl Hash for Table {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

/// How far from its preferred places an ask may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Radius {
    Node,
    Rack,
    Any,
}

/// A node or a rack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Node(NodeId),
    Rack(RackId),
}

impl Locality {
    /// The number of its node if it is one node, and otherwise `NONE`.
    #[inline(always)]
    pub(crate) fn node_or_none(&self) -> u32 {
        let node = if let Self::Node(node) = self { Some(&node.0) } else { None };
        *node.unwrap_or(&NONE)
    }

    /// A number that no unequal locality has while this one exists.
    #[inline(always)]
    pub(crate) fn identity(&self) -> u64 {
        match self {
            Self::Anywhere => 0,
            Self::Node(node) => u64::from(node.0) << 2 | 1,
            Self::Rack(rack) => u64::from(rack.0) << 2 | 2,
            Self::Table(table) => Arc::as_ptr(table).addr() as u64,
        }
    }

    /// Whether it is one node, or nothing.
    #[inline(always)]
    pub(crate) fn is_simple(&self) -> bool {
        matches!(self, Self::Anywhere | Self::Node(_))
    }

    /// Calls `visit` with each listed place.
    #[inline(always)]
    pub(crate) fn each_place(&self, mut visit: impl FnMut(Place)) {
        match self {
            Self::Anywhere => {}
            Self::Node(node) => visit(Place::Node(*node)),
            Self::Rack(rack) => visit(Place::Rack(*rack)),
            Self::Table(table) => {
                table.nodes.iter().for_each(|(node, _)| visit(Place::Node(*node)));
                table.racks.iter().for_each(|row| visit(Place::Rack(row.rack)));
            }
        }
    }

    /// The radius that an ask starts with, and the widest that it reaches.
    #[inline]
    pub(crate) fn radii(&self, relax: bool) -> (Radius, Radius) {
        let (nodes, racks) = match self {
            Self::Anywhere => (false, false),
            Self::Node(_) => (true, false),
            Self::Rack(_) => (false, true),
            Self::Table(table) => (!table.nodes.is_empty(), !table.racks.is_empty()),
        };
        let (first, last) = match (nodes, racks) {
            (true, true) => (Radius::Node, Radius::Rack),
            (true, false) => (Radius::Node, Radius::Node),
            (false, true) => (Radius::Rack, Radius::Rack),
            (false, false) => (Radius::Any, Radius::Any),
        };
        (first, if relax { Radius::Any } else { last })
    }
}

/// Where an application takes no new container, whatever its asks prefer.
#[derive(Clone, Debug, Default)]
pub struct Blacklist {
    nodes: HashSet<NodeId>,
    racks: HashSet<RackId>,
}

impl Blacklist {
    /// A list of these nodes and racks.
    pub fn new(
        nodes: impl IntoIterator<Item = NodeId>,
        racks: impl IntoIterator<Item = RackId>,
    ) -> Self {
        Self { nodes: nodes.into_iter().collect(), racks: racks.into_iter().collect() }
    }

    /// Whether it bars a node.
    pub fn bars(&self, node: NodeId, rack: RackId) -> bool {
        self.nodes.contains(&node) || self.racks.contains(&rack)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.racks.is_empty()
    }
}
