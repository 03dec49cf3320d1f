//! Reasons, with their numbers and settings. Those of labels, gangs, preemption and the limits on
//! running applications are tested with those features.

use super::*;
use crate::UserConfig;
use creel_client::Place;
use creel_wire::client::NodeState;
use creel_wire::master::Blacklist;

const WHOLE_NODE: Size = Size::new(1024, 4000);

#[test]
fn no_nodes_and_then_nothing() {
    on_empty_clusters(config(), |world| {
        let apps =
            [(); 2].map(|()| world.submit(ANN, with_master(Size::new(32, 0), to("default"))));
        for app in apps {
            world.assert_waits(app, Reason::NoNodes, &["No node has joined", "creel agent"]);
        }
        world.join(node("first"));
        world.assert_waits(1, Reason::NotWaiting, &["1 container, with 32 MiB"]);
        world.kill(1);
        assert_eq!(world.report(1).reason, "");
        world.assert_waits(1, Reason::NotWaiting, &["It ended with: killed by"]);
    });
}

#[test]
fn a_master_that_has_yet_to_register() {
    on_clusters(config(), |world| {
        world.central.submit(&user(ANN), to("default"), world.now).unwrap();
        world.assert_waits(1, Reason::MasterStarting, &["yet to register", "master_expiry"]);
    });
}

#[test]
fn the_masters_share() {
    let own = QueueConfig { masters_share: Some(0.05), ..queue("own") };
    on_clusters(with_queues([queue("default"), own]), |world| {
        let mut second = |uid, master, submit: Submit| {
            [(); 2].map(|()| world.submit(uid, with_master(Size::new(master, 0), submit.clone())))
                [1]
        };
        let (own, default) = (second(ANN, 1024, to("own")), second(ANN, 3072, to("default")));
        let gang = Submit { gang: 16, will_ask: vec![Size::new(1792, 1)], ..to("default") };
        let crowded = second(BOB, 512, gang) - 1;
        for (app, parts) in [
            (
                own,
                [
                    "book 1 GiB, for 1 application",
                    "1638 MiB",
                    "masters_share is 5%",
                    "masters_share of queue root.own",
                ],
            ),
            (
                default,
                [
                    "book 3 GiB",
                    "needs 3 GiB",
                    "may book 4 GiB",
                    "masters_share for queue root.default",
                ],
            ),
            (
                crowded,
                ["book 4 GiB, for 2 applications", "needs 512 MiB", "leave 28 GiB", "More nodes"],
            ),
        ] {
            world.assert_waits(app, Reason::MastersShare, &parts);
        }
    });
}

#[test]
fn a_maximum_or_a_users_limit() {
    let team = QueueConfig { maximum: fraction(0.25), ..queue("team") };
    let users = [(user(BOB).name, UserConfig { weight: 1.0, maximum: fraction(0.0625) })].into();
    let each = QueueConfig { user_maximum: fraction(0.125), users, ..queue("each") };
    on_clusters(with_queues([team, queue("team.leaf"), each]), |world| {
        for (uid, queue, reason, parts) in [
            (
                ANN,
                "leaf",
                Reason::QueueMaximum,
                [
                    "5 containers",
                    "root.team is 4 cores, and it holds 4 cores",
                    "maximum of queue root.team",
                ],
            ),
            (
                ANN,
                "each",
                Reason::UserLimit,
                [
                    "7 containers",
                    "u1001 holds 2 cores, and the limit is 2 cores",
                    "user_maximum of queue root.each",
                ],
            ),
            (
                BOB,
                "each",
                Reason::UserLimit,
                ["8 containers", "the limit is 1 core", "users.u1002.maximum"],
            ),
        ] {
            let app = world.run(uid, queue, tasks(9));
            world.assert_waits(app, reason, &parts);
        }
    });
}

