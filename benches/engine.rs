//! What single operations of the engine cost. `creel bench` measures whole workloads.
#![allow(missing_docs, reason = "criterion's macros make an undocumented function")]

use creel_engine::{AppId, Ask, Cluster, Config, Locality, NodeId, Output, QueueId, Standard};
use creel_engine::{RackId, Resources, Shard, UserId};
use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use std::time::Duration;

const NOW: Duration = Duration::ZERO;
const NODE: Resources = Resources::new(256 << 10, 64_000);
const TASK: Resources = Resources::new(4096, 1000);
const BATCH: usize = 1024;

struct World {
    shard: Shard,
    apps: Vec<AppId>,
    output: Output,
    rng: fastrand::Rng,
}

impl World {
    fn new(nodes: u32, apps: u32) -> Self {
        let (mut cluster, mut shards) = Cluster::new(Config::default(), Standard).unwrap();
        for node in 0..nodes {
            cluster.add_node(NodeId(node), RackId(node / 16), NODE).unwrap();
        }
        let add_app = |app| cluster.add_app(QueueId::ROOT, UserId(app / 16)).unwrap();
        let apps = (0..apps).map(add_app).collect();
        let rng = fastrand::Rng::with_seed(1);
        Self { shard: shards.remove(0), apps, output: Output::default(), rng }
    }

    fn ask(&mut self, ask: Ask) {
        self.shard.ask(self.apps[self.rng.usize(..self.apps.len())], ask, NOW).unwrap();
    }

    /// Asks for `count` containers, is granted them, and releases them.
    fn cycle(&mut self, count: usize, locality: impl Fn(&mut fastrand::Rng) -> Locality) {
        for _ in 0..count {
            let locality = locality(&mut self.rng);
            self.ask(Ask { locality, ..Ask::new(TASK, 1) });
        }
        self.shard.step(NOW, &mut self.output);
        assert_eq!(self.output.grants.len(), count);
        self.output.grants.drain(..).for_each(|grant| self.shard.release(grant.container));
    }
}

fn ranking(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("applications");
    group.throughput(Throughput::Elements(BATCH as u64));
    for apps in [1, 1000, 100_000] {
        let mut world = World::new(1000, apps);
        group.bench_function(BenchmarkId::from_parameter(apps), |bencher| {
            bencher.iter(|| world.cycle(BATCH, |_| Locality::Anywhere));
        });
    }
}

fn placement(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("preferred_nodes");
    group.throughput(Throughput::Elements(BATCH as u64));
    for nodes in [100, 10_000, 1_000_000] {
        let mut world = World::new(nodes, 16);
        group.bench_function(BenchmarkId::from_parameter(nodes), |bencher| {
            bencher.iter(|| world.cycle(BATCH, |rng| Locality::Node(NodeId(rng.u32(..nodes)))));
        });
    }
}

/// One ask at a time, which must cost the same however many others can never be placed.
fn blocked(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("blocked_asks");
    for waiting in [0, 1_000_000] {
        let mut world = World::new(1000, 16);
        for ask in 0..waiting {
            world.ask(Ask::new(Resources::new(NODE.0[0] + 1 + ask % 1000, 1000), 1));
        }
        while world.shard.step(NOW, &mut world.output) {}
        group.bench_function(BenchmarkId::from_parameter(waiting), |bencher| {
            bencher.iter(|| world.cycle(1, |_| Locality::Anywhere));
        });
    }
}

criterion_group!(benches, ranking, placement, blocked);
criterion_main!(benches);
