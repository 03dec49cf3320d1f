//! Large asks under an endless stream of small ones that run for a minute.

use crate::timeline::{FOR_EVER, Timeline};
use crate::world::*;
use creel_engine::*;

/// Eight nodes of eight cores, all busy, with an application for small asks and one for large.
fn busy(config: Config) -> (Timeline, AppId, AppId) {
    let mut time = Timeline::new(World::with(config, 8, 8));
    let [small, large] = [(); 2].map(|()| time.world.app(QueueSpec::default()));
    time.stream(small, 64, 60);
    time.run(90.0);
    (time, small, large)
}

#[test]
fn a_large_ask_starts_within_one_task_length_and_holds_one_node() {
    on_1_and_4(|shards| {
        let (mut time, small, large) =
            busy(Config { shards, placement: Placement::Spread, ..Config::default() });
        let (asked, ask) = (time.now(), time.ask(large, cores(8), 1, FOR_EVER));
        for _ in 0..63 {
            time.run(1.0);
            assert!(time.world.count(small) >= 56);
        }
        assert!(matches!(time.starts_of(ask)[..], [start] if start - asked < 63.0));
        assert_eq!(time.world.count(small), 56);
    });
}

#[test]
fn without_reservations_it_starves() {
    let (mut time, _, large) = busy(Config { reservations: false, ..Config::default() });
    let ask = time.ask(large, cores(8), 1, FOR_EVER);
    time.run(600.0);
    assert_eq!(time.starts_of(ask), []);
}

#[test]
fn large_asks_reserve_their_share_and_no_more() {
    on_1_and_4(|shards| {
        let (mut time, small, large) = busy(Config { shards, ..Config::default() });
        time.ask(large, cores(8), 100, FOR_EVER);
        time.run(130.0);
        assert_eq!((time.world.count(large), time.world.count(small)), (4, 32));
    });
}

#[test]
fn a_cancelled_ask_lets_its_node_go() {
    on_1_and_4(|shards| {
        let (mut time, small, large) =
            busy(Config { shards, placement: Placement::Spread, ..Config::default() });
        let ask = time.ask(large, cores(8), 1, FOR_EVER);
        while time.world.count(small) > 62 {
            time.run(1.0);
        }
        assert!(matches!(time.world.why(large), Some(Reason::Reserving { .. })));
        assert!(
            matches!(time.world.why(small), Some(Reason::ReservedForOther { app, .. }) if app == large)
        );
        assert_eq!(time.world.home(large).cancel(ask), 1);
        time.run(0.01);
        assert_eq!(time.world.count(small), 64);
    });
}

#[test]
fn small_work_uses_what_the_large_ask_does_not_need() {
    on_1_and_4(|shards| {
        let config = Config { shards, resources: 3, gpu: Some(2), ..Config::default() };
        let mut time = Timeline::new(World::with(config, 0, 0));
        let with_gpus = |count: u32, gpus: u32| {
            Resources([1024 * count, 1000 * count, 1000 * gpus, 0, 0, 0, 0, 0])
        };
        time.world.cluster.add_node(NodeId(0), RackId(0), with_gpus(16, 4)).unwrap();
        let [gpu, cpu, large] = [(); 3].map(|()| time.world.app(QueueSpec::default()));
        for _ in 0..4 {
            time.ask(gpu, with_gpus(1, 1), 1, 60);
            time.run(15.0);
        }
        time.ask(gpu, with_gpus(1, 1), 1000, 60);
        let ask = time.ask(large, with_gpus(4, 4), 1, FOR_EVER);
        time.run(40.0);
        time.ask(cpu, CORE, 8, FOR_EVER);
        time.run(0.1);
        assert_eq!((time.world.count(cpu), time.starts_of(ask).len()), (8, 0));
        time.run(40.0);
        assert_eq!(time.starts_of(ask).len(), 1);
    });
}

#[test]
fn room_is_let_go_while_a_long_container_is_in_the_way() {
    on_1_and_4(|shards| {
        let mut time = Timeline::new(World::new(shards, 1, 8));
        let [service, small, large] = [(); 3].map(|()| time.world.app(QueueSpec::default()));
        time.ask(service, cores(4), 1, 1000);
        time.stream(small, 4, 10);
        let ask = time.ask(large, cores(6), 1, FOR_EVER);
        time.run(60.0);
        for _ in 0..90 {
            time.run(10.0);
            assert_eq!(time.world.count(small), 4);
        }
        time.run(50.0);
        assert!(matches!(time.starts_of(ask)[..], [start] if start < 1015.0));
    });
}

#[test]
fn no_node_is_reserved_whose_masters_leave_too_little() {
    let mut time = Timeline::new(World::new(1, 1, 8));
    let [small, large] = [(); 2].map(|()| time.world.app(QueueSpec::default()));
    time.ask_as(small, Ask { role: Role::Master, ..Ask::new(Resources::new(32, 0), 1) }, FOR_EVER);
    time.stream(small, 7, 10);
    time.ask(large, cores(8), 1, FOR_EVER);
    for _ in 0..60 {
        time.run(1.0);
        assert_eq!(time.world.count(small), 8);
    }
}

#[test]
fn a_large_ask_gets_its_turn_under_a_hard_limit_too() {
    on_1_and_4(|shards| {
        let mut time = Timeline::new(World::new(shards, 8, 8));
        let spec = QueueSpec { maximum: at_most(10), ..QueueSpec::default() };
        let queue = time.world.cluster.add_queue(QueueId::ROOT, spec).unwrap();
        let [small, large] =
            [0, 1].map(|user| time.world.cluster.add_app(queue, UserId(user)).unwrap());
        time.stream(small, 10, 60);
        time.run(90.0);
        let ask = time.ask(large, cores(6), 1, FOR_EVER);
        time.run(66.0);
        assert_eq!((time.starts_of(ask).len(), time.world.count(small)), (1, 4));
    });
}
