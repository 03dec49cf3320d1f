//! The engine's rare changes: queues, applications and nodes.

use crate::ids::{NONE, bits, entry};
use crate::mail::{Batch, Change, Mail, Note, Post};
use crate::policy::Terms;
use crate::resources::Width;
use crate::shared::Allowance;
use crate::slab::Slab;
use crate::{AppId, Error, Level, MAX_SHARDS, NodeId, Policy, QueueId, QueueSpec, Quota, RackId};
use crate::{Resources, Shard, Totals, UserId};
use hashbrown::HashMap;
use std::sync::Arc;
use std::time::Duration;

/// How deep queues nest beneath the root.
pub const MAX_DEPTH: usize = 32;
/// Node and rack numbers are below this.
pub const MAX_PLACES: u32 = 1 << 24;
/// A rack is split once its shard has this many more nodes than the emptiest.
const MAX_LEAD_NODES: u32 = 64;

/// What is fixed for an engine's life.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// How many shards, up to [`MAX_SHARDS`].
    pub shards: usize,
    /// How many resources, memory and CPU included.
    pub resources: usize,
    /// How long a relaxed ask waits before each widening; see [`Locality`](crate::Locality).
    pub locality_delay: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Self { shards: 1, resources: 2, locality_delay: Duration::ZERO }
    }
}

/// A queue or a user in a queue.
#[derive(Debug)]
struct Group {
    depth: usize,
    holds: Option<Level>,
    user_maximum: Option<Quota>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    /// Kept when it leaves, so that an ask that waits for it stays in the right place.
    shard: Option<usize>,
    capacity: Option<Resources>,
}

/// The handle through which one thread changes what all shards share. Each shard applies a change
/// at its next step.
#[derive(Debug)]
pub struct Cluster {
    posts: Arc<[Post]>,
    width: Width,
    groups: Vec<Group>,
    users: HashMap<(QueueId, UserId), u32>,
    limits: Vec<(Quota, Arc<Allowance>)>,
    /// Each slot's generation, which is odd while it is in use.
    apps: Slab<u32>,
    sequence: u64,
    nodes: Vec<Node>,
    /// The shard that each rack's last node went to.
    racks: Vec<Option<usize>>,
    nodes_by_shard: Vec<u32>,
    capacity: Totals,
}

impl Cluster {
    /// An engine with no nodes and only the root queue.
    pub fn new<P: Policy>(config: Config, policy: P) -> Result<(Self, Vec<Shard<P>>), Error> {
        if !(1..=MAX_SHARDS).contains(&config.shards) {
            return Err(Error::ShardCount);
        }
        let mut cluster = Self {
            posts: (0..config.shards).map(|_| Post::default()).collect(),
            width: Width::new(config.resources)?,
            groups: Vec::new(),
            users: HashMap::new(),
            limits: Vec::new(),
            apps: Slab::default(),
            sequence: 0,
            nodes: Vec::new(),
            racks: Vec::new(),
            nodes_by_shard: vec![0; config.shards],
            capacity: Totals::default(),
        };
        cluster.add_group(NONE, Level::Queue, &QueueSpec::default());
        let Self { posts, width, .. } = &cluster;
        let shard =
            |id| Shard::new(id, posts.clone(), *width, config.locality_delay, policy.clone());
        let shards = (0..config.shards).map(shard).collect();
        Ok((cluster, shards))
    }

    /// The sum of all nodes.
    pub fn capacity(&self) -> &Totals {
        &self.capacity
    }

    /// Adds a queue beneath one that holds no applications.
    pub fn add_queue(&mut self, parent: QueueId, spec: QueueSpec) -> Result<QueueId, Error> {
        spec.check()?;
        if self.queue(parent)?.depth == MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        self.hold(parent, Level::Queue)?;
        Ok(QueueId(self.add_group(parent.0, Level::Queue, &spec)))
    }

    /// Adds an application to a queue that holds no queues.
    pub fn add_app(&mut self, queue: QueueId, user: UserId) -> Result<AppId, Error> {
        self.hold(queue, Level::User)?;
        let user = self.users.get(&(queue, user)).copied().unwrap_or_else(|| {
            let maximum = self.groups[queue.0 as usize].user_maximum;
            let group = self.add_group(
                queue.0,
                Level::User,
                &QueueSpec { maximum, ..QueueSpec::default() },
            );
            *self.users.entry((queue, user)).or_insert(group)
        });
        let index = self.apps.claim(|| 0);
        self.apps[index] = self.apps[index].wrapping_add(1);
        let id = AppId { index, generation: self.apps[index] };
        let terms = self.terms(Level::App, 1.0);
        self.announce(Change::App { id, user, terms, common: Arc::default() });
        Ok(id)
    }

    /// Removes an application and its asks. Containers that it has been told of stay booked until
    /// they are released, since their processes may still be running. So does a grant that was
    /// already on its way out.
    pub fn remove_app(&mut self, app: AppId) -> Result<(), Error> {
        if self.apps.get(app.index) != Some(&app.generation) || app.generation.is_multiple_of(2) {
            return Err(Error::UnknownApp);
        }
        self.apps[app.index] = app.generation.wrapping_add(1);
        self.apps.free(app.index);
        self.announce(Change::RemoveApp(app));
        Ok(())
    }

