//! Queues, applications and containers that change while work runs.

use crate::world::*;
use creel_engine::*;

/// Ends every container, and lets the waiting asks fill the cluster again.
fn turn_over(world: &mut World) {
    for _ in 0..3 * world.held.len() {
        let oldest = world.held.remove(0);
        world.home(oldest.app).release(oldest.container);
        world.settle();
    }
}

fn queue_with(shards: usize, spec: QueueSpec, users: [u32; 3]) -> (World, QueueId, [AppId; 3]) {
    let mut world = World::new(shards, 12, 4);
    let queue = world.cluster.add_queue(QueueId::ROOT, spec).unwrap();
    let apps = users.map(|user| world.cluster.add_app(queue, UserId(user)).unwrap());
    apps.iter().for_each(|&app| _ = world.ask(app, Ask::new(CORE, 10_000)));
    world.settle();
    (world, queue, apps)
}

fn assert_settles_at(world: &mut World, apps: [AppId; 3], expected: [usize; 3]) {
    turn_over(world);
    let counts = apps.map(|app| world.count(app));
    assert!(
        counts.iter().zip(expected).all(|(&count, due)| count.abs_diff(due) <= 1),
        "{counts:?} is not {expected:?}"
    );
}

#[test]
fn each_order_priority_and_user_weight_gives_its_shares() {
    on_1_and_4(|shards| {
        let (mut world, queue, apps) = queue_with(shards, QueueSpec::default(), [1, 1, 2]);
        assert_settles_at(&mut world, apps, [12, 12, 24]);
        let heavy = [(UserId(2), UserSpec { weight: 3.0, maximum: None })].into();
        let changes = [
            (QueueSpec { by_user: false, ..QueueSpec::default() }, [16, 16, 16]),
            (QueueSpec { users: heavy, ..QueueSpec::default() }, [6, 6, 36]),
            (QueueSpec { order: Order::Fifo, ..QueueSpec::default() }, [24, 0, 24]),
            (
                QueueSpec {
                    order: Order::Fifo,
                    by_user: false,
                    user_maximum: at_most(40),
                    ..QueueSpec::default()
                },
                [40, 0, 8],
            ),
        ];
        for (spec, expected) in changes {
            world.cluster.set_queue(queue, spec).unwrap();
            assert_settles_at(&mut world, apps, expected);
        }
        world.cluster.set_priority(apps[2], -1).unwrap();
        assert_settles_at(&mut world, apps, [8, 0, 40]);
    });
}

#[test]
fn a_new_maximum_counts_what_already_runs() {
    on_1_and_4(|shards| {
        let (mut world, queue, _) = queue_with(shards, QueueSpec::default(), [1, 2, 3]);
        world
            .cluster
            .set_queue(queue, QueueSpec { maximum: at_most(10), ..QueueSpec::default() })
            .unwrap();
        for held in (0..48).rev() {
            world.release(0);
            world.settle();
            assert_eq!(world.held.len(), held.max(10));
        }
        world.cluster.set_queue(queue, QueueSpec::default()).unwrap();
        assert_eq!(world.settle().len(), 38);
    });
}

#[test]
fn a_moved_application_takes_its_usage_along() {
    on_1_and_4(|shards| {
        let mut world = World::new(shards, 12, 4);
        let limited = QueueSpec { maximum: at_most(10), ..QueueSpec::default() };
        let [from, to] =
            [(); 2].map(|()| world.cluster.add_queue(QueueId::ROOT, limited.clone()).unwrap());
        let [moved, left, there] =
            [from, from, to].map(|queue| world.cluster.add_app(queue, UserId(0)).unwrap());
        world.ask(moved, Ask::new(CORE, 6));
        world.settle();
        world.cluster.move_app(moved, to).unwrap();
        [left, there].iter().for_each(|&app| _ = world.ask(app, Ask::new(CORE, 99)));
        world.settle();
        assert_eq!([moved, left, there].map(|app| world.count(app)), [6, 10, 4]);
        assert_eq!(world.cluster.remove_queue(from), Err(Error::QueueInUse));
        world.cluster.remove_app(left).unwrap();
        assert_eq!(world.cluster.remove_queue(from), Ok(()));
        assert_eq!(world.cluster.add_app(from, UserId(0)), Err(Error::UnknownQueue));
    });
}

#[test]
fn guarantees_by_weight_share_what_fixed_ones_leave() {
    let mut world = World::new(1, 10, 10);
    let by_weight =
        |weight| QueueSpec { weight, guarantee: Guarantee::ByWeight, ..QueueSpec::default() };
    let [fixed, light, heavy] = [guaranteed(0.4), by_weight(1.0), by_weight(2.0)]
        .map(|spec| world.cluster.add_queue(QueueId::ROOT, spec).unwrap());
    let child = world.cluster.add_queue(heavy, by_weight(1.0)).unwrap();
    let guarantees = world.cluster.guarantees();
    assert_eq!(
        [fixed, light, heavy, child].map(|queue| guarantees[queue.index()].0[1]),
        [40_000, 20_000, 40_000, 40_000]
    );
}

#[test]
fn a_container_grows_by_what_it_absorbs_and_shrinks_at_once() {
    on_1_and_4(|shards| {
        let mut world = World::new(shards, 4, 4);
        let app = world.app(QueueSpec { maximum: at_most(4), ..QueueSpec::default() });
        let on_node = |size| Ask {
            locality: Locality::Node(NodeId(3)),
            relax: false,
            selector: Selector::ANY,
            ..Ask::new(size, 1)
        };
        world.ask(app, on_node(CORE));
        world.ask(app, on_node(cores(3)));
        world.settle();
        let [first, extra] = [0, 1].map(|index| world.held[index].container);
        world.home(app).reshape(first, cores(4), Some(extra));
        world.home(app).reshape(first, cores(5), None);
        world.ask(app, Ask::new(CORE, 9));
        assert_eq!((world.settle().len(), world.booked(app)), (0, 4.0));
        world.home(app).reshape(first, cores(2), None);
        assert_eq!(world.settle().len(), 2);
    });
}

#[test]
fn an_ask_keeps_its_size_when_the_last_container_of_that_size_shrinks() {
    let mut world = World::new(1, 1, 16);
    let (first, second) = (world.app(QueueSpec::default()), world.app(QueueSpec::default()));
    world.ask(first, Ask::new(cores(2), 1));
    world.settle();
    world.cluster.remove_app(first).unwrap();
    world.settle();
    let container = world.held[0].container;
    world.ask(second, Ask::new(cores(2), 1));
    world.home(second).reshape(container, CORE, None);
    world.ask(second, Ask::new(cores(5), 1));
    world.settle();
    assert_eq!(world.booked(second), 7.0);
}
