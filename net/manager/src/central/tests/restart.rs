//! What a manager finds, and does, after a restart.

use super::*;
use creel_wire::admin::{DrainNodes, SetQueueState};
use creel_wire::client::{AttemptState, NodeState, QueueState, SetPriority};
use creel_wire::master::{Blacklist, Checkpoint, Resize, Resolve};

const MASTER: Size = Size::new(32, 0);

impl World {
    fn crash_with(&mut self, change: impl FnOnce(&mut Config)) -> Result<(), String> {
        let mut config = self.central.config.clone();
        change(&mut config);
        self.try_crash(config)
    }
}

#[test]
fn started_containers_stay_unstarted_ones_expire_and_asks_go_on_exactly() {
    on_clusters(config(), |world| {
        let app = world.submit(ANN, Submit::default());
        let ask = world.ask(app, tasks(30));
        let held = world.master(app).held.clone();
        held[..12].iter().for_each(|grant| world.start(app, grant));
        // The old manager hears none of this.
        world.master(app).session.change(ask, -8);
        world.master(app).session.release(held[0].container_number());
        world.crash();
        world.exit(app, &held[1], 3);
        world.recover();

        let mut ended = world.master(app).ended.clone();
        ended.sort_by_key(|&cause| cause as u8);
        assert_eq!(ended, [&[Cause::Exited, Cause::Released][..], &[Cause::Expired; 4]].concat());
        let report = world.report(app);
        assert_eq!((report.containers, report.pending, world.held(app)), (16, 0, 16));
        let last = world.master(app).held[15].container_number();
        assert_eq!((last.epoch(), world.outside.killed.len()), (1, 1));
        assert!(!world.is_startable(app, &held[15]));
    });
}

#[test]
fn a_node_that_never_returns_holds_up_only_hard_limits_and_then_is_lost() {
    let limited = QueueConfig { maximum: fraction(0.5), ..queue("limited") };
    on_clusters(with_queues([queue("free"), limited]), |world| {
        let old = world.run(ANN, "free", tasks(3));
        world.start_all(old);
        let node = world.master(old).held[0].node_id();
        let there = world.master(old).held.iter().filter(|grant| grant.node_id() == node).count();
        world.crash_with(|config| config.node_expiry = 20 * SECOND).unwrap();
        world.outside.agents.remove(&node);
        world.recover();
        let [free, limited] = ["free", "limited"].map(|queue| world.run(BOB, queue, tasks(2)));
        assert_eq!([old, free, limited].map(|app| world.held(app)), [3, 2, 0]);
        world.assert_waits(limited, Reason::Restart, &["1 node", "20s"]);

        world.pass(10 * SECOND);
        Vec::from_iter(world.outside.agents.keys().copied())
            .into_iter()
            .for_each(|id| world.central.hear(id, world.now));
        world.pass(10 * SECOND);
        assert_eq!(world.master(old).ended, vec![Cause::NodeLost; there]);
        assert_eq!((world.held(limited), world.node(node.0).contact.state), (2, NodeState::Lost));
    });
}

#[test]
fn a_killed_application_is_not_over_while_an_absent_node_may_run_it() {
    on_clusters(config(), |world| {
        let [killed, known] = [ANN, BOB].map(|user| world.submit(user, Submit::default()));
        world.ask(killed, tasks(1));
        // The old manager never hears of this start.
        let grant = world.master(killed).held[0];
        world.outside.run(world.central.app_id(killed), &grant);
        world.crash();
        let unplaced = world.submit(ANN, with_master(MASTER, Submit::default()));
        world.crash();
        world.kill(killed);
        world.return_masters();
        world.settle();
        [known, unplaced].into_iter().for_each(|app| world.kill(app));
        let states = [killed, known, unplaced].map(|app| world.report(app).state);
        assert_eq!(states, [AppState::Finishing, AppState::Killed, AppState::Killed]);

        world.recover();
        let container = world.central.container_id(killed, grant.container_number());
        assert_eq!(world.outside.killed, [container]);
        assert_eq!(world.report(killed).state, AppState::Killed);
    });
}

