//! Choosing a node for one ask: a preferred one, else one in a preferred rack, else the first with room.

use super::nodes::Layout;
use super::shapes::Shape;
use crate::ids::bits;
use crate::locality::{RackRow, Radius};
use crate::room::{FAN, Room};
use crate::shared::Countdown;
use crate::{Blacklist, Locality, RackId, Table};
use fearless_simd::Simd;

/// A rack of more blocks than this is searched through the room tree, which skips full ones.
const SMALL_RACK_BLOCKS: usize = 8;

/// A node for an ask, and the rows of its table that a grant there counts against.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spot<'a> {
    pub slot: u32,
    node_row: Option<&'a Countdown>,
    rack_row: Option<&'a Countdown>,
}

impl Spot<'_> {
    #[inline(always)]
    fn plain(slot: u32) -> Self {
        Self { slot, node_row: None, rack_row: None }
    }

    /// Counts a grant against the rows. It fails if another shard has just used up the rack's;
    /// no other shard has the node.
    #[inline(always)]
    pub fn claim(&self) -> bool {
        self.rack_row.is_none_or(|row| row.take().is_some())
            && self.node_row.is_none_or(|row| row.take().is_some())
    }
}

pub(super) struct Search<'a> {
    pub room: &'a mut Room,
    pub layout: &'a Layout,
    pub shape: &'a mut Shape,
    pub blacklist: Option<&'a Blacklist>,
}

#[inline(always)]
fn allows(blacklist: Option<&Blacklist>, layout: &Layout, slot: u32) -> bool {
    blacklist.is_none_or(|list| !list.bars(layout.node(slot), layout.rack(slot)))
}

impl Search<'_> {
    #[inline(always)]
    pub fn place<'t, S: Simd>(
        &mut self,
        simd: S,
        locality: &'t Locality,
        radius: Radius,
        relax: bool,
    ) -> Option<Spot<'t>> {
        if self.shape.fits_nowhere {
            return None;
        }
        let rack = match locality {
            Locality::Anywhere => None,
            Locality::Node(node) => match self.layout.slot(*node) {
                Some(slot) if self.serves(slot) => return Some(Spot::plain(slot)),
                _ => self.layout.rack_of(*node).filter(|_| radius > Radius::Node),
            },
            Locality::Rack(rack) => Some(*rack),
            Locality::Table(table) => return self.by_table(simd, table, radius, relax),
        };
        if let Some(rack) = rack
            && let Some(slot) = self.in_rack(simd, rack)
        {
            return Some(Spot::plain(slot));
        }
        if radius < Radius::Any {
            return None;
        }
        self.anywhere(simd, |_| true).map(Spot::plain)
    }

    #[inline(always)]
    fn serves(&self, slot: u32) -> bool {
        self.room.fits(slot, &self.shape.size) && allows(self.blacklist, self.layout, slot)
    }

    #[inline(always)]
    fn in_block<S: Simd>(&self, simd: S, block: u32) -> Option<u32> {
        let lanes = self.room.in_block(simd, block, &self.shape.size);
        let mut slots = bits(lanes.into()).map(|lane| block * FAN + lane as u32);
        slots.find(|&slot| allows(self.blacklist, self.layout, slot))
    }

    #[inline(always)]
    fn in_rack<S: Simd>(&mut self, simd: S, rack: RackId) -> Option<u32> {
        let blocks = self.layout.blocks(rack);
        if blocks.len() > SMALL_RACK_BLOCKS {
            return self.search_tree(|other| other == rack);
        }
        for &block in blocks {
            if let Some(slot) = self.in_block(simd, block) {
                return Some(slot);
            }
        }
        None
    }

    #[inline(always)]
    fn anywhere<S: Simd>(&mut self, simd: S, wants: impl Fn(RackId) -> bool) -> Option<u32> {
        if let Some(block) = self.shape.hint
            && let Some(slot) = self.in_block(simd, block)
            && wants(self.layout.rack(slot))
        {
            return Some(slot);
        }
        let slot = self.search_tree(wants);
        self.shape.hint = slot.map(|slot| slot / FAN);
        slot
    }

    #[inline(always)]
    fn search_tree(&mut self, wants: impl Fn(RackId) -> bool) -> Option<u32> {
        let (layout, blacklist) = (self.layout, self.blacklist);
        let accept = |slot| wants(layout.rack(slot)) && allows(blacklist, layout, slot);
        self.room.find(&self.shape.size, accept)
    }

    #[inline(never)]
    fn by_table<'t, S: Simd>(
        &mut self,
        simd: S,
        table: &'t Table,
        radius: Radius,
        relax: bool,
    ) -> Option<Spot<'t>> {
        let layout = self.layout;
        let wanted = table.nodes.iter().filter(|(_, left)| left.get() > 0);
        let here = wanted.clone().filter_map(|(node, left)| Some((layout.slot(*node)?, left)));
        for (slot, left) in here {
            if self.serves(slot) {
                let rack_row = table.rack_row(layout.rack(slot)).map(|row| &row.left);
                if rack_row.is_none_or(|left| left.get() > 0) {
                    return Some(Spot { slot, node_row: Some(left), rack_row });
                }
            }
        }
        if radius == Radius::Node {
            return None;
        }
        for RackRow { rack, left, .. } in table.racks.iter().filter(|row| row.open) {
            if left.get() > 0
                && let Some(slot) = self.in_rack(simd, *rack)
            {
                return Some(Spot { slot, node_row: None, rack_row: Some(left) });
            }
        }
        if !relax {
            return None;
        }
        let mut neighbours = wanted
            .filter_map(|(node, _)| layout.rack_of(*node))
            .filter(|&rack| table.rack_row(rack).is_none());
        let near = neighbours.find_map(|rack| self.in_rack(simd, rack));
        if near.is_some() || radius == Radius::Rack {
            return near.map(Spot::plain);
        }
        self.anywhere(simd, |rack| table.rack_row(rack).is_none_or(|row| row.open)).map(Spot::plain)
    }
}
