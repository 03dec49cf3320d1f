//! Choosing a node for one ask: a preferred one, else one in a preferred rack, else as the strategy says.

use super::layout::Layout;
use super::nodes::{LargeRack, Nodes, Strategy};
use super::shapes::Shape;
use crate::ids::{NONE, bits};
use crate::locality::{RackRow, Radius};
use crate::room::FAN;
use crate::shared::Countdown;
use crate::{Blacklist, Locality, RackId, Table};
use fearless_simd::Simd;
use std::hint::select_unpredictable;

/// A rack of up to this many blocks is looked through for every ask.
const SMALL_RACK_BLOCKS: usize = 8;

/// A node for an ask, and the rows of its table that a grant there counts against.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spot<'a> {
    pub slot: u32,
    /// The GPUs to take, or 0 if any will do.
    pub devices: u32,
    node_row: Option<&'a Countdown>,
    rack_row: Option<&'a Countdown>,
}

impl Spot<'_> {
    #[inline(always)]
    fn plain(slot: u32) -> Self {
        Self { slot, devices: 0, node_row: None, rack_row: None }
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
    pub nodes: &'a mut Nodes,
    pub shape: &'a mut Shape,
    pub blacklist: Option<&'a Blacklist>,
}

#[inline(always)]
fn allows(blacklist: Option<&Blacklist>, layout: &Layout, slot: u32) -> bool {
    blacklist.is_none_or(|list| !list.bars(layout.node(slot), layout.rack(slot)))
}

