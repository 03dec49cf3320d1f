//! Queues below their guarantee, on a cluster whose containers never end by themselves.

use crate::timeline::{FOR_EVER, Timeline};
use crate::world::*;
use creel_engine::*;

/// Eight nodes of four cores, held by a queue with `spec`, and an application in one guaranteed half.
fn full(shards: usize, spec: QueueSpec) -> (Timeline, AppId, AppId) {
    let mut time = Timeline::new(World::new(shards, 8, 4));
    let (holder, owner) = (time.world.app(spec), time.world.app(guaranteed(0.5)));
    time.ask(holder, CORE, 1000, FOR_EVER);
    time.run(1.0);
    assert_eq!(time.world.count(holder), 32);
    (time, holder, owner)
}

#[test]
fn a_queue_gets_its_guarantee_after_the_notice_and_no_more() {
    on_1_and_4(|shards| {
        for separate_asks in [1, 100] {
            let (mut time, holder, owner) = full(shards, guaranteed(0.5));
            (0..separate_asks)
                .for_each(|_| _ = time.ask(owner, CORE, 100 / separate_asks, FOR_EVER));
            time.run(14.0);
            assert_eq!((time.evicted(Stage::Notice).len(), time.world.count(holder)), (16, 32));
            assert!(matches!(time.world.why(owner), Some(Reason::Preempting { .. })));
            time.run(600.0);
            assert_eq!((time.world.count(holder), time.world.count(owner)), (16, 16));
            assert_eq!((time.evictions.len(), time.evicted(Stage::Kill).len()), (32, 16));
            assert!(time.evictions[16].0 - time.evictions[0].0 >= 15.0);
        }
    });
}

#[test]
fn only_what_is_asked_for_is_taken() {
    on_1_and_4(|shards| {
        let (mut time, holder, owner) = full(shards, QueueSpec::default());
        time.ask(owner, cores(3), 1, FOR_EVER);
        time.run(60.0);
        assert_eq!(
            (time.world.count(holder), time.world.count(owner), time.evicted(Stage::Notice).len()),
            (29, 1, 3)
        );
    });
}

#[test]
fn nothing_is_taken_that_would_not_serve_the_ask() {
    on_1_and_4(|shards| {
        let labelled = Ask { selector: Selector { label: 1, models: 0 }, ..Ask::new(CORE, 1) };
        let over_guarantee = Ask { role: Role::Gang, ..Ask::new(CORE, 17) };
        for ask in [Ask::new(cores(5), 1), labelled, over_guarantee] {
            let (mut time, _, owner) = full(shards, QueueSpec::default());
            time.ask_as(owner, ask, FOR_EVER);
            time.run(60.0);
            assert_eq!(time.evictions, []);
        }
        let (mut time, _, owner) =
            full(shards, QueueSpec { preemptable: false, ..QueueSpec::default() });
        time.ask(owner, CORE, 1, FOR_EVER);
        time.run(60.0);
        assert_eq!(time.evictions, []);
    });
}

#[test]
fn victims_are_spared_when_the_need_passes() {
    on_1_and_4(|shards| {
        let (mut time, holder, owner) = full(shards, QueueSpec::default());
        let [cancelled, _] = [(); 2].map(|()| time.ask(owner, CORE, 2, FOR_EVER));
        time.run(8.0);
        time.world.home(owner).cancel(cancelled);
        time.world.cluster.add_node(NodeId(8), RackId(8), cores(2)).unwrap();
        time.run(60.0);
        assert_eq!(
            [Stage::Notice, Stage::Spared, Stage::Kill].map(|stage| time.evicted(stage).len()),
            [4, 4, 0]
        );
        assert_eq!((time.world.count(holder), time.world.count(owner)), (32, 2));
    });
}

#[test]
fn masters_go_last() {
    on_1_and_4(|shards| {
        let mut time = Timeline::new(World::new(shards, 4, 2));
        let (holder, owner) =
            (time.world.app(QueueSpec::default()), time.world.app(guaranteed(0.5)));
        let tasks = time.ask(holder, CORE, 2, FOR_EVER);
        time.run(1.0);
        time.ask_as(holder, Ask { role: Role::Master, ..Ask::new(CORE, 6) }, FOR_EVER);
        time.run(1.0);
        time.ask(owner, CORE, 2, FOR_EVER);
        time.run(60.0);
        assert!(time.world.held.iter().all(|grant| grant.ask != tasks));
        assert_eq!(time.world.count(holder), 6);
        time.ask(owner, CORE, 1, FOR_EVER);
        time.run(60.0);
        assert_eq!((time.world.count(holder), time.world.count(owner)), (5, 3));
    });
}