#[test]
fn an_application_that_ends_before_a_node_returns_still_lists_it() {
    on_clusters(config(), |world| {
        let app = world.submit(ANN, Submit::default());
        world.ask(app, tasks(1));
        let grant = world.master(app).held[0];
        world.outside.is_disk_stuck = true;
        world.start(app, &grant);
        [grant.node_id(), NodeId(999)]
            .into_iter()
            .for_each(|node| world.master(app).session.note_host(node));
        world.exit(app, &grant, 0);
        world.settle();
        world.crash();
        world.outside.is_disk_stuck = false;
        world.return_masters();
        world.settle();
        world.kill(app);
        let report = world.report(app);
        assert_eq!(report.state, AppState::Killed);
        assert_eq!(Vec::from_iter(report.nodes.iter().map(|node| node.id)), [grant.node_id()]);
    });
}

#[test]
fn a_new_attempt_gets_the_checkpoint_and_waits_to_learn_all_that_survives() {
    on_clusters(config(), |world| {
        let mut submit = with_master(MASTER, Submit::default());
        submit.master.iter_mut().for_each(|master| master.keep_containers = true);
        let app = world.submit(ANN, submit);
        world.ask(app, tasks(16));
        world.start_all(app);
        world.call(app, Checkpoint { session: app, state: vec![1, 2].into() }).unwrap();
        world.crash();
        let (&master, &(node, _)) = world.outside.containers.first_key_value().unwrap();
        world.report_end(
            node,
            master,
            creel_wire::Exit { cause: Cause::Exited, code: 1, note: String::new() },
        );
        world.return_node(node);
        world.settle();
        let states = Vec::from_iter(world.report(app).attempts.iter().map(|attempt| attempt.state));
        assert_eq!(states, [AttemptState::Failed, AttemptState::Launched]);

        world.recover();
        assert_eq!((world.held(app), world.report(app).containers), (16, 17));
        assert_eq!(world.central.app(app).kit.checkpoint, [1, 2]);
        let task = world.master(app).held[0];
        world.exit(app, &task, 0);
        world.settle();
        assert_eq!(world.master(app).ended, [Cause::Exited]);
        assert_eq!(world.outside.killed, []);
    });
}

#[test]
fn a_blacklist_a_resize_and_the_numbers_of_names_outlast_the_manager() {
    on_clusters(config(), |world| {
        let app = world.run(ANN, "default", tasks(1));
        world.start_all(app);
        let (grant, size) = (world.master(app).held[0], Size::new(512, 500));
        let resolve = |names: [&str; 2]| Resolve {
            session: app,
            nodes: names.map(Into::into).into(),
            ..Resolve::default()
        };
        let before = world.call(app, resolve(["x", "y"])).unwrap().nodes;
        world
            .call(app, Resize { session: app, container: grant.container_number(), size })
            .unwrap();
        world
            .call(
                app,
                Blacklist { session: app, nodes: (0..4).map(NodeId).collect(), racks: Vec::new() },
            )
            .unwrap();
        world.crash();
        world.return_masters();
        world.settle();
        world.recover();
        world.ask(app, tasks(1));
        assert_eq!((world.held(app), world.report(app).used[1]), (1, 500));
        assert_eq!(world.call(app, resolve(["y", "x"])).unwrap().nodes, [before[1], before[0]]);
    });
}

