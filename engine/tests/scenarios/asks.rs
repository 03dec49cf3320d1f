//! Asks, changes, and nodes that come and go.

use crate::world::{CORE, World, cores};
use creel_engine::*;

#[test]
fn a_smaller_priority_is_served_first_on_every_shard() {
    for shards in [1, 4] {
        let mut world = World::new(shards, 8, 2);
        let app = world.app(QueueSpec::default());
        for priority in [3, -1, 7, 0] {
            world.ask(app, Ask { priority, tag: priority as u64, ..Ask::new(CORE, 8) });
        }
        world.settle();
        assert_eq!(world.held.len(), 16);
        assert!(world.held.iter().all(|grant| grant.tag as i32 <= 0), "{shards} shards");
    }
}

#[test]
fn a_change_says_exactly_what_it_did() {
    let mut world = World::new(2, 2, 2);
    let app = world.app(QueueSpec::default());
    let ask = world.ask(app, Ask::new(CORE, 10));
    assert_eq!(world.settle().len(), 4);
    assert_eq!(world.home(app).change(ask, 3), Changed { by: 3, remaining: 9 });
    assert_eq!(world.home(app).change(ask, -2), Changed { by: -2, remaining: 7 });
    assert_eq!(world.home(app).cancel(ask), 7);
    assert_eq!(world.home(app).change(ask, 5), Changed::default());
    world.release(0);
    assert_eq!(world.settle(), []);
}

#[test]
fn a_bad_ask_is_refused_and_changes_nothing() {
    let mut world = World::new(1, 1, 1);
    let (app, gone) = (world.app(QueueSpec::default()), world.app(QueueSpec::default()));
    world.cluster.remove_app(gone).unwrap();
    let cases = [
        (gone, Ask::new(CORE, 1), Error::UnknownApp),
        (app, Ask::new(CORE, 0), Error::EmptyAsk),
        (app, Ask::new(Resources::default(), 1), Error::EmptyAsk),
        (app, Ask::new(Resources::new(u32::MAX, 1), 1), Error::AmountTooLarge),
        (app, Ask::new(Resources([1; RESOURCES]), 1), Error::UnknownResource),
        (app, Ask { relax: false, ..Ask::new(CORE, 1) }, Error::StrictWithoutPlace),
    ];
    for (app, ask, error) in cases {
        assert_eq!(world.shards[0].ask(app, ask, world.now), Err(error));
    }
    assert_eq!(world.settle(), []);
}

#[test]
fn nodes_join_resize_and_leave_under_a_waiting_ask() {
    for shards in [1, 3] {
        let mut world = World::new(shards, 0, 0);
        let app = world.app(QueueSpec::default());
        world.ask(app, Ask::new(CORE, 100));
        assert_eq!(world.settle(), []);
        world.cluster.add_node(NodeId(5), RackId(0), cores(1)).unwrap();
        world.cluster.add_node(NodeId(9), RackId(1), cores(2)).unwrap();
        assert_eq!(world.settle(), [5, 9, 9]);
        world.cluster.resize_node(NodeId(5), cores(3)).unwrap();
        assert_eq!(world.settle(), [5, 5]);

        world.cluster.resize_node(NodeId(5), cores(2)).unwrap();
        world.release(4);
        assert_eq!(world.settle(), [], "it is still full");
        world.cluster.remove_node(NodeId(9)).unwrap();
        assert_eq!(world.settle(), []);
        let on_it = world.held.iter().filter(|grant| grant.node == NodeId(9));
        assert!(
            on_it.map(|grant| grant.container).eq(world.lost.iter().map(|lost| lost.container))
        );
    }
}

#[test]
fn many_shapes_that_share_classes_all_find_their_room() {
    let mut world = World::new(1, 0, 0);
    let app = world.app(QueueSpec::default());
    let size = |n: u32| Resources::new(1 + n, 500 - n);
    (0..500).for_each(|n| _ = world.ask(app, Ask { tag: n.into(), ..Ask::new(size(n), 1) }));
    for n in (0..500).map(|n| n * 7 % 500) {
        world.cluster.add_node(NodeId(n), RackId(0), size(n)).unwrap();
        assert_eq!(world.settle(), [n]);
        assert_eq!(world.held.last().unwrap().tag, n.into());
    }
}

#[test]
fn a_policy_from_outside_the_crate_decides() {
    #[derive(Clone)]
    struct Newest;
    impl Policy for Newest {
        fn rank(&self, standing: &Standing<'_>) -> u64 {
            MAX_RANK - standing.sequence()
        }
    }
    let (mut cluster, mut shards) = Cluster::new(Config::default(), Newest).unwrap();
    cluster.add_node(NodeId(0), RackId(0), cores(3)).unwrap();
    let apps = [0, 1, 2].map(|user| cluster.add_app(QueueId::ROOT, UserId(user)).unwrap());
    apps.iter().for_each(|&app| _ = shards[0].ask(app, Ask::new(CORE, 2), Default::default()));
    let mut output = Output::default();
    shards[0].step(Default::default(), &mut output);
    assert!(output.grants.iter().map(|grant| grant.app).eq([apps[2], apps[2], apps[1]]));
}
