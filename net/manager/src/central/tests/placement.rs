//! Where a submission goes, and who may make it.

use super::*;
use crate::{Groups, Rule};
use creel_wire::admin::SetQueueState;
use creel_wire::client::QueueState;

fn group(name: &str) -> Acl {
    Acl { users: Vec::new(), groups: vec![name.into()] }
}

#[test]
fn rules_make_each_user_a_queue_from_the_template() {
    let template = Some(Box::new(QueueConfig { maximum: fraction(0.25), ..queue("") }));
    let own = Rule { queue: Some("teams.{group}.{user}".into()), create: true, ..Rule::default() };
    let table = [ANN, BOB].map(|uid| (user(uid).name, vec!["ml".to_string()]));
    let config = Config {
        rules: vec![own],
        groups: Groups::Table(std::sync::Arc::new(table.into())),
        ..with_queues([QueueConfig { template, ..queue("teams") }, queue("default")])
    };
    on_clusters(config, |world| {
        for (uid, path, held) in [
            (ANN, "root.teams.ml.u1001", 4),
            (BOB, "root.teams.ml.u1002", 4),
            (7, "root.default", 8),
        ] {
            let app = world.submit(uid, Submit::default());
            world.ask(app, tasks(9));
            assert_eq!((&*world.report(app).queue, world.held(app)), (path, held));
        }
        let teams = world.queue("root.teams");
        assert_eq!((teams.apps, teams.running, teams.pending, teams.used[1]), (2, 2, 10, 8000));
    });
}

#[test]
fn a_refused_submission_makes_no_queue() {
    let own = Rule { queue: Some("{user}".into()), create: true, ..Rule::default() };
    let mut rig = Rig::new(Config { rules: vec![own], ..config() });
    let huge = Submit { will_ask: vec![Size::new(9000, 1)], ..Submit::default() };
    assert_refused(
        rig.central.submit(&user(ANN), huge, Now::default()),
        Code::Invalid,
        &["9000 MiB", "8 GiB"],
    );
    assert!(rig.central.queues.find("u1001").is_err());
}

#[test]
fn the_systems_groups_are_wanted_only_if_a_setting_has_any_and_then_go_stale() {
    let (ann, now) = (crate::central::Caller::local(user(ANN)), Now::default());
    let submit = crate::central::UserCall::Client(Submit::default().into());
    assert!(!Rig::new(config()).central.lacks_groups(&ann, &submit, now));
    let mut rig = Rig::new(with_queues([QueueConfig { submit: Some(group("ml")), ..queue("ml") }]));
    assert!(rig.central.lacks_groups(&ann, &submit, now));
    rig.central.learn_groups(&user(ANN), vec!["staff".into(), "ml".into()], now);
    rig.central.learn_groups(&user(BOB), vec!["staff".into()], now);
    assert_eq!(rig.submit(ANN, to("ml")), 1);
    assert_refused(
        rig.central.submit(&user(BOB), to("ml"), now),
        Code::Denied,
        &["u1002", "root.ml"],
    );
    let after =
        |seconds| rig.central.lacks_groups(&ann, &submit, Now { uptime: seconds * SECOND, ..now });
    assert_eq!([1, 60].map(after), [false, true]);
}

#[test]
fn a_stopped_queue_drains_and_takes_nothing_until_it_is_started() {
    on_clusters(config(), |world| {
        let set = |world: &mut World, state| {
            let call = SetQueueState { queue: "default".into(), state };
            world.central.set_queue_state(&call).unwrap()
        };
        let app = world.run(ANN, "default", tasks(1));
        assert_eq!(set(world, QueueState::Stopped), QueueState::Draining);
        assert_refused(world.try_submit(ANN, to("default")), Code::Denied, &["stopped"]);
        world.ask(app, tasks(1));
        assert_eq!(world.held(app), 2);
        world.kill(app);
        assert_eq!(world.queue("root.default").state, QueueState::Stopped);
        assert_eq!(set(world, QueueState::Running), QueueState::Running);
        assert_eq!(world.submit(ANN, to("default")), 2);
    });
}