#[test]
fn reports_nonces_and_admins_changes_are_as_they_were() {
    on_clusters(with_queues([queue("a"), queue("b")]), |world| {
        let [over, moved] = [1, 2].map(|nonce| world.submit(ANN, Submit { nonce, ..to("a") }));
        world.kill(over);
        world.move_app(ROOT, moved, "b").unwrap();
        let (root, now) = (&user(ROOT), world.now);
        world
            .central
            .set_priority(root, &SetPriority { app: "2".into(), priority: 5 }, now)
            .unwrap();
        world
            .central
            .set_queue_state(&SetQueueState { queue: "a".into(), state: QueueState::Stopped })
            .unwrap();
        let drain =
            DrainNodes { nodes: vec!["n1".into()], within_ms: None, reason: "a fan".into() };
        world.central.drain(root, &drain, now).unwrap();
        let resize = creel_wire::admin::ResizeNode { node: "n2".into(), capacity: TASK };
        world.central.resize_node(resize, now).unwrap();
        world.settle();
        let all = |world: &mut World| {
            format!(
                "{:?}",
                (
                    [over, moved].map(|app| world.report(app)),
                    world.queue("root.a"),
                    [1, 2].map(|n| world.node(n))
                )
            )
        };
        let before = all(world);
        world.restart();
        assert_eq!(all(world), before);
        assert_eq!(world.central.find_app(&user(ANN), "last"), Ok(moved));
        let submit = |nonce| {
            world.central.submit(&user(ANN), Submit { nonce, ..to("b") }, now).unwrap().app.number
        };
        assert_eq!([1, 2, 3].map(submit), [over, moved, 3]);
    });
}

#[test]
fn a_time_limit_counts_the_time_without_a_manager() {
    on_clusters(config(), |world| {
        let app = world.submit(ANN, Submit { time_limit_ms: Some(100_000), ..Submit::default() });
        world.pass(40 * SECOND);
        world.now.unix += 50 * SECOND;
        world.restart();
        world.pass(8 * SECOND);
        assert_eq!(world.report(app).state, AppState::Running);
        world.pass(2 * SECOND);
        assert_eq!(world.report(app).state, AppState::TimedOut);
    });
}

#[test]
fn a_queue_that_has_left_the_settings_drains_and_one_that_cannot_be_fails_its_applications() {
    on_clusters(with_queues([queue("gone"), queue("split"), queue("old")]), |world| {
        let [gone, split, old] =
            ["gone", "split", "old"].map(|queue| world.run(ANN, queue, tasks(1)));
        world.start_all(gone);
        world.kill(old);
        world.crash_with(|config| config.queues = vec![queue("split"), queue("split.x")]).unwrap();
        world.recover();
        assert_eq!(
            (world.report(gone).containers, world.queue("root.gone").state),
            (1, QueueState::Draining)
        );
        assert_eq!(
            (world.report(split).state, world.report(old).queue),
            (AppState::Failed, "root.old".into())
        );
        assert_says(&world.report(split).diagnostics, &["root.split has become a parent"]);
        assert_refused(world.try_submit(ANN, to("old")), Code::NotFound, &["no leaf queue"]);
    });
}

#[test]
fn resources_keep_their_places_while_applications_are_unfinished() {
    on_clusters(Config { resources: vec!["disk".into()], ..config() }, |world| {
        let app = world.submit(ANN, Submit::default());
        let refusal = world.crash_with(|config| config.resources.clear()).unwrap_err();
        assert_says(&refusal, &["disk", "unfinished"]);
        world.crash_with(|config| config.resources.push("tape".into())).unwrap();
        world.recover();
        world.kill(app);
        world.crash_with(|config| config.resources.clear()).unwrap();
        assert_eq!(world.report(app).state, AppState::Killed);
    });
}

#[test]
fn jobs_end_with_a_cluster_whose_nodes_do() {
    on_clusters(Config { ends_with_nodes: true, ..config() }, |world| {
        let app = world.submit(ANN, with_master(MASTER, Submit::default()));
        world.crash();
        let AppReport { state, diagnostics, .. } = world.report(app);
        assert_eq!(
            (state, &*diagnostics),
            (AppState::Failed, "the cluster stopped before it ended")
        );
        assert_eq!(world.node(0).contact.state, NodeState::Shutdown);
    });
}
