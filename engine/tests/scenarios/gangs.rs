//! Asks whose containers start together or not at all.

use crate::timeline::{FOR_EVER, Timeline};
use crate::world::*;
use creel_engine::*;
use std::time::Duration;

fn gang(size: Resources, count: u32) -> Ask {
    Ask { role: Role::Gang, ..Ask::new(size, count) }
}

/// The second at which all of a gang started.
fn start(time: &Timeline, ask: AskId, count: usize) -> f64 {
    let starts = time.starts_of(ask);
    assert!(starts.len() == count && starts.iter().all(|&start| start == starts[0]), "{starts:?}");
    starts[0]
}

#[test]
fn two_gangs_of_six_on_ten_slots_both_finish() {
    on_1_and_4(|shards| {
        let mut time = Timeline::new(World::new(shards, 5, 2));
        let apps = [(); 2].map(|()| time.world.app(QueueSpec::default()));
        let asks = apps.map(|app| time.ask_as(app, gang(CORE, 6), 100));
        time.run(1.0);
        assert!(
            apps.iter()
                .any(|&app| matches!(time.world.why(app), Some(Reason::Gang { held: 0, .. })))
        );
        time.run(300.0);
        let mut starts = asks.map(|ask| start(&time, ask, 6).round() as u32);
        starts.sort();
        assert_eq!(starts, [0, 100]);
    });
}

#[test]
fn a_gang_starts_on_an_idle_cluster_however_late_the_other_shards_are() {
    for late_ms in [25, 100, 10_000] {
        let mut world = World::new(4, 8, 1);
        let app = world.app(QueueSpec::default());
        world.settle();
        world.ask(app, gang(CORE, 8));
        for _ in 0..late_ms {
            world.now += Duration::from_millis(1);
            let now = world.now;
            world.home(app).step(now, &mut Output::default());
        }
        for _ in 0..3000 {
            world.now += Duration::from_millis(1);
            world.step();
        }
        assert_eq!(world.count(app), 8, "{late_ms} ms late");
    }
}

#[test]
fn a_gang_starts_when_the_same_free_room_comes_within_its_reach() {
    let lift =
        |world: &mut World, app| world.home(app).set_blacklist(app, Blacklist::default()).unwrap();
    let replace = |world: &mut World, _| {
        world.cluster.remove_node(NodeId(0)).unwrap();
        world.cluster.add_node(NodeId(2), RackId(0), CORE).unwrap();
    };
    for change in [lift, replace] {
        on_1_and_4(|shards| {
            let mut time = Timeline::new(World::new(shards, 2, 1));
            let app = time.world.app(QueueSpec::default());
            time.run(1.0);
            time.world.home(app).set_blacklist(app, Blacklist::new([NodeId(0)], [])).unwrap();
            time.ask_as(app, gang(CORE, 2), FOR_EVER);
            time.run(5.0);
            assert_eq!(time.world.count(app), 0);
            change(&mut time.world, app);
            time.run(5.0);
            assert_eq!(time.world.count(app), 2);
        });
    }
}

#[test]
fn a_gang_starts_under_an_endless_stream() {
    on_1_and_4(|shards| {
        let mut time = Timeline::new(World::new(shards, 8, 4));
        let [small, large] = [(); 2].map(|()| time.world.app(QueueSpec::default()));
        time.stream(small, 32, 60);
        let (asked, ask) = (time.now(), time.ask_as(large, gang(cores(3), 8), FOR_EVER));
        time.run(130.0);
        assert!(start(&time, ask, 8) - asked < 125.0);
        assert_eq!(time.world.count(small), 8);
    });
}

#[test]
fn gangs_do_not_starve_a_queue_of_single_tasks() {
    on_1_and_4(|shards| {
        let mut time = Timeline::new(World::new(shards, 8, 4));
        let [small, gangs] = [(); 2].map(|()| time.world.app(QueueSpec::default()));
        (0..500).for_each(|_| _ = time.ask_as(gangs, gang(cores(2), 2), 45));
        time.stream(small, 32, 60);
        time.run(1200.0);
        let seconds = |app| {
            time.starts
                .iter()
                .filter(|one| one.1.app == app)
                .map(|one| one.1.tag * u64::from(one.1.size.0[1]))
                .sum::<u64>() as f64
        };
        let ratio = seconds(small) / seconds(gangs);

        assert!((0.7..1.4).contains(&ratio), "{ratio}");
    });
}

