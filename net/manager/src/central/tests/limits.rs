//! Limits on running applications, on their time and on one container.

use super::*;

const SMALL: Size = Size::new(32, 0);

#[test]
fn a_submitters_own_master_waits_its_turn_too() {
    let one = QueueConfig { max_running: Some(1), ..queue("one") };
    on_clusters(with_queues([one]), |world| {
        let first = world.run(ANN, "one", tasks(1));
        let second = world.submit(BOB, to("one"));
        let ask = world.ask(second, tasks(5));
        world.master(second).session.change(ask, -2);
        world.settle();
        assert_eq!((world.held(first), world.held(second)), (1, 0));
        let parts = ["root.one runs 1 application,", "max_running is 1", "Raise max_running"];
        world.assert_waits(second, Reason::QueueMaxRunning, &parts);
        world.kill(first);
        assert_eq!(world.held(second), 3);
    });
}

#[test]
fn each_limit_on_a_users_running_applications_holds_only_that_user_and_is_named() {
    let in_queue = with_queues([QueueConfig { user_max_running: Some(1), ..queue("default") }]);
    let named = Config { max_running_by_user: [(user(ANN).name, 1)].into(), ..config() };
    for (config, setting) in [
        (in_queue, "user_max_running of queue root.default"),
        (Config { user_max_running: Some(1), ..config() }, "user_max_running under [manager]"),
        (named, "max_running under [users.u1001]"),
    ] {
        on_clusters(config, |world| {
            let apps = [ANN, ANN, ANN, BOB]
                .map(|uid| world.submit(uid, with_master(SMALL, to("default"))));
            assert_eq!(
                apps.map(|app| world.masters.contains_key(&app)),
                [true, false, false, true]
            );
            let parts = ["u1001 runs 1 application ", setting, "application_7_0002 is next"];
            world.assert_waits(3, Reason::UserMaxRunning, &parts);
            world.kill(1);
            assert_eq!(world.report(2).state, AppState::Running);
        });
    }
}

#[test]
fn time_counts_from_the_masters_start() {
    let timed =
        QueueConfig { max_running: Some(1), default_time: Some(90 * SECOND), ..queue("timed") };
    on_clusters(with_queues([timed]), |world| {
        let short = Submit { time_limit_ms: Some(10_000), ..to("timed") };
        let first = world.submit(ANN, with_master(SMALL, to("timed")));
        let second = world.submit(ANN, short);
        world.ask(first, tasks(2));
        for (seconds, states) in [
            (85, [AppState::Running, AppState::Running]),
            (10, [AppState::TimedOut, AppState::Running]),
            (10, [AppState::TimedOut, AppState::TimedOut]),
        ] {
            world.pass(seconds * SECOND);
            assert_eq!([first, second].map(|app| world.report(app).state), states);
        }
        assert_eq!(world.report(first).diagnostics, "it ran past its time limit of 1m 30s");
        assert_eq!(world.queue("root").used, [0; 8]);
    });
}

#[test]
fn an_early_end_leaves_no_timer_and_no_limit_overflows() {
    on_clusters(config(), |world| {
        for limit in [60_000, u64::MAX] {
            let app = world.submit(ANN, Submit { time_limit_ms: Some(limit), ..to("default") });
            world.kill(app);
        }
        let is_limit = |(_, timer): &(_, Timer)| matches!(timer, Timer::TimeLimit { .. });
        assert!(!world.central.timers.iter().any(is_limit));
    });
}

#[test]
fn max_container_refuses_at_submit_and_at_the_ask_but_not_a_gangs_sum() {
    let small = QueueConfig { max_container: fraction(0.125), ..queue("small") };
    on_clusters(with_queues([small]), |world| {
        let (large, parts) =
            (Size::new(1024, 3000), ["3 cores", "max_container of queue root.small is 2 cores"]);
        let announced = Submit { will_ask: vec![large], ..to("small") };
        assert_refused(world.try_submit(ANN, announced), Code::Invalid, &parts);
        let app = world.run(ANN, "small", tasks(5).gang());
        assert_says(&world.refusal(app, Request::new(large)), &parts);
        assert_eq!(world.held(app), 5);
    });
}

#[test]
fn a_master_cannot_fill_the_store_with_names() {
    use creel_wire::master::Resolve;
    on_clusters(config(), |world| {
        let session = world.run(ANN, "default", tasks(1));
        let mut resolve = |names: std::ops::Range<u32>| {
            let nodes = names.map(|n| format!("absent{n}")).collect();
            world.call(session, Resolve { session, nodes, ..Resolve::default() }).map(drop)
        };
        assert_eq!(resolve(0..65_536), Ok(()));
        assert_eq!(resolve(65_536..65_537).unwrap_err().code, creel_wire::Code::Limit);
        assert_eq!(resolve(0..1), Ok(()));
    });
}

#[test]
fn refused_registrations_do_not_count_against_later_ones() {
    use crate::limits::{MAX_REGISTRATIONS, MAX_TEXT_BYTES};
    on_clusters(config(), |world| {
        let app = world.run(ANN, "default", tasks(1));
        for _ in 0..=MAX_REGISTRATIONS {
            let mut register = creel_client::registration(world.central.master_token(app, 1));
            register.host = "h".repeat(MAX_TEXT_BYTES + 1);
            assert_eq!(world.call(app, register).map(drop).unwrap_err().code, Code::Limit);
        }
        world.master(app).session.handle_disconnect();
        world.ask(app, tasks(1));
        assert_eq!(world.held(app), 2);
    });
}
