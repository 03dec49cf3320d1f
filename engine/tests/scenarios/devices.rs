//! Labels, GPUs and the placement strategies.

use crate::world::*;
use creel_engine::*;

fn with_gpu(count: u32, gpu: u32) -> Resources {
    Resources([1024 * count, 1000 * count, gpu, 0, 0, 0, 0, 0])
}

fn gpu_world(shards: usize, nodes: &[(u32, Traits)]) -> (World, AppId) {
    let mut world =
        World::with(Config { shards, resources: 3, gpu: Some(2), ..Config::default() }, 0, 0);
    for (node, &(gpus, traits)) in (0..).zip(nodes) {
        world
            .cluster
            .add_node_with(NodeId(node), RackId(0), with_gpu(4, 1000 * gpus), traits)
            .unwrap();
    }
    let app = world.app(QueueSpec::default());
    (world, app)
}

#[test]
fn a_label_keeps_others_out_unless_it_is_lent() {
    on_1_and_4(|shards| {
        let label = |label, lent| (0, Traits { label, lent, model: 0 });
        let (mut world, app) =
            gpu_world(shards, &[label(1, false), label(2, true), label(0, false)]);
        world.ask(app, Ask { selector: Selector { label: 1, models: 0 }, ..Ask::new(cores(3), 9) });
        assert_eq!(world.settle(), [0]);
        world.ask(app, Ask::new(CORE, 99));
        assert_eq!(world.settle(), [1, 1, 1, 1, 2, 2, 2, 2]);
    });
}

#[test]
fn every_strategy_takes_a_lent_node_last() {
    for placement in [Placement::First, Placement::Spread, Placement::Pack] {
        let mut world = World::with(Config { placement, ..Config::default() }, 0, 0);
        let lent = Traits { label: 1, lent: true, model: 0 };
        for (node, size, traits) in [(0, 2, lent), (1, 9, lent), (2, 4, Traits::default())] {
            world.cluster.add_node_with(NodeId(node), RackId(0), cores(size), traits).unwrap();
        }
        let app = world.app(QueueSpec::default());
        world.ask(app, Ask::new(cores(2), 2));
        assert_eq!(world.settle(), [2, 2], "{placement:?}");
    }
}

#[test]
fn a_fraction_must_fit_on_one_gpu() {
    on_1_and_4(|shards| {
        let (mut world, app) = gpu_world(shards, &[(2, Traits::default())]);
        world.ask(app, Ask::new(with_gpu(1, 600), 3));
        world.settle();
        assert_eq!(world.held.iter().map(|grant| grant.devices).collect::<Vec<_>>(), [0b01, 0b10]);
        world.ask(app, Ask::new(with_gpu(1, 400), 1));
        assert_eq!(world.settle().len(), 1);
        let odd = world.home(app).ask(app, Ask::new(with_gpu(1, 1500), 1), Default::default());
        assert_eq!(odd, Err(Error::GpuAmount));
    });
}

#[test]
fn whole_gpus_of_a_named_model() {
    on_1_and_4(|shards| {
        let model = |model| (4, Traits { model, ..Traits::default() });
        let (mut world, app) = gpu_world(shards, &[model(0), model(1), model(2)]);
        world.ask(
            app,
            Ask {
                selector: Selector { label: 0, models: 0b110 },
                ..Ask::new(with_gpu(1, 3000), 9)
            },
        );
        assert_eq!(world.settle(), [1, 2]);
        assert!(world.held.iter().all(|grant| grant.devices == 0b111));
    });
}

#[test]
fn work_without_gpus_takes_their_nodes_last() {
    let (mut world, app) = gpu_world(1, &[(2, Traits::default()), (0, Traits::default())]);
    world.ask(app, Ask::new(CORE, 4));
    assert_eq!(world.settle(), [1; 4]);
}

#[test]
fn spread_evens_the_load_and_pack_keeps_nodes_whole() {
    on_1_and_4(|shards| {
        for (placement, nodes_used) in [(Placement::Spread, 16), (Placement::Pack, 4)] {
            for asks in [1, 16] {
                let mut world =
                    World::with(Config { shards, placement, ..Config::default() }, 16, 4);
                let app = world.app(QueueSpec::default());
                (0..asks).for_each(|_| _ = world.ask(app, Ask::new(CORE, 16 / asks)));
                let mut nodes = world.settle();
                nodes.dedup();
                assert_eq!(nodes.len(), nodes_used, "{placement:?}, {asks} asks");
            }
        }
    });
}
