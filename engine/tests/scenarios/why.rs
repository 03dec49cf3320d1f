//! The reasons that an application is given for waiting.

use crate::world::*;
use creel_engine::*;
use std::time::Duration;

/// Why an ask waits on four nodes of four cores, of which another queue has filled the first.
fn reason(shards: usize, spec: QueueSpec, ask: Ask) -> Option<Reason> {
    let config = Config { shards, locality_delay: Duration::from_secs(1), ..Config::default() };
    let mut world = World::with(config, 4, 4);
    let [other, app] = [QueueSpec::default(), spec].map(|spec| world.app(spec));
    world.ask(
        other,
        Ask { locality: Locality::Node(NodeId(0)), relax: false, ..Ask::new(cores(4), 1) },
    );
    world.settle();
    world.ask(app, ask);
    world.settle();
    world.why(app)
}

#[test]
fn each_obstacle_is_named_with_its_numbers() {
    on_1_and_4(|shards| {
        let plain = |ask| reason(shards, QueueSpec::default(), ask);
        let on_first =
            |relax| Ask { locality: Locality::Node(NodeId(0)), relax, ..Ask::new(CORE, 1) };
        assert_eq!(plain(Ask::new(CORE, 1)), None);
        assert_eq!(plain(Ask::new(cores(5), 1)), Some(Reason::TooLarge { largest: cores(4) }));
        assert_eq!(
            plain(Ask { selector: Selector { label: 3, models: 0 }, ..Ask::new(CORE, 1) }),
            Some(Reason::NoMatchingNode)
        );
        assert_eq!(plain(on_first(false)), Some(Reason::StrictLocality));
        assert!(
            matches!(plain(on_first(true)), Some(Reason::LocalityDelay { until }) if until.as_secs() == 2)
        );
        let Some(Reason::Full { largest_free, rival: Some(rival) }) = plain(Ask::new(cores(3), 4))
        else {
            panic!()
        };
        assert_eq!(
            (largest_free, rival.used, rival.our_use, rival.is_next),
            (CORE, cores(4).into(), cores(9).into(), false)
        );

        let limited = reason(
            shards,
            QueueSpec { user_maximum: at_most(5), ..QueueSpec::default() },
            Ask::new(cores(2), 9),
        );
        let Some(Reason::Limit { owner: Party::User(_, UserId(0)), limit, used, kept_for: None }) =
            limited
        else {
            panic!("{limited:?}")
        };
        assert_eq!((limit.0[1], used.0[1]), (5000, 4000));
    });
}

#[test]
fn no_nodes_a_blacklist_and_a_queue_that_comes_first() {
    on_1_and_4(|shards| {
        let mut world = World::new(shards, 0, 0);
        let [app, next] = [(); 2].map(|()| world.app(QueueSpec::default()));
        world.home(app).set_blacklist(app, Blacklist::new([NodeId(0)], [])).unwrap();
        world.ask(app, Ask::new(CORE, 9));
        world.settle();
        assert_eq!(world.why(app), Some(Reason::NoNodes));
        world.cluster.add_node(NodeId(0), RackId(0), cores(2)).unwrap();
        world.settle();
        assert_eq!(world.why(app), Some(Reason::Blacklisted));
        world.home(app).set_blacklist(app, Blacklist::default()).unwrap();
        world.settle();
        world.ask(next, Ask::new(CORE, 1));
        world.settle();
        assert!(matches!(
            world.why(app),
            Some(Reason::Full { rival: Some(Rival { is_next: true, .. }), .. })
        ));
    });
}
