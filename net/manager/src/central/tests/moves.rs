//! Moving an application, and changing its priority.

use super::*;
use creel_wire::client::SetPriority;

fn quarter(name: &str) -> QueueConfig {
    QueueConfig { maximum: fraction(0.25), ..queue(name) }
}

#[test]
fn an_application_takes_what_it_holds_and_asks_for_to_its_new_limits() {
    on_clusters(with_queues([quarter("small"), queue("large")]), |world| {
        let app = world.run(ANN, "small", tasks(6));
        assert_eq!(world.held(app), 4);
        world.move_app(ANN, app, "large").unwrap();
        assert_eq!((&*world.report(app).queue, world.held(app)), ("root.large", 6));
        let loads =
            ["root.small", "root.large"].map(|path| world.queue(path)).map(|q| (q.apps, q.used[1]));
        assert_eq!(loads, [(0, 0), (1, 6000)]);

        world.release(app, 3);
        world.move_app(ANN, app, "small").unwrap();
        world.ask(app, tasks(5));
        assert_eq!(world.held(app), 4);
        assert_says(&world.refusal(app, tasks(5).gang()), &["root.small"]);
    });
}

#[test]
fn a_move_that_would_pass_a_limit_is_refused_with_the_numbers() {
    let each = QueueConfig { user_maximum: fraction(0.25), ..queue("each") };
    on_clusters(
        with_queues([queue("from"), quarter("team"), queue("team.a"), queue("team.b"), each]),
        |world| {
            let app = world.run(ANN, "from", tasks(3));
            let sibling = world.run(BOB, "b", tasks(2));
            world.run(BOB, "each", tasks(4));
            let own = world.run(ANN, "each", tasks(2));
            for (queue, cap) in [
                ("a", "the maximum of queue root.team"),
                ("each", "a user's maximum in queue root.each"),
            ] {
                let numbers =
                    format!("holds 3 cores, but {cap} is 4 cores, with 2 cores already in use");
                assert_refused(world.move_app(ANN, app, queue), Code::Limit, &[&numbers]);
                assert_eq!(world.report(app).queue, "root.from");
            }
            // What is already under a limit does not count against it twice.
            world.ask(sibling, tasks(2));
            world.move_app(BOB, sibling, "a").unwrap();
            world.release(own, 1);
            world.move_app(ANN, app, "each").unwrap();
            assert_eq!(world.queue("root.each").used[1], 8000);
        },
    );
}

#[test]
fn a_move_meets_all_that_a_submission_would() {
    let queues = [
        queue("from"),
        QueueConfig { submit: Some(only(BOB)), ..queue("private") },
        QueueConfig { stopped: true, ..queue("stopped") },
        QueueConfig { max_running: Some(1), ..queue("busy") },
        QueueConfig { max_time: Some(SECOND), ..queue("brief") },
        QueueConfig { max_container: fraction(0.01), ..queue("tiny") },
    ];
    on_clusters(with_queues(queues), |world| {
        let app = world.submit(ANN, Submit { will_ask: vec![TASK], ..to("from") });
        world.submit(BOB, to("busy"));
        world.pass(5 * SECOND);
        for (uid, queue, code, cause) in [
            (BOB, "private", Code::Denied, "u1002 may not change"),
            (ANN, "private", Code::Denied, "may not submit"),
            (ANN, "stopped", Code::Denied, "is stopped"),
            (ANN, "busy", Code::Limit, "max_running is 1"),
            (ANN, "brief", Code::Limit, "time limit in root.brief would be 1s"),
            (ANN, "tiny", Code::Invalid, "max_container"),
            (ANN, "absent", Code::NotFound, "absent"),
        ] {
            assert_refused(world.move_app(uid, app, queue), code, &[cause]);
        }
        world.move_app(ANN, app, "from").unwrap();
        world.move_app(ROOT, app, "private").unwrap();
        world.kill(app);
        assert_refused(world.move_app(ANN, app, "from"), Code::Invalid, &["has ended"]);
    });
}

#[test]
fn a_move_frees_a_running_place_and_starts_an_application_that_waited() {
    let one = QueueConfig { max_running: Some(1), ..queue("one") };
    on_clusters(with_queues([one, queue("free")]), |world| {
        let apps = [(); 3].map(|()| world.submit(ANN, with_master(Size::new(32, 0), to("one"))));
        for (moved, running) in [(3, [true, false, true]), (1, [true; 3])] {
            world.move_app(ANN, moved, "free").unwrap();
            assert_eq!(apps.map(|app| world.report(app).state == AppState::Running), running);
        }
    });
}

#[test]
fn freed_room_goes_to_the_better_priority_which_the_queue_bounds() {
    let bounded = QueueConfig { best_priority: Some(-5), default_priority: Some(2), ..queue("q") };
    on_clusters(with_queues([bounded]), |world| {
        let filler = world.run(ANN, "q", tasks(16));
        let plain = world.run(ANN, "q", tasks(16));
        let urgent = world.submit(ANN, Submit { priority: Some(1), ..to("q") });
        world.ask(urgent, tasks(16));
        world.release(filler, 8);
        assert_eq!([world.held(plain), world.held(urgent)], [0, 8]);

        let mut set = |priority| {
            let call = SetPriority { app: plain.to_string(), priority };
            world.central.set_priority(&user(ANN), &call, world.now)
        };
        assert_refused(set(-6), Code::Denied, &["best_priority is -5"]);
        set(-5).unwrap();
        world.release(filler, 8);
        assert_eq!([world.held(plain), world.held(urgent)], [8, 8]);
        assert_eq!([filler, plain, urgent].map(|app| world.report(app).priority), [2, -5, 1]);
    });
}