#[test]
fn a_gang_that_cannot_be_completed_gives_its_room_back() {
    on_1_and_4(|shards| {
        let mut time = Timeline::new(World::new(shards, 5, 2));
        let [service, small, large] = [(); 3].map(|()| time.world.app(QueueSpec::default()));
        time.ask(service, CORE, 5, 3000);
        time.stream(small, 5, 10);
        let ask = time.ask_as(large, gang(CORE, 6), FOR_EVER);
        time.run(2900.0);
        let done = time.starts.iter().filter(|one| one.1.app == small).count();
        assert!(done > 1300, "{done} of a possible 1450");
        time.run(200.0);
        assert!(start(&time, ask, 6) < 3015.0);
    });
}

#[test]
fn nothing_is_held_for_a_gang_that_is_larger_than_the_cluster() {
    on_1_and_4(|shards| {
        let mut time = Timeline::new(World::new(shards, 4, 2));
        let [small, large] = [(); 2].map(|()| time.world.app(QueueSpec::default()));
        time.stream(small, 8, 10);
        time.ask_as(large, gang(CORE, 9), FOR_EVER);
        time.run(9.0);
        assert_eq!(time.world.count(small), 8);
    });
}

#[test]
fn a_gang_that_adds_up_but_does_not_fit_holds_nothing() {
    on_1_and_4(|shards| {
        let mut time = Timeline::new(World::new(shards, 4, 3));
        let [first, second] = [(); 2].map(|()| time.world.app(QueueSpec::default()));
        let ask = time.ask_as(first, gang(cores(2), 5), FOR_EVER);
        time.run(10.0);
        assert_eq!(time.world.booked(first), 0.0);
        let other = time.ask_as(second, gang(cores(2), 4), 5);
        time.run(10.0);
        assert!(start(&time, other, 4) < 10.1);
        time.world.cluster.add_node(NodeId(9), RackId(9), cores(2)).unwrap();
        time.run(10.0);
        assert!(start(&time, ask, 5) < 22.0);
    });
}

#[test]
fn a_gang_is_cancelled_whole_and_survives_the_loss_of_a_member() {
    on_1_and_4(|shards| {
        let mut time = Timeline::new(World::new(shards, 8, 2));
        let [small, large] = [(); 2].map(|()| time.world.app(QueueSpec::default()));
        time.stream(small, 16, 60);
        let ask = time.ask_as(large, gang(CORE, 12), FOR_EVER);
        time.run(30.0);
        assert!(matches!(time.world.why(large), Some(Reason::Gang { held: 1.., .. })));
        assert_eq!(time.world.home(large).change(ask, -1).by, 0);
        assert_eq!(time.world.home(large).cancel(ask), 12);
        time.run(0.1);
        assert_eq!((time.world.booked(large), time.world.count(small)), (0.0, 16));

        let ask = time.ask_as(large, gang(CORE, 14), FOR_EVER);
        let idle = |time: &Timeline| {
            (0..8).map(NodeId).find(|&node| time.world.held.iter().all(|grant| grant.node != node))
        };
        while idle(&time).is_none() {
            time.run(1.0);
        }
        let node = idle(&time).unwrap();

        time.world.cluster.remove_node(node).unwrap();
        time.run(130.0);

        start(&time, ask, 14);
        assert_eq!(time.world.lost, []);
        assert!(time.world.held.iter().all(|grant| grant.node != node));
    });
}

#[test]
fn a_gang_waits_whole_at_a_hard_limit() {
    on_1_and_4(|shards| {
        let mut time = Timeline::new(World::new(shards, 8, 4));
        let app = time.world.app(QueueSpec { maximum: at_most(10), ..QueueSpec::default() });
        let asks = [(); 2].map(|()| time.ask_as(app, gang(CORE, 6), 100));
        time.run(1.0);
        assert!(matches!(time.world.why(app), Some(Reason::Limit { .. })));
        time.run(200.0);
        assert_eq!(asks.map(|ask| start(&time, ask, 6).round() as u32), [0, 100]);
    });
}
