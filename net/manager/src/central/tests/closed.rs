//! Nodes that are sick, drained or excluded.

use super::*;
use crate::NodeLists;
use creel_wire::admin::{DrainNodes, RefreshNodes, ResumeNodes};
use creel_wire::client::NodeState;

impl World {
    pub(super) fn set_health(&mut self, node: u32, problem: Option<&str>) {
        self.central.set_health(NodeId(node), problem.map(Into::into), self.now);
        self.settle();
    }

    pub(super) fn drain(&mut self, node: &str, seconds: Option<u64>) {
        let (nodes, within_ms) = (vec![node.into()], seconds.map(|seconds| seconds * 1000));
        let call = DrainNodes { nodes, within_ms, reason: "new disk".into() };
        self.central.drain(&user(ROOT), &call, self.now).unwrap();
        self.settle();
    }

    fn resume(&mut self, node: &str) -> Result<(), Error> {
        let resumed = self.central.resume(&ResumeNodes { nodes: vec![node.into()] }, self.now);
        self.settle();
        resumed
    }

    /// Returns those that are newly excluded, those that no longer are, and the warnings.
    fn list(&mut self, include: &[&str], exclude: &[&str]) -> [Vec<String>; 3] {
        let mut lists = NodeLists { deadline: 60 * SECOND, ..NodeLists::default() };
        include.iter().for_each(|host| lists.include.add(host, None));
        exclude.iter().for_each(|host| lists.exclude.add(host, None));
        let refreshed = self.central.refresh_nodes(lists, &RefreshNodes::default(), self.now);
        self.settle();
        [refreshed.excluded, refreshed.admitted, refreshed.warnings]
    }

    pub(super) fn held_on(&mut self, app: u32, node: u32) -> usize {
        self.master(app).held.iter().filter(|grant| grant.node_id() == NodeId(node)).count()
    }

    pub(super) fn start_all(&mut self, app: u32) {
        for grant in self.master(app).held.clone() {
            self.start(app, &grant);
        }
    }
}

#[test]
fn a_sick_node_keeps_what_runs_and_takes_nothing_until_it_is_well() {
    on_clusters(config(), |world| {
        let old = world.run(ANN, "default", tasks(16));
        world.set_health(2, Some("disk full"));
        let report = world.node(2);
        assert_eq!(
            (report.contact.state, report.used),
            (NodeState::Unhealthy, Size::new(4096, 4000))
        );
        assert_eq!((report.capacity, world.held(old)), (node("").capacity, 16));
        world.kill(old);
        let new = world.run(BOB, "default", tasks(16));
        world.assert_waits(new, Reason::Full, &["Node n2 is unhealthy: disk full."]);
        // Nor one that needs only one of its resources.
        world.ask(new, Request::new(Size::new(1, 0)).count(30_000));
        assert_eq!((world.held_on(new, 2), world.node(2).used), (0, Size::default()));
        world.set_health(2, None);
        assert!(world.held_on(new, 2) > 0);
    });
}

#[test]
fn jobs_wait_while_the_only_node_is_closed() {
    on_empty_clusters(config(), |world| {
        world.join(Join { problem: Some("é".repeat(9000)), ..node("only") });
        assert!(world.node(0).problem.unwrap().len() <= crate::limits::MAX_NOTE_BYTES);
        let job = || with_master(TASK, Submit { will_ask: vec![TASK], gang: 2, ..to("default") });
        let apps = [world.submit(ANN, job()), world.submit(ANN, job())];
        for app in apps {
            world.assert_waits(app, Reason::NodesClosed, &["node only is unhealthy", "éé…"]);
        }
        let huge = with_master(Size::new(9000, 0), to("default"));
        assert_refused(world.try_submit(ANN, huge), Code::Invalid, &["largest node"]);
        world.drain("only", None);
        world.set_health(0, None);
        world.assert_waits(apps[0], Reason::NodesClosed, &["draining: new disk.", "admin resume"]);
        world.resume("only").unwrap();
        assert_eq!(world.report(apps[0]).state, AppState::Running);
    });
}

#[test]
fn a_gang_takes_the_open_nodes_though_closed_ones_are_full() {
    on_clusters(config(), |world| {
        let old = world.run(ANN, "default", tasks(16));
        (0..3).for_each(|node| world.set_health(node, Some("hot")));
        world.master(old).held.sort_by_key(|grant| std::cmp::Reverse(grant.node_id()));
        world.release(old, 4);
        let gang = world.run(BOB, "default", tasks(4).gang());
        assert_eq!(world.held_on(gang, 3), 4);
        let large = world.run(BOB, "default", tasks(5).gang());
        world.assert_waits(large, Reason::NodesClosed, &["room for 4 of the 5", "n0 is unhealthy"]);
    });
}