#[test]
fn behind_a_queue_a_user_or_an_application() {
    for (uid, queue, rival, remedy) in [
        (BOB, "b", "behind queue root.a", "guarantee of queue root.b, up to which it preempts"),
        (BOB, "a", "behind user u1001", "user_maximum for queue root.a"),
        (ANN, "a", "behind application_7_0001", "end. More nodes"),
    ] {
        let config =
            Config { reservations: false, ..with_queues([super::queue("a"), super::queue("b")]) };
        on_clusters(config, |world| {
            world.run(ANN, "a", tasks(16));
            let app = world.run(uid, queue, tasks(1));
            world.assert_waits(
                app,
                Reason::Full,
                &[rival, "free is 0 cores", "16 GiB, 16 cores", remedy],
            );
        });
    }
}

#[test]
fn a_priority_is_suggested_only_if_it_is_allowed_and_would_go_first() {
    for (best_priority, remedy) in
        [(None, "`creel priority application_7_0002 -4`"), (Some(-3), "end. More nodes")]
    {
        let queues = [QueueConfig { best_priority, ..queue("a") }];
        on_clusters(Config { reservations: false, ..with_queues(queues) }, |world| {
            let rival = world.submit(ANN, Submit { priority: Some(-3), ..to("a") });
            world.ask(rival, tasks(100));
            let app = world.run(ANN, "a", tasks(1));
            world.assert_waits(app, Reason::Full, &["served first", remedy]);
        });
    }
}

#[test]
fn a_guarantee_is_not_suggested_against_a_queue_that_cannot_be_preempted() {
    let queues = [QueueConfig { preemptable: false, ..queue("a") }, queue("b")];
    on_clusters(Config { reservations: false, ..with_queues(queues) }, |world| {
        world.run(ANN, "a", tasks(16));
        let app = world.run(BOB, "b", tasks(1));
        world.assert_waits(app, Reason::Full, &["end. A lower maximum for queue root.a"]);
    });
}

#[test]
fn a_cluster_that_it_fills_itself() {
    on_clusters(config(), |world| {
        let app = world.run(ANN, "default", tasks(20));
        world.pass(10 * SECOND);
        world.assert_waits(
            app,
            Reason::Full,
            &["the cluster is full", "4 containers of 1 GiB, 1 core"],
        );
    });
}

#[test]
fn strict_locality_a_delay_or_a_blacklist() {
    on_clusters(Config { locality_delay: 60 * SECOND, ..config() }, |world| {
        let first = [Place::Node(NodeId(0))];
        let strict = world.run(ANN, "default", tasks(5).only(&first));
        world.assert_waits(strict, Reason::StrictLocality, &["1 container ", "relaxed"]);
        let relaxed = world.run(ANN, "default", tasks(1).prefer(&first));
        world.assert_waits(relaxed, Reason::LocalityDelay, &["locality_delay", "1m"]);
        let picky = world.submit(ANN, to("default"));
        let nodes = (0..4).map(NodeId).collect();
        world.call(picky, Blacklist { session: picky, nodes, racks: Vec::new() }).unwrap();
        world.ask(picky, tasks(1));
        world.assert_waits(picky, Reason::Blacklisted, &["blacklist"]);
    });
}

#[test]
fn a_node_is_reserved_and_for_whom() {
    on_empty_clusters(config(), |world| {
        world.join(node("only"));
        let small = world.run(ANN, "default", tasks(4));
        let large = world.run(BOB, "default", Request::new(WHOLE_NODE));
        world.ask(small, tasks(4));
        for _ in 0..2 {
            world.pass(5 * SECOND);
            world.release(small, 1);
        }
        world.assert_waits(large, Reason::Reserving, &["node only is reserved for it", "3 cores"]);
        world.assert_waits(
            small,
            Reason::ReservedForOther,
            &["node only is reserved for application_7_0002", "reservations"],
        );
    });
}

#[test]
fn the_only_node_that_was_large_enough_has_left() {
    on_clusters(config(), |world| {
        world.join(Join { capacity: Size::new(8192, 8000), ..node("large") });
        world.central.remove_node(NodeId(4), NodeState::Shutdown);
        let app = world.run(ANN, "default", Request::new(Size::new(1, 6000)));
        world.assert_waits(app, Reason::TooLarge, &["6 cores", "has 4 cores"]);
    });
}
