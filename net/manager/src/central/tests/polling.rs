//! Masters that poll, as Hadoop's do.

use super::*;
use creel_client::{Place, Row, Session, registration};
use creel_wire::Exit;
use creel_wire::client::SetPriority;
use creel_wire::master::{Collected, Find, Track};

fn polled() -> Submit {
    Submit { polls: true, ..Submit::default() }
}

impl World {
    /// Has a master come back from a restart with a new session, which says nothing of what it holds.
    fn resync(&mut self, app: u32) {
        let master = self.master(app);
        master.session = Session::new(registration(master.session.token().clone()));
        (master.is_away, master.ended) = (false, Vec::new());
        self.settle();
        // Its survivors are what it held already.
        let held = &mut self.master(app).held;
        held.sort_by_key(|grant| grant.container_number());
        held.dedup_by_key(|grant| grant.container_number());
    }
}

#[test]
fn after_a_restart_its_containers_stay_and_it_hears_of_each_end_once() {
    for is_master_first in [false, true] {
        on_clusters(config(), |world| {
            let app = world.submit(ANN, polled());
            world.ask(app, tasks(6));
            let held = world.master(app).held.clone();
            held[..5].iter().for_each(|grant| world.start(app, grant));
            world.exit(app, &held[0], 0);
            world.exit(app, &held[1], 1);
            world.pass(2 * SECOND);
            let containers = vec![held[0].container_number()];
            world.call(app, Collected { session: app, containers }).unwrap();
            // The gateway had the other end, and its agent has since forgotten it.
            world.master(app).held.push(held[1]);
            let forgotten = world.central.container_id(app, held[1].container_number());
            world.outside.containers.remove(&forgotten);

            world.crash();
            world.exit(app, &held[2], 2);
            world.launch(app, &held[5]);
            if !is_master_first {
                world.return_nodes();
                world.settle();
            }
            world.resync(app);
            world.recover();
            assert_eq!(world.master(app).ended, [Cause::Exited; 2]);
            assert_eq!((world.report(app).containers, world.outside.killed.len()), (3, 0));
            world.exit(app, &held[5], 0);
            world.settle();
            assert_eq!(world.master(app).ended.len(), 3);

            world.kill(app);
            let mut keys = world.outside.store.load().unwrap().into_keys();
            assert!(!keys.any(|key| key.starts_with(b"followed")));
        });
    }
}

#[test]
fn it_hears_of_containers_whose_node_never_came_back() {
    on_clusters(config(), |world| {
        let app = world.submit(ANN, polled());
        world.ask(app, tasks(2));
        world.start_all(app);
        world.pass(2 * SECOND);
        world
            .try_crash(Config { node_expiry: 20 * SECOND, ..world.central.config.clone() })
            .unwrap();
        world.resync(app);
        world.pass(20 * SECOND);
        assert_eq!(world.master(app).ended, [Cause::NodeLost; 2]);
    });
}

#[test]
fn it_has_its_own_expiry() {
    on_clusters(Config { polling_expiry: 100 * SECOND, ..config() }, |world| {
        let app = world.submit(ANN, polled());
        world.ask(app, tasks(1));
        world.pass(90 * SECOND);
        world.master(app).session.handle_heartbeat();
        world.pass(20 * SECOND);
        assert_eq!(world.master(app).ended, [Cause::Expired]);
        world.pass(90 * SECOND);
        assert_says(&world.report(app).diagnostics, &["silent for 100s"]);
    });
}

#[test]
fn the_next_attempt_inherits_only_what_runs() {
    on_clusters(config(), |world| {
        let mut submit = with_master(Size::new(32, 0), polled());
        submit.master.iter_mut().for_each(|master| master.keep_containers = true);
        let app = world.submit(ANN, submit);
        world.ask(app, tasks(3));
        let task = world.master(app).held[1];
        world.start(app, &task);
        let (&master, &(node, _)) = world.outside.containers.first_key_value().unwrap();
        world.report_end(node, master, Exit { cause: Cause::Exited, code: 1, note: String::new() });
        world.settle();
        let held = Vec::from_iter(world.master(app).held.iter().map(|grant| grant.container));
        assert_eq!(held, [task.container]);
    });
}

#[test]
fn it_is_told_of_its_priority_and_of_nodes_and_can_change_its_page() {
    on_clusters(config(), |world| {
        let app = world.submit(ANN, polled());
        let call = SetPriority { app: app.to_string(), priority: 4 };
        world.central.set_priority(&user(ANN), &call, world.now).unwrap();
        world.settle();
        world.join(node("n4"));
        let notices = &world.master(app).notices[..];
        assert!(matches!(notices, [SessionEvent::Priority(4), SessionEvent::Census(5)]));
        let tracking_url = Some("http://new".to_owned());
        world.call(app, Track { session: app, tracking_url: tracking_url.clone() }).unwrap();
        assert_eq!(world.report(app).tracking_url, tracking_url);
    });
}

#[test]
fn a_host_is_found_by_any_of_its_names() {
    on_empty_clusters(config(), |world| {
        let nodes = [
            ("box-1", "127.0.0.1:1"),
            ("box-2", "127.0.0.1:2"),
            ("Far.east", "127.0.0.7:1"),
            ("near", "127.0.0.8:1"),
        ];
        for (name, address) in nodes {
            world.join(Join { address: address.parse().unwrap(), ..node(name) });
        }
        let expected: [(&str, &[u32]); 9] = [
            ("localhost", &[0, 1]),
            ("localhost:2", &[1]),
            ("box-2", &[1]),
            ("far", &[2]),
            ("far.EAST", &[2]),
            ("far.west", &[]),
            ("near.west", &[3]),
            ("127.0.0.8", &[3]),
            ("127.0.0.9", &[]),
        ];
        let session = world.submit(ANN, polled());
        let hosts = expected.map(|(name, _)| name.into()).into();
        let racks = ["/near", "near", "/none"].map(String::from).into();
        let found = world.call(session, Find { session, hosts, racks }).unwrap();
        for ((name, nodes), found) in expected.into_iter().zip(found.hosts) {
            assert_eq!(Vec::from_iter(found.iter().map(|node| node.0)), nodes, "{name}");
        }
        let near = Some(creel_wire::RackId(3));
        assert_eq!(found.racks, [near, near, None]);
    });
}

#[test]
fn a_table_limits_each_place_and_its_wait_comes_off_the_delay() {
    on_clusters(config(), |world| {
        let app = world.submit(ANN, polled());
        let row = |node, count| Row { place: Place::Node(NodeId(node)), count, is_closed: false };
        let rows = [row(1, 1), row(2, 2)];
        world.ask(app, tasks(4).table(&rows, true, Duration::ZERO));
        let mut nodes = Vec::from_iter(world.master(app).held.iter().map(|grant| grant.node.get()));
        nodes.sort_unstable();
        assert_eq!(nodes, [1, 2, 2]);
        world.pass(5 * SECOND);
        world.ask(app, tasks(8).table(&rows[..1], false, 2 * SECOND));
        assert_eq!(world.held(app), 11);
    });
}