#[test]
fn the_newest_containers_go_first() {
    let mut time = Timeline::new(World::new(1, 2, 4));
    let (holder, owner) = (time.world.app(QueueSpec::default()), time.world.app(guaranteed(0.5)));
    let asks = [(); 8].map(|()| (time.ask(holder, CORE, 1, FOR_EVER), time.run(1.0)).0);
    time.ask(owner, CORE, 2, FOR_EVER);
    time.run(60.0);
    assert!(asks[..6].iter().all(|&ask| time.world.held.iter().any(|grant| grant.ask == ask)));
    assert_eq!(time.world.count(owner), 2);
}

#[test]
fn a_sibling_gives_way_under_their_parents_maximum() {
    on_1_and_4(|shards| {
        let mut time = Timeline::new(World::new(shards, 8, 4));
        let cluster = &mut time.world.cluster;
        let parent = cluster
            .add_queue(QueueId::ROOT, QueueSpec { maximum: at_most(16), ..QueueSpec::default() })
            .unwrap();
        let [holder, owner] = [(); 2].map(|()| {
            let queue = cluster.add_queue(parent, guaranteed(0.25)).unwrap();
            cluster.add_app(queue, UserId(0)).unwrap()
        });
        time.ask(holder, CORE, 100, FOR_EVER);
        time.run(1.0);
        time.ask(owner, cores(2), 100, FOR_EVER);
        time.run(120.0);
        assert_eq!(
            (time.world.count(holder), time.world.count(owner), time.evicted(Stage::Kill).len()),
            (8, 4, 8)
        );
    });
}

#[test]
fn a_gang_within_its_guarantee_preempts() {
    on_1_and_4(|shards| {
        let (mut time, holder, owner) = full(shards, QueueSpec::default());
        time.ask_as(owner, Ask { role: Role::Gang, ..Ask::new(cores(2), 8) }, FOR_EVER);
        time.run(60.0);
        assert_eq!(
            (time.world.count(holder), time.world.count(owner), time.evicted(Stage::Kill).len()),
            (16, 8, 16)
        );
    });
}

#[test]
fn gpus_are_taken_back_by_device() {
    on_1_and_4(|shards| {
        let config = Config { shards, resources: 3, gpu: Some(2), ..Config::default() };
        let mut time = Timeline::new(World::with(config, 0, 0));
        let size = |count: u32, gpu| Resources([1024 * count, 1000 * count, gpu, 0, 0, 0, 0, 0]);
        time.world.cluster.add_node(NodeId(0), RackId(0), size(32, 4000)).unwrap();
        let (holder, owner) =
            (time.world.app(QueueSpec::default()), time.world.app(guaranteed(0.5)));
        time.ask(holder, size(1, 300), 100, FOR_EVER);
        time.run(1.0);
        time.ask(owner, size(1, 2000), 1, FOR_EVER);
        time.run(60.0);
        assert_eq!(
            (time.world.count(holder), time.world.count(owner), time.evicted(Stage::Kill).len()),
            (6, 1, 6)
        );
    });
}

/// Random trees, guarantees and sizes. Queues come one by one, and each wants all that it can get.
#[test]
fn constant_demand_settles_with_no_further_evictions() {
    let mut kills = 0;
    for seed in 0..120 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut time =
            Timeline::new(World::new([1, 4][seed as usize % 2], rng.u32(1..10), rng.u32(4..12)));
        let mut spec = || QueueSpec {
            weight: rng.u8(1..5).into(),
            guarantee: [
                Guarantee::None,
                Guarantee::ByWeight,
                guaranteed(rng.f64() / 3.0).guarantee,
            ][rng.usize(..3)],
            maximum: rng.choice([None, None, Some(Quota::Fraction(0.6))]).unwrap(),
            ..QueueSpec::default()
        };
        let cluster = &mut time.world.cluster;
        let parents = [
            QueueId::ROOT,
            cluster.add_queue(QueueId::ROOT, spec()).unwrap(),
            cluster.add_queue(QueueId::ROOT, spec()).unwrap(),
        ];
        let leaves =
            [0, 0, 1, 1, 2, 2].map(|parent| cluster.add_queue(parents[parent], spec()).unwrap());
        for leaf in leaves {
            let app = time.world.cluster.add_app(leaf, UserId(0)).unwrap();
            for _ in 0..rng.u8(1..3) {
                time.ask(
                    app,
                    Resources::new(1024 * rng.u32(1..5), 1000 * rng.u32(1..5)),
                    1 << 20,
                    FOR_EVER,
                );
            }
            time.run(rng.f64() * 30.0);
        }
        time.run(1000.0);
        let settled = (time.evictions.len(), time.starts.len());
        time.run(1000.0);
        assert_eq!((time.evictions.len(), time.starts.len()), settled, "seed {seed}");
        assert!(time.world.shards.iter().all(|shard| shard.next_step().is_none()), "seed {seed}");
        kills += time.evicted(Stage::Kill).len();
    }
    assert!(kills > 300, "only {kills} kills were tried");
}
