//! The record of nodes: who has joined, and what they can hold.

use super::names::Names;
use super::node_settings::NodeSettings;
use crate::bounds::{Bounds, Kind, Vocabulary};
use creel_engine::Traits;
use creel_wire::agent::Enforcement;
use creel_wire::client::{NodeContact, NodeState};
use creel_wire::{Code, Error, NodeId, RackId, Size};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

/// It is stored as it stands, but for what is skipped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Node {
    pub rack: RackId,
    pub address: SocketAddr,
    pub is_alias: bool,
    pub state: NodeState,
    pub incarnation: u32,
    /// As in its join.
    pub instance: u64,
    pub capacity: Size,
    #[serde(with = "StoredTraits")]
    pub traits: Traits,
    pub enforcement: Enforcement,
    pub problem: Option<String>,
    pub settings: NodeSettings,
    #[serde(skip)]
    pub heard: Duration,
    /// The capacity that the engine has for it.
    #[serde(skip)]
    pub in_engine: Size,
    /// When the timer for its drain's deadline is due.
    #[serde(skip)]
    pub review_at: Option<Duration>,
    /// Whether that deadline has passed.
    #[serde(skip)]
    pub is_overdue: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Traits")]
struct StoredTraits {
    label: u16,
    lent: bool,
    model: u8,
}

impl Node {
    /// Only what the store has of it.
    fn stored(&self) -> Self {
        let (heard, in_engine, review_at, is_overdue) = Default::default();
        Self { heard, in_engine, review_at, is_overdue, ..self.clone() }
    }

    /// The state that its health and settings give it while it is joined.
    pub fn proper_state(&self) -> NodeState {
        match (self.settings.drain_in_force(), &self.problem) {
            (Some(_), _) => NodeState::Draining,
            (None, Some(_)) => NodeState::Unhealthy,
            (None, None) => NodeState::Running,
        }
    }

    pub fn state_word(&self) -> String {
        format!("{:?}", self.state).to_lowercase()
    }

    /// Why it takes no new work, if it takes none.
    pub fn closure(&self) -> Option<&str> {
        self.settings.drain_in_force().map(|drain| &*drain.reason).or(self.problem.as_deref())
    }

    /// What it offers to new work.
    pub fn open_capacity(&self) -> Size {
        if self.closure().is_some() { Size::default() } else { self.capacity }
    }

    pub fn deadline_ms(&self) -> Option<u64> {
        self.settings.drain_in_force()?.deadline_ms
    }
}

/// How many nodes there are of each kind.
#[derive(Debug, Default)]
struct Kinds {
    counts: HashMap<(Size, Traits), u32>,
    /// Made when next needed, so that a crowd of joins costs one.
    bounds: OnceCell<Arc<Bounds>>,
}

impl Kinds {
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
    /// The joined nodes that take no new work.
    pub closed: BTreeSet<NodeId>,
    /// Those whose records the store has yet to be given.
    pub changed: BTreeSet<NodeId>,
    running: Kinds,
    joined: Kinds,
    known: Kinds,
    words: Arc<Vocabulary>,
    /// Whether the desks have yet to hear of a change to the known kinds.
    pub resized: bool,
    /// The changes to nodes that masters have yet to hear of.
    pub news: Vec<NodeContact>,
    /// The nodes whose drain's deadline the desks have yet to hear of.
    pub overdue: BTreeSet<NodeId>,
    /// Whether a timer is set to look for silent nodes.
    pub watched: bool,
}

impl Nodes {
    pub fn new(resources: Vec<String>) -> Self {
        let (names, rack_names, table, running, known, news) = Default::default();
        let (closed, joined, overdue) = Default::default();
        Self {
            changed: BTreeSet::new(),
            closed,
            joined,
            overdue,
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
        if old.as_ref().is_none_or(|old| old.stored() != node.stored()) {
            self.changed.insert(id);
        }
        let kind = |node: &Node| (node.capacity, node.traits);
        self.resized |= old.as_ref().is_none_or(|old| kind(old) != kind(&node));
        let standing = |node: &Node| (node.state, node.deadline_ms());
        if old.as_ref().is_some_and(|old| standing(old) != standing(&node)) {
            self.news.push(self.contact(id));
        }
        match node.state {
            NodeState::Unhealthy | NodeState::Draining => self.closed.insert(id),
            _ => self.closed.remove(&id),
        };
        for (node, by) in [(node, 1)].into_iter().chain(old.map(|old| (old, -1))) {
            self.known.count(&node, by);
            if node.state.is_joined() {
                self.joined.count(&node, by);
            }
            if node.state == NodeState::Running {
                self.running.count(&node, by);
            }
        }
    }

    pub fn joined(&self, id: NodeId) -> Option<&Node> {
        self.table.get(&id).filter(|node| node.state.is_joined())
    }

    pub fn joined_by_name(&self, name: &str) -> Result<(NodeId, &Node), Error> {
        let found =
            self.names.find(name).and_then(|id| Some((NodeId(id), self.joined(NodeId(id))?)));
        found.ok_or_else(|| {
            Error::new(Code::NotFound, format!("no running node is called {name:?}"))
        })
    }

    /// The nodes with these names, which have all joined at some time.
    pub fn find_all(&self, names: &[String]) -> Result<Vec<NodeId>, Error> {
        let find = |name: &String| {
            let id = self.names.find(name).map(NodeId).filter(|id| self.table.contains_key(id));
            let unknown = || format!("no node is called {name:?}; `creel nodes` lists them");
            id.ok_or_else(|| Error::new(Code::NotFound, unknown()))
        };
        names.iter().map(find).collect()
    }

    /// The names of nodes, racks, labels and GPU models, whose numbers masters hold. None is ever removed.
    pub fn name_lists(&self) -> [&[Arc<str>]; 4] {
        [self.names.all(), self.rack_names.all(), &self.words.labels, &self.words.models]
    }

    pub fn restore_names(
        &mut self,
        [nodes, racks, labels, models]: [Vec<String>; 4],
    ) -> Result<(), Error> {
        for (names, stored) in [(&mut self.names, nodes), (&mut self.rack_names, racks)] {
            stored.iter().try_for_each(|name| names.intern(name, usize::MAX).map(drop))?;
        }
        let words = self.words_mut();
        [words.labels, words.models] =
            [labels, models].map(|names| names.into_iter().map(Arc::from).collect());
        Ok(())
    }

    pub fn words(&self) -> &Vocabulary {
        &self.words
    }

    pub fn words_mut(&mut self) -> &mut Vocabulary {
        self.running.bounds.take();
        self.joined.bounds.take();
        self.known.bounds.take();
        Arc::make_mut(&mut self.words)
    }

    /// What a new application must fit. Closed nodes count, so that it waits for them to open.
    pub fn joined_bounds(&self) -> &Arc<Bounds> {
        self.joined.bounds(&self.words)
    }

    /// What takes work now.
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
        let Node { rack, address, is_alias, state, incarnation, .. } = self.table[&id];
        let deadline_ms = self.table[&id].deadline_ms();
        let (name, rack) = (self.names.name(id.0).into(), self.rack_names.name(rack.0).into());
        NodeContact { id, name, is_alias, rack, address, state, incarnation, deadline_ms }
    }
}