#[test]
fn no_room_is_reserved_or_preempted_on_a_closed_node() {
    let owner = QueueConfig { guarantee: Guarantee::Fixed(Quota::Fraction(1.0)), ..queue("owner") };
    on_empty_clusters(with_queues([owner, queue("guest")]), |world| {
        world.join(node("first"));
        let guest = world.run(BOB, "guest", tasks(4));
        let owner = world.run(ANN, "owner", Request::new(Size::new(1024, 4000)));
        world.pass(5 * SECOND);
        world.assert_waits(owner, Reason::Preempting, &["first"]);
        world.drain("first", None);
        world.pass(60 * SECOND);
        assert_eq!((world.held(guest), world.held(owner)), (4, 0));
        world.release(guest, 4);
        assert_eq!((world.held(owner), world.node(0).contact.state), (0, NodeState::Drained));
        world.join(node("second"));
        assert_eq!(world.held_on(owner, 1), 1);
    });
}

#[test]
fn a_drain_is_announced_and_stops_what_is_left_at_its_deadline() {
    on_clusters(config(), |world| {
        let app = world.run(ANN, "default", tasks(16));
        world.start_all(app);
        let deadline = world.now.unix_ms() + 30_000;
        world.drain("n1", Some(30));
        world.drain("n2", Some(30));
        let told = &world.master(app).nodes[0];
        assert_eq!(
            (told.id.0, told.state, told.deadline_ms),
            (1, NodeState::Draining, Some(deadline))
        );
        world.resume("n2").unwrap();
        world.pass(29 * SECOND);
        assert_eq!((world.held(app), world.node(1).contact.state), (16, NodeState::Draining));
        world.pass(2 * SECOND);
        assert_eq!((world.held(app), world.node(1).contact.state), (12, NodeState::Drained));
        assert_eq!(world.master(app).ended, [Cause::Drained; 4]);
    });
}

#[test]
fn a_drained_master_loses_no_attempt() {
    on_empty_clusters(Config { max_attempts: 1, ..config() }, |world| {
        world.join(node("first"));
        let app = world.submit(ANN, with_master(TASK, to("default")));
        world.join(node("second"));
        world.drain("first", Some(0));
        let report = world.report(app);
        assert_eq!(
            (report.state, report.attempts[0].cause),
            (AppState::Running, Some(Cause::Drained))
        );
        assert_eq!(report.attempts[1].node.as_deref(), Some("second"));
    });
}

#[test]
fn a_drain_outlasts_its_node_and_a_slip_drains_nothing() {
    on_clusters(config(), |world| {
        let call = DrainNodes { nodes: vec!["n0".into(), "n9".into()], ..DrainNodes::default() };
        assert_refused(world.central.drain(&user(ROOT), &call, world.now), Code::NotFound, &["n9"]);
        world.drain("n1", Some(5));
        world.central.remove_node(NodeId(1), NodeState::Shutdown);
        let app = world.run(ANN, "default", tasks(16));
        world.pass(10 * SECOND);
        world.join(Join { instance: 2, ..node("n1") });
        assert_eq!((world.held(app), world.node(1).contact.state), (12, NodeState::Drained));
        world.resume("n1").unwrap();
        assert_eq!(world.held(app), 16);
    });
}

#[test]
fn the_lists_drain_joined_nodes_and_refuse_others() {
    on_clusters(config(), |world| {
        let app = world.run(ANN, "default", tasks(16));
        let include = ["n0", "n1", "N2.example.org"];
        let [excluded, _, warnings] = world.list(&include, &["n1", "m1"]);
        assert_eq!(excluded, ["n1", "n3"]);
        assert_eq!(warnings, ["excluded, but not known to have joined: m1"]);
        assert_refused(world.resume("n1"), Code::Invalid, &["exclude_file"]);
        for (name, why) in
            [("m1", "is in the manager's exclude_file"), ("m2", "not in the manager's include")]
        {
            let joined = world.central.join(node(name), "/rack", |_| false, world.now);
            assert_refused(joined, Code::Denied, &[name, why]);
        }
        // Neither its agent's restart nor another refresh puts the deadline off.
        world.pass(50 * SECOND);
        world.join(node("n1"));
        assert_eq!(world.list(&[], &["n1"]), [vec![], vec!["n3"], vec![]]);
        assert_eq!(world.held(app), 16);
        world.pass(11 * SECOND);
        assert_eq!((world.held(app), world.held_on(app, 1)), (12, 0));
    });
}
