//! The record of nodes: who has joined, and what they can hold.

use super::names::Names;
use crate::bounds::{Bounds, Kind, Vocabulary};
use creel_engine::Traits;
use creel_wire::client::{NodeContact, NodeState};
use creel_wire::{Code, Error, NodeId, RackId, Size};
use hashbrown::HashMap;
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub rack: RackId,
    pub address: SocketAddr,
    pub state: NodeState,
    pub incarnation: u32,
    /// Which run of its agent joined.
    pub instance: u64,
    pub capacity: Size,
    pub traits: Traits,
    pub heard: Duration,
}

/// How many nodes there are of each kind.
#[derive(Debug, Default)]
pub(super) struct Census {
    counts: HashMap<(Size, Traits), u32>,
    /// Made when next needed, so that a crowd of joins costs one.
    bounds: OnceCell<Arc<Bounds>>,
}

impl Census {
    fn count(&mut self, node: &Node, by: i32) {
        super::count(&mut self.counts, (node.capacity, node.traits), by);
        self.bounds.take();
    }

    fn bounds(&self, words: &Arc<Vocabulary>) -> &Arc<Bounds> {
        let kinds =
            self.counts.iter().map(|(&(size, traits), &count)| Kind { size, traits, count });
        self.bounds.get_or_init(|| Arc::new(Bounds::new(kinds.collect(), words.clone())))
    }
}

#[derive(Debug)]
pub(super) struct Nodes {
    pub names: Names,
    pub rack_names: Names,
    /// Every node that has ever joined.
    pub table: BTreeMap<NodeId, Node>,
    running: Census,
    known: Census,
    words: Arc<Vocabulary>,
    /// Whether the desks have yet to hear of a change to the known kinds.
    pub resized: bool,
    /// The nodes whose leaving or return masters have yet to hear of.
    pub news: Vec<NodeContact>,
    /// Whether a timer is set to look for silent nodes.
    pub watched: bool,
}

impl Nodes {
    pub fn new(resources: Vec<String>) -> Self {
        let (names, rack_names, table, running, known, news) = Default::default();
        Self {
            names,
            rack_names,
            table,
            running,
            known,
            words: Arc::new(Vocabulary { resources, ..Vocabulary::default() }),
            resized: true,
            news,
            watched: false,
        }
    }

    /// Records a node, in place of what was known of it.
    pub fn put(&mut self, id: NodeId, node: Node) {
        let old = self.table.insert(id, node.clone());
        let kind = |node: &Node| (node.capacity, node.traits);
        self.resized |= old.as_ref().is_none_or(|old| kind(old) != kind(&node));
        if old.as_ref().is_some_and(|old| old.state != node.state) {
            self.news.push(self.contact(id));
        }
        for (node, by) in [(node, 1)].into_iter().chain(old.map(|old| (old, -1))) {
            self.known.count(&node, by);
            if node.state == NodeState::Running {
                self.running.count(&node, by);
            }
        }
    }

    pub fn running(&self, id: NodeId) -> Option<&Node> {
        self.table.get(&id).filter(|node| node.state == NodeState::Running)
    }

    pub fn running_by_name(&self, name: &str) -> Result<(NodeId, &Node), Error> {
        let found =
            self.names.find(name).and_then(|id| Some((NodeId(id), self.running(NodeId(id))?)));
        found.ok_or_else(|| {
            Error::new(Code::NotFound, format!("no running node is called {name:?}"))
        })
    }

    pub fn words(&self) -> &Vocabulary {
        &self.words
    }

    pub fn words_mut(&mut self) -> &mut Vocabulary {
        self.running.bounds.take();
        self.known.bounds.take();
        Arc::make_mut(&mut self.words)
    }

    /// What a new application must fit.
    pub fn running_bounds(&self) -> &Arc<Bounds> {
        self.running.bounds(&self.words)
    }

    /// What an admitted application's asks must fit. Nodes that have left count, so that restarting
    /// the one large node does not fail the jobs that need it.
    pub fn known_bounds(&self) -> &Arc<Bounds> {
        self.known.bounds(&self.words)
    }

    /// How to reach a node that has joined.
    pub fn contact(&self, id: NodeId) -> NodeContact {
        let Node { rack, address, state, incarnation, .. } = self.table[&id];
        let (name, rack) = (self.names.name(id.0).into(), self.rack_names.name(rack.0).into());
        NodeContact { id, name, rack, address, state, incarnation }
    }
}