#[inline(always)]
fn is_open(table: Option<&Table>, rack: RackId) -> bool {
    table.and_then(|table| table.rack_row(rack)).is_none_or(|row| row.open)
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
        if radius == Radius::Any
            && self.blacklist.is_none()
            && locality.is_simple()
            && let Some(hint) = self.shape.hint
        {
            let node = locality.node_or_none();
            let preferred = self.nodes.layout.slot_or_none(node);
            let block = select_unpredictable(preferred == NONE, hint, preferred / FAN);
            if (node == NONE) == (preferred == NONE)
                && self.shape.selector.accepts(self.nodes.room.traits(block * FAN))
            {
                // Which of the three serves an ask is a toss of a coin, so no branch depends on it.
                let [near, far] = [block, hint];
                let near = self.nodes.room.in_block(simd, near, &self.shape.size);
                let far = self.nodes.room.in_block(simd, far, &self.shape.size);
                let own = near & u32::from(preferred != NONE) << (preferred % FAN);
                let lanes = select_unpredictable(own == 0, near, own);
                let is_settled = (preferred == NONE) | self.nodes.layout.is_whole_rack(block);
                let (block, lanes) =
                    select_unpredictable((lanes == 0) & is_settled, (hint, far), (block, lanes));
                if lanes != 0 {
                    return Some(Spot::plain(block * FAN + lanes.trailing_zeros()));
                }
                if is_settled {
                    return self.past_hint(simd, None).map(Spot::plain);
                }
            }
        }
        simd.vectorize(
            #[inline(always)]
            || self.step_by_step(simd, locality, radius, relax),
        )
    }

    #[inline(always)]
    fn step_by_step<'t, S: Simd>(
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
            Locality::Node(node) => match self.nodes.layout.slot(*node) {
                Some(slot) if self.serves(slot) => return Some(Spot::plain(slot)),
                _ => self.nodes.layout.rack_of(*node).filter(|_| radius > Radius::Node),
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
        self.anywhere(simd, None)
    }

    #[inline(always)]
    fn serves(&self, slot: u32) -> bool {
        self.nodes.room.fits(slot, &self.shape.size)
            && self.shape.selector.accepts(self.nodes.room.traits(slot))
            && allows(self.blacklist, &self.nodes.layout, slot)
    }

    #[inline(always)]
    fn in_block<S: Simd>(&self, simd: S, block: u32) -> Option<u32> {
        if !self.shape.selector.accepts(self.nodes.room.traits(block * FAN)) {
            return None;
        }
        let lanes = self.nodes.room.in_block(simd, block, &self.shape.size);
        let mut slots = bits(lanes.into()).map(|lane| block * FAN + lane as u32);
        slots.find(|&slot| allows(self.blacklist, &self.nodes.layout, slot))
    }

    #[inline(always)]
    fn in_rack<S: Simd>(&mut self, simd: S, rack: RackId) -> Option<u32> {
        let blocks = self.nodes.layout.blocks(rack);
        if blocks.len() > SMALL_RACK_BLOCKS {
            return simd.vectorize(
                #[inline(always)]
                || self.in_large_rack(simd, rack),
            );
        }
        for &block in blocks {
            if let Some(slot) = self.in_block(simd, block) {
                return Some(slot);
            }
        }
        None
    }

    #[inline(always)]
    fn in_large_rack<S: Simd>(&mut self, simd: S, rack: RackId) -> Option<u32> {
        let (size, selector, gains) =
            (self.shape.size, self.shape.selector, self.nodes.room.gains());
        let (layout, blacklist) = (&self.nodes.layout, self.blacklist);
        let blocks = layout.blocks(rack);
        // The tree skips full blocks, but not those of other racks.
        if 2 * blocks.len() > self.nodes.room.block_count() {
            let accept = |slot| layout.rack(slot) == rack && allows(blacklist, layout, slot);
            return self.nodes.room.find(&size, selector, accept);
        }
        let LargeRack { mut hint, mut misfit } = *self.nodes.large_racks.entry(rack).or_default();
        if misfit.is_some_and(|it| (it.0, it.1) == (gains, selector) && it.2.fits(&size)) {
            return None;
        }
        let mut slot = None;
        for position in (hint..blocks.len()).chain(0..hint) {
            (slot, hint) = (self.in_block(simd, blocks[position]), position);
            if slot.is_some() {
                break;
            }
        }
        if slot.is_none() && blacklist.is_none() {
            misfit = Some((gains, selector, size));
        }
        self.nodes.large_racks.insert(rack, LargeRack { hint, misfit });
        slot
    }

    /// Any node but those of the racks that a table closes.
    #[inline(always)]
    fn anywhere<S: Simd>(&mut self, simd: S, table: Option<&Table>) -> Option<Spot<'static>> {
        let table = table.filter(|table| table.closes_racks);
        if !matches!(self.nodes.strategy, Strategy::First) {
            return self.by_strategy(&|rack| is_open(table, rack));
        }
        if let Some(block) = self.shape.hint
            && let Some(slot) = self.in_block(simd, block)
            && is_open(table, self.nodes.layout.rack(slot))
        {
            return Some(Spot::plain(slot));
        }
        self.past_hint(simd, table).map(Spot::plain)
    }

    /// The first node with room, when the shape's hint has none.
    #[inline(always)]
    fn past_hint<S: Simd>(&mut self, simd: S, table: Option<&Table>) -> Option<u32> {
        let (Nodes { room, layout, .. }, shape) = (&mut *self.nodes, &mut *self.shape);
        let (blacklist, gains) = (self.blacklist, Some(room.gains()));
        let gains = gains.filter(|_| blacklist.is_none() && table.is_none());
        let after = shape.hint.filter(|_| gains.is_some() && shape.first_as_of == gains);
        let slot = simd.vectorize(
            #[inline(always)]
            || match gains {
                Some(_) => room.find_after(simd, after, &shape.size, shape.selector, |_| true),
                None => room.find(&shape.size, shape.selector, |slot| {
                    is_open(table, layout.rack(slot)) && allows(blacklist, layout, slot)
                }),
            },
        );
        // A node that is only lent must not stay the first choice.
        let own = slot.filter(|&slot| room.traits(slot).label == shape.selector.label);
        (shape.hint, shape.first_as_of) = (own.map(|slot| slot / FAN), gains);
        slot
    }

    #[inline(never)]
    fn by_strategy(&mut self, wants: &dyn Fn(RackId) -> bool) -> Option<Spot<'static>> {
        let (Nodes { room, layout, strategy, gpu, .. }, Shape { size, selector, .. }) =
            (&mut *self.nodes, &*self.shape);
        let accept = |slot| wants(layout.rack(slot)) && allows(self.blacklist, layout, slot);
        if let Strategy::Pack(packer) = strategy {
            // The tree says far sooner than the packer that nothing fits, or only a node that is lent.
            let first = room.find(size, *selector, accept)?;
            let is_own = |slot| room.traits(slot).label == selector.label;
            let accept = |slot| accept(slot) && (is_own(slot) || !is_own(first));
            let (slot, devices) = packer.choose(size, *selector, accept)?;
            return Some(Spot { devices, ..Spot::plain(slot) });
        }
        let scarcest = gpu.iter().copied().chain([1]).find(|&r| size.0[r] > 0).unwrap_or(0);
        room.find_roomiest(size, *selector, scarcest, accept).map(Spot::plain)
    }

    #[inline(never)]
    fn by_table<'t, S: Simd>(
        &mut self,
        simd: S,
        table: &'t Table,
        radius: Radius,
        relax: bool,
    ) -> Option<Spot<'t>> {
        let wanted = table.nodes.iter().filter(|(_, left)| left.get() > 0);
        let here =
            wanted.clone().filter_map(|(node, left)| Some((self.nodes.layout.slot(*node)?, left)));
        for (slot, left) in here {
            if self.serves(slot) {
                let rack_row = table.rack_row(self.nodes.layout.rack(slot)).map(|row| &row.left);
                if rack_row.is_none_or(|left| left.get() > 0) {
                    return Some(Spot { node_row: Some(left), rack_row, ..Spot::plain(slot) });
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
                return Some(Spot { rack_row: Some(left), ..Spot::plain(slot) });
            }
        }
        if !relax {
            return None;
        }
        let near = wanted.clone().find_map(|(node, _)| {
            let rack =
                self.nodes.layout.rack_of(*node).filter(|&rack| table.rack_row(rack).is_none())?;
            self.in_rack(simd, rack)
        });
        if near.is_some() || radius == Radius::Rack {
            return near.map(Spot::plain);
        }
        self.anywhere(simd, Some(table))
    }
}
