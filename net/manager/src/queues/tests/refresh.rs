use super::*;
use crate::{Guarantee, UserConfig};
use creel_engine::{Ask, NodeId, Output, RackId, Resources};
use creel_wire::admin::Refreshed;
use std::time::Duration;

impl Rig {
    fn refresh(&mut self, new: &Config) -> Result<Refreshed, String> {
        self.queues.refresh(new, &mut self.engine).map_err(|errors| errors.to_string())
    }

    /// Submits an application that wants all it can get, and gives how many containers came.
    fn granted(&mut self, who: &str, queue: &str) -> usize {
        let seat = self.submit(who, queue);
        let app = self.engine.add_app(self.queues[seat.queue].engine, seat.user).unwrap();
        self.shard.ask(app, Ask::new(Resources::new(1, 1), 100), Duration::ZERO).unwrap();
        self.step()
    }

    fn step(&mut self) -> usize {
        let mut output = Output::default();
        self.shard.step(Duration::ZERO, &mut output);
        output.grants.len()
    }
}

#[test]
fn idle_queues_come_go_and_change_kind_and_paths_keep_their_numbers() {
    let mut rig = Rig::new(&tree("a a.x b gone"));
    let (b, gone) = (rig.number("b"), rig.number("gone"));
    for leaf in ["x", "b"] {
        let seat = rig.submit("al", leaf);
        let app = rig.engine.add_app(rig.queues[seat.queue].engine, seat.user).unwrap();
        rig.engine.remove_app(app).unwrap();
        rig.queues.leave(seat);
    }
    let done = rig.refresh(&tree("new b b.y a")).unwrap();
    assert_eq!(
        (done.added, done.removed),
        (names("root.new root.b.y"), names("root.a.x root.gone"))
    );
    assert_eq!((rig.paths().as_str(), rig.number("b")), ("new b b.y a", b));
    assert_refused(rig.place("al", "gone"), Code::NotFound, "gone");
    assert_eq!(rig.queues[gone].config.path, "root.gone");

    rig.refresh(&tree("b b.y a gone")).unwrap();
    assert_eq!(rig.number("gone"), gone);
    rig.engine.add_node(NodeId(0), RackId(0), Resources::new(300, 300)).unwrap();
    assert_eq!(["a", "y", "gone"].map(|leaf| rig.granted("al", leaf)), [100; 3]);
}

#[test]
fn a_refusal_gives_every_reason_and_changes_nothing() {
    let mut rig = Rig::new(&tree("a b c"));
    rig.submit("al", "a");
    rig.submit("al", "b");
    let new = Config { resources: names("gpu"), admins: users("al"), ..tree("b b.x d") };
    let errors = rig.refresh(&new).unwrap_err();
    let reasons =
        ["resources: changing", "root.a: applications: it cannot be removed", "become a parent"];
    assert!(errors.lines().count() == 3 && reasons.iter().all(|r| errors.contains(r)), "{errors}");
    assert!(rig.refresh(&tree("a b b")).unwrap_err().contains("defined twice"));
    assert_eq!(rig.paths(), "a b c");
    assert!(!rig.queues.is_admin(&person("al")));
}

#[test]
fn new_limits_reach_the_engine_and_those_who_wait() {
    let limited = |share, running| {
        let mut config = tree("a");
        let own = UserConfig { weight: 1.0, maximum: Some(Quota::Fraction(share)) };
        config.queues[0].users.insert("al".into(), own);
        config.queues[0].guarantee = Guarantee::Fixed(Quota::Fraction(share));
        Config { user_max_running: Some(running), ..config }
    };
    let mut rig = Rig::new(&limited(0.1, 0));
    rig.engine.add_node(NodeId(0), RackId(0), Resources::new(100, 100)).unwrap();
    let held = rig.submit("bo", "a");
    assert_eq!((rig.granted("al", "a"), rig.queues.hold(held).is_some()), (10, true));
    rig.refresh(&limited(0.25, 1)).unwrap();
    assert_eq!((rig.step(), rig.queues.hold(held)), (15, None));
    assert_eq!(rig.engine.guarantees()[rig.queue("a").engine.index()].0[0], 25);
    assert_eq!(rig.queue("a").terms.caps_for("al")[0].quota, Quota::Fraction(0.25));
    assert_eq!(rig.queue("a").apps, 2);
}

#[test]
fn made_queues_stay_while_in_use_and_follow_their_template() {
    let mut config = Config { rules: vec![making("u.{group}.{user}")], ..tree("u/") };
    let mut rig = Rig::new(&config);
    let [_, bo, cy, _] = ["al ml", "bo ml", "cy ops", "di ml"].map(|who| rig.submit(who, ""));
    [bo, cy].into_iter().for_each(|seat| rig.queues.leave(seat));
    rig.stop("cy", true).unwrap();
    config.queues[0].template.as_mut().unwrap().weight = 5.0;
    assert_eq!(rig.refresh(&config).unwrap().removed, ["root.u.ml.bo"]);
    assert_eq!(["al", "ml"].map(|name| rig.queue(name).config.weight), [5.0, 1.0]);
    assert_eq!(rig.state("cy"), QueueState::Stopped);

    assert!(rig.refresh(&tree("u")).unwrap_err().contains("root.u.ml.al: applications"));
    rig.refresh(&tree("u u.ml u.ml.al")).unwrap();
    assert_eq!(["al", "di"].map(|name| rig.queue(name).is_made), [false, true]);
    assert_eq!(rig.queue("u").apps, 2);
}

#[test]
fn an_admins_stop_or_start_lasts_until_the_files_state_changes() {
    let mut stopped = tree("a");
    stopped.queues[0].stopped = true;
    let mut rig = Rig::new(&tree("a"));
    rig.stop("a", true).unwrap();
    for (config, state) in [
        (tree("a a.x"), QueueState::Stopped),
        (stopped, QueueState::Stopped),
        (tree("a"), QueueState::Running),
    ] {
        rig.refresh(&config).unwrap();
        assert_eq!(rig.state("a"), state);
    }
}

#[test]
fn a_setting_that_takes_a_restart_is_left_with_a_warning() {
    let mut rig = Rig::new(&Config { shards: 1, ..tree("") });
    let done = rig.refresh(&Config { shards: 2, preemption: false, ..tree("") }).unwrap();
    let warning = |key| format!("{key} has changed, which takes a restart of the manager");
    assert_eq!(done.warnings, ["shards", "preemption"].map(warning));
    assert!(rig.queues.config().preemption);
}