    /// Adds a node, or brings back one that left. Returns the shard that owns it.
    pub fn add_node(
        &mut self,
        node: NodeId,
        rack: RackId,
        capacity: Resources,
    ) -> Result<usize, Error> {
        self.width.check(&capacity)?;
        if node.0.max(rack.0) >= MAX_PLACES {
            return Err(Error::PlaceNumber);
        }
        let known = *entry(&mut self.nodes, node.0);
        if known.capacity.is_some() {
            return Err(Error::NodeJoined);
        }
        let shard = known.shard.unwrap_or_else(|| self.deal(rack));
        self.nodes[node.0 as usize] = Node { shard: Some(shard), capacity: Some(capacity) };
        self.nodes_by_shard[shard] += 1;
        self.grow(capacity.into());
        self.announce(Change::Join { node, rack, shard, capacity });
        Ok(shard)
    }

    /// Changes a node's capacity. One that shrinks below its load keeps its containers, and takes
    /// no more until it has room again.
    pub fn resize_node(&mut self, node: NodeId, capacity: Resources) -> Result<(), Error> {
        self.width.check(&capacity)?;
        let (_, old) = self.joined(node)?;
        self.nodes[node.0 as usize].capacity = Some(capacity);
        self.grow(Totals::from(capacity) - old.into());
        self.announce(Change::Resize { node, capacity });
        Ok(())
    }

    /// Removes a node. Its containers come out as [`Lost`](crate::Lost).
    pub fn remove_node(&mut self, node: NodeId) -> Result<(), Error> {
        let (shard, old) = self.joined(node)?;
        self.nodes[node.0 as usize].capacity = None;
        self.nodes_by_shard[shard] -= 1;
        self.grow(Totals::default() - old.into());
        self.announce(Change::Leave(node));
        Ok(())
    }

    fn joined(&self, node: NodeId) -> Result<(usize, Resources), Error> {
        let node = self.nodes.get(node.0 as usize);
        node.and_then(|node| node.shard.zip(node.capacity)).ok_or(Error::UnknownNode)
    }

    /// Keeps a rack on one shard, unless that would leave the shards unlike each other in size.
    fn deal(&mut self, rack: RackId) -> usize {
        let counts = &self.nodes_by_shard;
        let emptiest = (0..counts.len()).min_by_key(|&shard| counts[shard]).unwrap_or(0);
        let most = counts[emptiest] + counts[emptiest].min(MAX_LEAD_NODES);
        let last = entry(&mut self.racks, rack.0);
        *last.insert(last.filter(|&shard| counts[shard] < most).unwrap_or(emptiest))
    }

    fn grow(&mut self, change: Totals) {
        self.capacity = self.capacity + change;
        self.announce(Change::Capacity(change));
        for (limit, (quota, allowance)) in self.limits.iter().enumerate() {
            if matches!(quota, Quota::Fraction(_)) {
                for shard in bits(allowance.set_limit(&quota.ceiling(&self.capacity))) {
                    let notes = vec![Note::Headroom(limit as u32)];
                    self.posts[shard].inbox.send(Mail::Batch(Batch { notes, ..Batch::default() }));
                }
            }
        }
    }

    fn queue(&mut self, queue: QueueId) -> Result<&mut Group, Error> {
        self.groups.get_mut(queue.0 as usize).ok_or(Error::UnknownQueue)
    }

    fn hold(&mut self, queue: QueueId, level: Level) -> Result<(), Error> {
        let holds = *self.queue(queue)?.holds.get_or_insert(level);
        (holds == level).then_some(()).ok_or(Error::MixedQueue)
    }

    fn add_group(&mut self, parent: u32, level: Level, spec: &QueueSpec) -> u32 {
        let depth = self.groups.get(parent as usize).map_or(0, |parent| parent.depth + 1);
        self.groups.push(Group { depth, holds: None, user_maximum: spec.user_maximum });
        let limit = spec.maximum.map(|quota| {
            let allowance = Arc::new(Allowance::default());
            allowance.set_limit(&quota.ceiling(&self.capacity));
            self.limits.push((quota, allowance.clone()));
            allowance
        });
        let (terms, guarantee) = (self.terms(level, spec.weight), spec.guarantee.map(Box::new));
        self.announce(Change::Group { parent, terms, guarantee, limit, common: Arc::default() });
        self.groups.len() as u32 - 1
    }

    fn terms(&mut self, level: Level, weight: f64) -> Terms {
        self.sequence += 1;
        Terms::new(level, self.sequence, weight)
    }

    /// Every inbox has the change before its caller learns a new id, so no ask can outrun it.
    fn announce(&self, change: Change) {
        self.posts.iter().for_each(|post| post.inbox.send(Mail::Change(change.clone())));
    }
}
