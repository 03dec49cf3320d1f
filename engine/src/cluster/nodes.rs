//! Nodes join, change size and leave, and each is dealt to a shard.

use super::Cluster;
use crate::ids::entry;
use crate::mail::Change;
use crate::{DEVICE, Error, MAX_DEVICES, MAX_MODELS, NodeId, RackId, Resources, Selector};
use crate::{Totals, Traits};

/// Node and rack numbers are below this.
pub const MAX_PLACES: u32 = 1 << 24;
/// A rack is split once its shard has this many more nodes than the emptiest.
const MAX_LEAD_NODES: u32 = 64;

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    /// Kept when it leaves, so that an ask that waits for it stays in the right place.
    shard: Option<usize>,
    capacity: Option<Resources>,
    /// While its capacity is nothing, what that was before.
    withheld: Resources,
}

#[derive(Debug)]
pub(super) struct Nodes {
    table: Vec<Node>,
    /// The shard that each rack's last node went to.
    racks: Vec<Option<usize>>,
    by_shard: Vec<u32>,
}

impl Nodes {
    pub fn new(shards: usize) -> Self {
        Self { table: Vec::new(), racks: Vec::new(), by_shard: vec![0; shards] }
    }

    pub fn joined(&self, node: NodeId) -> Result<(usize, Resources), Error> {
        let node = self.table.get(node.0 as usize);
        node.and_then(|node| node.shard.zip(node.capacity)).ok_or(Error::UnknownNode)
    }

    /// Keeps a rack on one shard, unless that would leave the shards unlike each other in size.
    fn deal(&mut self, rack: RackId) -> usize {
        let counts = &self.by_shard;
        let emptiest = (0..counts.len()).min_by_key(|&shard| counts[shard]).unwrap_or(0);
        let most = counts[emptiest] + counts[emptiest].min(MAX_LEAD_NODES);
        let last = entry(&mut self.racks, rack.0);
        *last.insert(last.filter(|&shard| counts[shard] < most).unwrap_or(emptiest))
    }
}

fn check_place(node: NodeId, rack: RackId, traits: Traits) -> Result<(), Error> {
    if node.0.max(rack.0) >= MAX_PLACES {
        return Err(Error::PlaceNumber);
    }
    if traits.label == Selector::ANY.label || traits.model >= MAX_MODELS {
        return Err(Error::Traits);
    }
    Ok(())
}

impl Cluster {
    /// Adds a node with no label, or brings back one that left. Returns the shard that owns it.
    pub fn add_node(
        &mut self,
        node: NodeId,
        rack: RackId,
        capacity: Resources,
    ) -> Result<usize, Error> {
        self.add_node_with(node, rack, capacity, Traits::default())
    }

    /// As [`Cluster::add_node`], for a node with a label or a GPU model.
    pub fn add_node_with(
        &mut self,
        node: NodeId,
        rack: RackId,
        capacity: Resources,
        traits: Traits,
    ) -> Result<usize, Error> {
        self.check_capacity(&capacity)?;
        check_place(node, rack, traits)?;
        let known = *entry(&mut self.nodes.table, node.0);
        if known.capacity.is_some() {
            return Err(Error::NodeJoined);
        }
        let shard = known.shard.unwrap_or_else(|| self.nodes.deal(rack));
        self.nodes.table[node.0 as usize] =
            Node { shard: Some(shard), capacity: Some(capacity), ..known };
        self.nodes.by_shard[shard] += 1;
        self.grow(capacity.into(), Change::Join { node, rack, shard, capacity, traits });
        Ok(shard)
    }

    /// Changes a node's capacity. One that shrinks below its load keeps its containers, and gives
    /// no more of what it lacks. So a capacity of nothing *closes* a node.
    pub fn resize_node(&mut self, node: NodeId, capacity: Resources) -> Result<(), Error> {
        self.check_capacity(&capacity)?;
        let (_, old) = self.nodes.joined(node)?;
        self.nodes.table[node.0 as usize].capacity = Some(capacity);
        if capacity != old {
            self.withhold(
                node,
                if capacity == Resources::default() { old } else { Resources::default() },
            );
        }
        self.grow(Totals::from(capacity) - old.into(), Change::Resize { node, capacity });
        Ok(())
    }

    /// Gives a node another rack, label or GPU model. Its containers stay.
    pub fn relocate_node(
        &mut self,
        node: NodeId,
        rack: RackId,
        traits: Traits,
    ) -> Result<(), Error> {
        check_place(node, rack, traits)?;
        let (shard, _) = self.nodes.joined(node)?;
        self.together(|cluster| {
            cluster.unsent.push(Change::Relocate { node, rack, shard, traits })
        });
        Ok(())
    }

    /// Removes a node. Its containers come out as [`Lost`](crate::Lost).
    pub fn remove_node(&mut self, node: NodeId) -> Result<(), Error> {
        let (shard, old) = self.nodes.joined(node)?;
        self.nodes.table[node.0 as usize].capacity = None;
        self.nodes.by_shard[shard] -= 1;
        self.withhold(node, Resources::default());
        self.grow(-Totals::from(old), Change::Leave(node));
        Ok(())
    }

    /// Checks that a node could have this capacity.
    pub fn check_capacity(&self, capacity: &Resources) -> Result<(), Error> {
        self.width.check(capacity)?;
        let gpus = self.config.gpu.map_or(0, |gpu| capacity.0[gpu]);
        let countable = gpus.is_multiple_of(DEVICE) && gpus / DEVICE <= MAX_DEVICES;
        countable.then_some(()).ok_or(Error::GpuCount)
    }

    /// The shards hear of it with the change of capacity that follows.
    fn withhold(&mut self, node: NodeId, amount: Resources) {
        let old = std::mem::replace(&mut self.nodes.table[node.0 as usize].withheld, amount);
        self.unsent
            .extend((old != amount).then(|| Change::Withheld(Totals::from(amount) - old.into())));
    }

    fn grow(&mut self, by: Totals, change: Change) {
        self.capacity = self.capacity + by;
        self.together(|cluster| cluster.unsent.extend([Change::Capacity(by), change]));
        self.rescale_limits();
    }
}
