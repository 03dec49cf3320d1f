//! Where a shard's nodes are, and its directory of all others.
//!
//! A node has a *slot* in the room tree. Each block of sixteen slots holds nodes of one rack and one
//! pool, so trying a small rack is one vector compare.

use crate::ids::{NONE, entry};
use crate::locality::Place;
use crate::prefetch::prefetch_at;
use crate::room::{FAN, Room};
use crate::{NodeId, RackId};
use smallvec::SmallVec;
use std::hint::select_unpredictable;

#[derive(Clone, Copy, Debug)]
struct Address {
    /// `NONE` until it first joins.
    shard: u32,
    /// `NONE` unless it is here now.
    slot: u32,
    /// Where it last joined. It outlasts the node, whose neighbours are still the next best.
    rack: u32,
}

impl Default for Address {
    fn default() -> Self {
        Self { shard: NONE, slot: NONE, rack: NONE }
    }
}

#[derive(Debug, Default)]
struct Rack {
    blocks: SmallVec<[u32; 4]>,
    /// The shards that have had a node of it.
    shards: u64,
    vacant_slots: Vec<u32>,
}

/// Which node is where.
#[derive(Debug, Default)]
pub(super) struct Layout {
    directory: Vec<Address>,
    racks: Vec<Rack>,
    node_by_slot: Vec<NodeId>,
    rack_by_block: Vec<RackId>,
    /// By block, whether its rack has no other here.
    is_whole_rack: Vec<bool>,
}

impl Layout {
    #[inline(always)]
    pub fn slot(&self, node: NodeId) -> Option<u32> {
        self.directory.get(node.0 as usize).map(|address| address.slot).filter(|&slot| slot != NONE)
    }

    /// The node may be `NONE`, and no branch depends on that.
    #[inline(always)]
    fn field_or_none(&self, node: u32, field: fn(&Address) -> u32) -> u32 {
        let is_listed = (node as usize) < self.directory.len();
        let address = self.directory.get(select_unpredictable(is_listed, node as usize, 0));
        select_unpredictable(is_listed, address.map_or(NONE, field), NONE)
    }

    #[inline(always)]
    pub fn slot_or_none(&self, node: u32) -> u32 {
        self.field_or_none(node, |address| address.slot)
    }

    #[inline(always)]
    pub fn owner_or_none(&self, node: u32) -> u32 {
        self.field_or_none(node, |address| address.shard)
    }

    #[inline(always)]
    pub fn is_whole_rack(&self, block: u32) -> bool {
        self.is_whole_rack[block as usize]
    }

    #[inline(always)]
    pub fn node(&self, slot: u32) -> NodeId {
        self.node_by_slot[slot as usize]
    }

    #[inline(always)]
    pub fn rack(&self, slot: u32) -> RackId {
        self.rack_by_block[(slot / FAN) as usize]
    }

    /// The rack of a node of any shard.
    #[inline(always)]
    pub fn rack_of(&self, node: NodeId) -> Option<RackId> {
        let rack = self.directory.get(node.0 as usize)?.rack;
        (rack != NONE).then_some(RackId(rack))
    }

    #[inline(always)]
    pub fn blocks(&self, rack: RackId) -> &[u32] {
        self.racks.get(rack.0 as usize).map_or(&[], |rack| &rack.blocks)
    }

    /// A rack's slots here, empty or not.
    pub fn slots_of(&self, rack: RackId) -> impl Iterator<Item = u32> {
        self.blocks(rack).iter().flat_map(|block| block * FAN..(block + 1) * FAN)
    }

    /// The shards known to own a place.
    #[inline(always)]
    pub fn owners(&self, place: Place) -> u64 {
        match place {
            Place::Node(node) => {
                let shard = self.directory.get(node.0 as usize).map_or(NONE, |at| at.shard);
                1u64.checked_shl(shard).unwrap_or(0)
            }
            Place::Rack(rack) => self.racks.get(rack.0 as usize).map_or(0, |rack| rack.shards),
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, slot: u32) {
        prefetch_at(&self.node_by_slot, slot as usize);
    }

    #[inline(always)]
    pub fn prefetch_address(&self, node: u32) {
        prefetch_at(&self.directory, node as usize);
    }

    /// How many slots there are, empty or not.
    pub fn span(&self) -> u32 {
        self.node_by_slot.len() as u32
    }

    pub fn is_present(&self, slot: u32) -> bool {
        self.node(slot) != NodeId(NONE)
    }

    /// Notes who owns a node.
    pub fn record(&mut self, node: NodeId, rack: RackId, shard: usize) {
        *entry(&mut self.directory, node.0) =
            Address { shard: shard as u32, slot: NONE, rack: rack.0 };
        entry(&mut self.racks, rack.0).shards |= 1 << shard;
    }

    /// Gives a recorded node a slot here.
    pub fn join(&mut self, node: NodeId, rack_id: RackId, pool: u32, room: &mut Room) -> u32 {
        let rack = &mut self.racks[rack_id.0 as usize];
        let vacant = rack.vacant_slots.iter().rposition(|&slot| room.pool_of(slot) == pool);
        let slot = vacant.map(|index| rack.vacant_slots.remove(index)).unwrap_or_else(|| {
            let block = room.add_block(pool);
            rack.blocks.push(block);
            self.is_whole_rack.push(false);
            self.is_whole_rack[rack.blocks[0] as usize] = rack.blocks.len() == 1;
            rack.vacant_slots.extend((1..FAN).rev().map(|lane| block * FAN + lane));
            self.rack_by_block.push(rack_id);
            self.node_by_slot.resize(self.rack_by_block.len() * FAN as usize, NodeId(NONE));
            block * FAN
        });
        self.directory[node.0 as usize].slot = slot;
        self.node_by_slot[slot as usize] = node;
        slot
    }

    /// Empties a slot, which is not used again until `recycle`.
    pub fn leave(&mut self, slot: u32) {
        let node = std::mem::replace(&mut self.node_by_slot[slot as usize], NodeId(NONE));
        self.directory[node.0 as usize].slot = NONE;
    }

    pub fn recycle(&mut self, slot: u32) {
        let rack = self.rack(slot);
        self.racks[rack.0 as usize].vacant_slots.push(slot);
    }
}
