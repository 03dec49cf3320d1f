//! Hard limits, which all shards share.

use crate::world::{CORE, World, at_most, cores};
use creel_engine::*;

#[test]
fn a_limit_of_ten_on_sixteen_shards_is_reached_and_never_passed() {
    let (mut world, mut rng) = (World::new(16, 64, 1), fastrand::Rng::with_seed(1));
    let queue = world
        .cluster
        .add_queue(QueueId::ROOT, QueueSpec { maximum: at_most(10), ..QueueSpec::default() })
        .unwrap();
    for user in 0..16 {
        let app = world.cluster.add_app(queue, UserId(user)).unwrap();
        world.ask(app, Ask::new(CORE, 10_000));
    }
    for _ in 0..200 {
        world.settle();
        assert_eq!(world.held.len(), 10);
        for _ in 0..rng.usize(1..=10) {
            world.release(rng.usize(..world.held.len()));
            assert!(world.step().len() <= 10 && world.held.len() <= 10);
        }
    }
}

#[test]
fn a_users_maximum_holds_beneath_the_queues() {
    for shards in [1, 16] {
        let mut world = World::new(shards, 64, 1);
        let spec =
            QueueSpec { maximum: at_most(10), user_maximum: at_most(4), ..QueueSpec::default() };
        let queue = world.cluster.add_queue(QueueId::ROOT, spec).unwrap();
        for (user, total) in [(0, 4), (0, 4), (1, 8), (2, 10)] {
            let app = world.cluster.add_app(queue, UserId(user)).unwrap();
            world.ask(app, Ask::new(CORE, 100));
            world.settle();
            assert_eq!(world.held.len(), total);
        }
    }
}

#[test]
fn a_fraction_follows_the_cluster() {
    let mut world = World::new(4, 4, 2);
    let app = world.app(QueueSpec { maximum: Some(Quota::Fraction(0.5)), ..QueueSpec::default() });
    world.ask(app, Ask::new(CORE, 100));
    assert_eq!(world.settle().len(), 4);
    world.cluster.add_node(NodeId(4), RackId(1), cores(6)).unwrap();
    assert_eq!(world.settle().len(), 3);
    assert_eq!(world.home(app).headroom(app), Some(Totals::default()));
}
