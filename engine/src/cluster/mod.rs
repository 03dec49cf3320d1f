//! The engine's rare changes: queues, applications and nodes.

mod apps;
mod nodes;
mod queues;
mod restart;

pub use nodes::MAX_PLACES;
pub use queues::MAX_DEPTH;
pub use restart::Running;

use crate::mail::{Change, Mail, Post};
use crate::resources::Width;
use crate::shared::Turns;
use crate::slab::Slab;
use crate::{Config, Error, Policy, QueueSpec, Shard, Totals};
use std::sync::Arc;

/// The handle through which one thread changes what all shards share. Each shard applies a change
/// at its next step.
#[derive(Debug)]
pub struct Cluster {
    posts: Arc<[Post]>,
    config: Config,
    width: Width,
    /// Queues, and users in queues. A [`QueueId`](crate::QueueId) is a place here.
    groups: Vec<queues::Group>,
    limits: Vec<queues::Limit>,
    apps: Slab<apps::App>,
    sequence: u64,
    nodes: nodes::Nodes,
    capacity: Totals,
    /// Changes that no shard has been sent yet.
    unsent: Vec<Change>,
    /// How many calls of `together` are under way.
    nesting: usize,
    /// Whether a queue's settings have changed, which may change the terms of all beneath it.
    respecified: bool,
    awaits_adoptions: bool,
}

impl Cluster {
    /// An engine with no nodes and only the root queue.
    pub fn new<P: Policy>(config: Config, policy: P) -> Result<(Self, Vec<Shard<P>>), Error> {
        let width = config.check()?;
        let mut cluster = Self {
            posts: (0..config.shards).map(|_| Post::default()).collect(),
            config,
            width,
            groups: Vec::new(),
            limits: Vec::new(),
            apps: Slab::default(),
            sequence: 0,
            nodes: nodes::Nodes::new(config.shards),
            capacity: Totals::default(),
            unsent: Vec::new(),
            nesting: 0,
            respecified: false,
            awaits_adoptions: false,
        };
        cluster.together(|cluster| cluster.add_group(None, None, QueueSpec::default()));
        let turns = Arc::new(Turns::default());
        let shard = |id| {
            Shard::new(id, cluster.posts.clone(), turns.clone(), config, width, policy.clone())
        };
        let shards = (0..config.shards).map(shard).collect();
        Ok((cluster, shards))
    }

    /// The sum of all nodes.
    pub fn capacity(&self) -> &Totals {
        &self.capacity
    }

    /// Makes changes that each shard applies in one step. A hard limit that already exists moves at
    /// once. No shard knows the ids that are made inside until this returns.
    pub fn together<T>(&mut self, change: impl FnOnce(&mut Self) -> T) -> T {
        self.nesting += 1;
        let result = change(self);
        self.nesting -= 1;
        if self.nesting == 0 {
            if std::mem::take(&mut self.respecified) {
                self.restate_groups();
                (0..self.apps.slots().len() as u32).for_each(|app| self.reseat(app));
            }
            // Every inbox has the changes before the caller learns a new id, so no ask can outrun them.
            let changes: Arc<[Change]> = self.unsent.drain(..).collect();
            self.posts.iter().for_each(|post| post.inbox.send(Mail::Changes(changes.clone())));
        }
        result
    }

    fn next_sequence(&mut self) -> u64 {
        self.sequence += 1;
        self.sequence
    }
}
