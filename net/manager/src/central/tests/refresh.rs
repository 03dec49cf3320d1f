//! New settings while applications run.

use super::*;

fn capped(maximum: f64, max_running: u32) -> QueueConfig {
    QueueConfig { maximum: fraction(maximum), max_running: Some(max_running), ..queue("a") }
}

#[test]
fn running_and_waiting_applications_meet_the_new_limits() {
    on_clusters(with_queues([capped(0.25, 1), queue("idle")]), |world| {
        let first = world.run(ANN, "a", tasks(6));
        let second = world.submit(ANN, with_master(Size::new(32, 0), to("a")));
        let refreshed = world.refresh(with_queues([capped(0.5, 2), queue("new")])).unwrap();
        assert_eq!([refreshed.added, refreshed.removed], [["root.new"], ["root.idle"]]);
        assert_eq!((world.held(first), world.report(second).state), (6, AppState::Running));
        assert_eq!(world.submit(BOB, to("new")), 3);

        // A queue that is now over its maximum keeps what it has, and gets no more.
        world.refresh(with_queues([capped(0.125, 1), queue("new")])).unwrap();
        assert_says(
            &world.refusal(first, Request::new(Size::new(1, 3000))),
            &["root.a is 2 cores"],
        );
        world.ask(first, tasks(6));
        assert_eq!(world.held(first), 6);
        world.release(first, 5);
        assert_eq!(world.held(first), 2);
        (1..=3).for_each(|app| world.kill(app));
        assert_eq!(world.queue("root").running, 0);
    });
}

#[test]
fn a_refresh_with_any_fault_changes_nothing() {
    on_clusters(with_queues([capped(0.25, 1), queue("busy")]), |world| {
        let app = world.run(ANN, "a", tasks(6));
        world.submit(BOB, to("busy"));
        let weightless = QueueConfig { weight: 0.0, ..queue("busy") };
        for (rest, cause) in [
            (vec![], "root.busy"),
            (vec![queue("busy"), queue("busy.child")], "become a parent"),
            (vec![weightless], "weight"),
        ] {
            let new = with_queues([vec![capped(1.0, 9), queue("new")], rest].concat());
            assert_refused(world.refresh(new), Code::Invalid, &[cause]);
            assert_eq!(world.held(app), 4);
            assert!(world.central.queues.find("new").is_err());
        }
    });
}

#[test]
fn a_finished_application_still_names_its_removed_queue() {
    on_clusters(with_queues([queue("old")]), |world| {
        let app = world.run(ANN, "old", tasks(2));
        world.kill(app);
        world.refresh(Config { admins: only(BOB), ..config() }).unwrap();
        assert_eq!(world.report(app).queue, "root.old");
        assert_eq!(world.central.kill(&user(BOB), &creel_wire::client::Kill::new("1")), Ok(app));
    });
}
