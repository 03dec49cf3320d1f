//! Reports on containers, what they book, and attempts that are failed on request.

use super::labels::labelled;
use super::*;
use creel_wire::client::{Containers, FailAttempt, ListContainers, SetDeadline};

impl World {
    fn containers(&self, uid: u32, app: u32, list: ListContainers) -> Containers {
        let list = ListContainers { app: app.to_string(), ..list };
        self.central.list_containers(&user(uid), &list).unwrap()
    }

    fn fail(&mut self, app: u32, attempt: u16) -> Result<(), Error> {
        let call = FailAttempt { app: app.to_string(), attempt };
        self.central.fail_on_request(&user(ANN), &call, self.now).map(|()| self.settle())
    }
}

#[test]
fn started_containers_are_listed_and_book_their_size_through_a_restart() {
    on_clusters(config(), |world| {
        let app = world.run(ANN, "default", tasks(4));
        let held = world.master(app).held.clone();
        held[..3].iter().for_each(|grant| world.start(app, grant));
        world.pass(10 * SECOND);
        let exit = creel_wire::Exit { cause: Cause::Exited, code: 3, note: "a secret".into() };
        let first = world.central.container_id(app, held[0].container_number());
        world.report_end(held[0].node_id(), first, exit.clone());
        world.pass(10 * SECOND);

        let page = world.containers(ANN, app, ListContainers::default()).page;
        assert_eq!((page.len(), page[0].id, page[0].size), (3, first, TASK));
        assert_eq!((page[0].finished_ms.unwrap() - page[0].started_ms.unwrap()) / 1000, 10);
        assert_eq!((&page[0].exit, &page[1].exit), (&Some(exit), &None));
        let others = world.containers(BOB, app, ListContainers::default()).page;
        assert_eq!(others[0].exit.as_ref().unwrap().note, "");
        let one = ListContainers { running: true, limit: Some(1), ..ListContainers::default() };
        let one = world.containers(ANN, app, one);
        assert_eq!((one.page[0].id, one.next), (page[1].id, Some(page[2].id.number)));
        let from = Some(page[1].id.number);
        let back =
            ListContainers { newest_first: true, from, limit: Some(1), ..Default::default() };
        let back = world.containers(ANN, app, back);
        assert_eq!((back.page[0].id, back.next), (page[1].id, Some(first.number)));
        assert_eq!((0..4).map(|node| world.node(node).containers).sum::<u32>(), 2);
        // The sum of the three containers' times, were the other two to end at `end_ms`.
        let starts = page.iter().map(|it| it.started_ms.unwrap()).sum::<u64>();
        let first_end = page[0].finished_ms.unwrap();
        let assert_booked = |world: &mut World, end_ms: u64| {
            let expected = (first_end + 2 * end_ms - starts) * u64::from(TASK.memory_mib()) / 1000;
            assert!(world.report(app).booked_seconds[0].abs_diff(expected) <= 1);
        };
        assert_booked(world, world.now.unix_ms());

        world.restart();
        world.pass(5 * SECOND);
        let Containers { page, forgotten, .. } = world.containers(ANN, app, Default::default());
        assert_eq!((page.len(), page[0].started_ms, forgotten), (2, None, 1));
        world.kill(app);
        world.pass(5 * SECOND);
        let end_ms = world.report(app).finished_ms.unwrap();
        assert_booked(world, end_ms);
        assert_eq!((0..4).map(|node| world.node(node).containers).sum::<u32>(), 0);
    });
}

#[test]
fn only_failures_within_the_window_use_up_attempts() {
    on_clusters(config(), |world| {
        let mut submit = with_master(TASK, Submit::default());
        submit.master.as_mut().unwrap().failure_window_ms = Some(10_000);
        let app = world.submit(ANN, submit);
        for attempt in 1..=3 {
            world.pass(11 * SECOND);
            world.fail(app, attempt).unwrap();
        }
        world.fail(app, 1).unwrap();
        assert_refused(world.fail(app, 5), Code::NotFound, &["no attempt 5"]);
        assert_eq!(world.report(app).outcome, None);
        world.fail(app, 4).unwrap();
        let report = world.report(app);
        assert_eq!((report.state, report.attempts.len()), (AppState::Failed, 4));
        assert_eq!(report.attempts[1].finished_ms, Some(report.attempts[2].started_ms));
    });
}

#[test]
fn a_new_deadline_holds_and_stays_within_the_queues() {
    let limited = QueueConfig { max_time: Some(60 * SECOND), ..queue("default") };
    on_clusters(with_queues([limited]), |world| {
        let app = world.submit(ANN, with_master(TASK, Submit::default()));
        world.pass(20 * SECOND);
        let mut allow = |left_ms: u64| {
            let at_ms = world.now.unix_ms().saturating_add(left_ms);
            let call = SetDeadline { app: app.to_string(), at_ms };
            world.central.set_deadline(&user(ANN), &call, world.now)
        };
        assert_refused(allow(41_000), Code::Limit, &["max_time"]);
        assert_refused(allow(u64::MAX), Code::Limit, &["max_time"]);
        assert_refused(allow(0), Code::Invalid, &["has passed"]);
        allow(5000).unwrap();
        world.pass(4 * SECOND);
        assert_eq!(world.report(app).outcome, None);
        world.pass(2 * SECOND);
        assert_eq!(world.report(app).state, AppState::TimedOut);
    });
}

#[test]
fn a_masters_own_label_is_not_its_tasks() {
    on_clusters(config(), |world| {
        world.join(labelled("steady", "core"));
        let mut submit = with_master(Size::new(32, 0), Submit::default());
        submit.master.as_mut().unwrap().label = Some("core".into());
        let app = world.submit(ANN, submit);
        world.restart();
        world.ask(app, tasks(30));
        let report = world.report(app);
        assert_eq!((report.attempts[0].node.as_deref(), world.held(app)), (Some("steady"), 16));
        assert_eq!((report.master_label.as_deref(), report.label), (Some("core"), None));
    });
}
