//! An engine whose shards one thread steps in turn, on a virtual clock.

use creel_engine::*;
use std::time::Duration;

pub const CORE: Resources = Resources::new(1024, 1000);

/// Runs a check on one shard and on four.
pub fn on_1_and_4(check: impl Fn(usize)) {
    for shards in [1, 4] {
        println!("{shards} shards");
        check(shards);
    }
}

pub fn guaranteed(fraction: f64) -> QueueSpec {
    QueueSpec { guarantee: Guarantee::Fixed(Quota::Fraction(fraction)), ..QueueSpec::default() }
}

pub struct World {
    pub cluster: Cluster,
    pub shards: Vec<Shard>,
    pub now: Duration,
    pub held: Vec<Grant>,
    pub lost: Vec<Lost>,
    pub evictions: Vec<Eviction>,
}

pub fn cores(count: u32) -> Resources {
    Resources::new(1024 * count, 1000 * count)
}

pub fn at_most(count: u64) -> Option<Quota> {
    Some(Quota::Amounts([None, Some(1000 * count), None, None, None, None, None, None]))
}

impl World {
    /// Nodes of this many cores, in racks of four.
    pub fn new(shards: usize, nodes: u32, node_cores: u32) -> Self {
        Self::with(Config { shards, ..Config::default() }, nodes, node_cores)
    }

    pub fn with(config: Config, nodes: u32, node_cores: u32) -> Self {
        let (mut cluster, shards) = Cluster::new(config, Standard).unwrap();
        for node in 0..nodes {
            cluster.add_node(NodeId(node), RackId(node / 4), cores(node_cores)).unwrap();
        }
        Self {
            cluster,
            shards,
            now: Duration::ZERO,
            held: Vec::new(),
            lost: Vec::new(),
            evictions: Vec::new(),
        }
    }

    /// An application in a queue of its own.
    pub fn app(&mut self, spec: QueueSpec) -> AppId {
        let queue = self.cluster.add_queue(QueueId::ROOT, spec).unwrap();
        self.cluster.add_app(queue, UserId(0)).unwrap()
    }

    pub fn home(&mut self, app: AppId) -> &mut Shard {
        let shards = self.shards.len();
        &mut self.shards[app.index() % shards]
    }

    pub fn ask(&mut self, app: AppId, ask: Ask) -> AskId {
        let now = self.now;
        self.home(app).ask(app, ask, now).unwrap()
    }

    /// Steps each shard once. Returns the new grants.
    pub fn step(&mut self) -> &[Grant] {
        let (mut output, before) = (Output::default(), self.held.len());
        for shard in &mut self.shards {
            shard.step(self.now, &mut output);
        }
        self.held.append(&mut output.grants);
        self.held.append(&mut output.adopted);
        self.lost.append(&mut output.lost);
        self.evictions.append(&mut output.evictions);
        &self.held[before..]
    }

    /// Steps until nothing is due for a while.
    pub fn run_until_quiet(&mut self) {
        while let Some(due) = self.shards.iter().filter_map(Shard::next_step).min()
            && due <= self.now + Duration::from_millis(10)
        {
            self.now = self.now.max(due);
            self.step();
        }
    }

    /// Runs until quiet, and audits. Returns the new grants' nodes, in order of number.
    pub fn settle(&mut self) -> Vec<u32> {
        let before = self.held.len();
        self.run_until_quiet();
        assert_eq!(audit(self.shards.iter().map(Shard::audit)), []);
        let mut nodes: Vec<_> = self.held[before..].iter().map(|grant| grant.node.0).collect();
        nodes.sort();
        nodes
    }

    pub fn release(&mut self, index: usize) {
        let grant = self.held.swap_remove(index);
        self.home(grant.app).release(grant.container);
    }

    /// The cores on the engine's books, which include grants and releases that are in the mail.
    pub fn booked(&self, app: AppId) -> f64 {
        self.shards.iter().map(|shard| shard.app_usage(app).unwrap().0[1] as f64 / 1000.0).sum()
    }

    pub fn why(&mut self, app: AppId) -> Option<Reason> {
        Some(Why::merge(self.shards.iter_mut().filter_map(|shard| shard.explain(app)))?.reason)
    }

    pub fn count(&self, app: AppId) -> usize {
        self.held.iter().filter(|grant| grant.app == app).count()
    }
}
