use super::*;
use crate::UserConfig;
use creel_engine::Totals;
use std::time::Duration;

const HOUR: Duration = Duration::from_hours(1);

#[test]
fn max_apps_counts_all_beneath_a_queue() {
    let mut config = tree("a a.x a.y b");
    config.queues[0].max_apps = Some(2);
    let mut rig = Rig::new(&config);
    let first = rig.run("al", "x");
    rig.submit("bo", "y");
    assert_refused(rig.place("cy", "y"), Code::Limit, "root.a takes no more");
    rig.submit("cy", "b");
    rig.queues.leave(first);
    rig.submit("cy", "y");
}

#[test]
fn each_running_limit_holds_until_one_that_it_counts_ends() {
    type Change = fn(&mut Config);
    // The limit, and whether it holds al in the sibling leaf, bo there, and al elsewhere.
    let cases: [(Change, _, _); 4] = [
        (|config| config.queues[0].max_running = Some(1), Scope::Queue(1), [true, true, false]),
        (
            |config| config.queues[0].user_max_running = Some(1),
            Scope::UserInQueue(1),
            [true, false, false],
        ),
        (|config| config.user_max_running = Some(1), Scope::EachUser, [true, false, true]),
        (
            |config| config.max_running_by_user = [("al".into(), 1)].into(),
            Scope::NamedUser,
            [true, false, true],
        ),
    ];
    for (change, scope, held) in cases {
        let mut config = tree("a a.x a.y b");
        change(&mut config);
        let mut rig = Rig::new(&config);
        let first = rig.run("al", "x");
        let seats = [("al", "y"), ("bo", "y"), ("al", "b")].map(|(who, to)| rig.submit(who, to));
        let expected = held.map(|held| held.then_some(Hold { scope, limit: 1, running: 1 }));
        assert_eq!(seats.map(|seat| rig.queues.hold(seat)), expected);
        rig.queues.leave(first);
        assert_eq!(seats.map(|seat| rig.queues.hold(seat)), [None; 3]);
    }
}

#[test]
fn a_users_own_limit_replaces_everyones() {
    let max_running_by_user = [("al".into(), 2)].into();
    let mut rig = Rig::new(&Config { user_max_running: Some(0), max_running_by_user, ..tree("") });
    rig.run("al", "");
    rig.run("al", "");
    let seats = ["al", "bo"].map(|who| rig.submit(who, ""));
    assert_eq!(seats.map(|seat| rig.queues.hold(seat).unwrap().limit), [2, 0]);
}

#[test]
fn a_move_is_held_to_the_limits_that_it_newly_comes_under() {
    let mut config = tree("a a.x a.y busy shut");
    (config.queues[0].max_apps, config.queues[0].max_running) = (Some(1), Some(1));
    config.queues[3].max_running = Some(0);
    config.queues[4].submit = Some(users("bo"));
    let mut rig = Rig::new(&config);
    let mut seat = rig.run("al", "x");
    let again = |seat, to| rig.queues.place_again(&person("al"), seat, &naming(to));
    assert_refused(again(seat, "busy"), Code::Limit, "its max_running is 0");
    assert!(again(Seat { running: false, ..seat }, "busy").is_ok());
    assert_refused(again(seat, "shut"), Code::Denied, "may not submit");
    let (queue, _) = again(seat, "y").unwrap();
    rig.queues.move_to(&mut seat, queue);
    let counts = ["a", "x", "y"].map(|name| (rig.queue(name).apps, rig.queue(name).running));
    assert_eq!(counts, [(1, 1), (0, 0), (1, 1)]);
}

/// The terms of `a.x`, which sets nothing, and `a.y`.
fn terms(change: impl FnOnce(&mut QueueConfig, &mut QueueConfig)) -> [Arc<Terms>; 2] {
    let mut config = tree("a a.x a.y");
    let [parent, _, leaf] = &mut config.queues[..] else { unreachable!() };
    change(parent, leaf);
    let rig = Rig::new(&config);
    ["x", "y"].map(|name| rig.queue(name).terms.clone())
}

#[test]
fn priorities_are_inherited_and_bounded() {
    let [x, y] = terms(|a, y| {
        (a.default_priority, a.best_priority, y.best_priority) = (Some(-1), Some(-5), Some(3))
    });
    assert_eq!([x.priority(None), x.priority(Some(-5)), y.priority(None)], [Ok(-1), Ok(-5), Ok(3)]);
    assert_refused(x.priority(Some(-6)), Code::Denied, "root.a allows");
    assert_eq!(Terms::default().priority(Some(i16::MIN)), Ok(i16::MIN));
}

#[test]
fn time_limits_are_inherited_and_bounded() {
    let [x, y] = terms(|a, y| {
        (a.default_time, a.max_time, y.max_time) = (Some(HOUR * 2), Some(HOUR * 3), Some(HOUR))
    });
    let limits = [x.time_limit(None), x.time_limit(Some(HOUR * 3)), y.time_limit(None)];
    assert_eq!(limits, [2, 3, 1].map(|hours| Ok(Some(HOUR * hours))));
    assert_refused(y.time_limit(Some(HOUR * 2)), Code::Limit, "root.a.y allows");
    assert_refused(x.time_limit(Some(Duration::ZERO)), Code::Invalid, "more than 0");
    let [x, y] = terms(|_, y| y.max_time = Some(HOUR));
    assert_eq!([x.time_limit(None), y.time_limit(None)], [Ok(None), Ok(Some(HOUR))]);
}

#[test]
fn labels_are_inherited_and_bounded() {
    let [x, y] = terms(|a, y| {
        (a.labels, a.default_label) = (Some(names("ssd big")), Some("ssd".into()));
        y.labels = Some(names(""));
    });
    let labels = [x.label(None), x.label(Some("big")), x.label(Some("")), y.label(None)];
    assert_eq!(labels.map(Result::unwrap), [Some("ssd".into()), Some("big".into()), None, None]);
    assert_refused(x.label(Some("gpu")), Code::Denied, "its labels are ssd, big");
    assert_refused(y.check_label("ssd"), Code::Denied, "its labels are none");
    assert_eq!(Terms::default().check_label("any"), Ok(()));
}

#[test]
fn caps_gather_down_the_tree_and_a_users_own_replaces_everyones() {
    let [half, fifth, tenth] = [0.5, 0.2, 0.1].map(Quota::Fraction);
    let [x, y] = terms(|a, y| {
        (a.maximum, a.max_container, a.masters_share) = (Some(half), Some(tenth), Some(0.25));
        (y.user_maximum, y.max_container) = (Some(tenth), Some(fifth));
        y.users.insert("al".into(), UserConfig { weight: 1.0, maximum: Some(fifth) });
        y.users.insert("bo".into(), UserConfig { weight: 2.0, maximum: None });
    });
    let quotas =
        |terms: &Terms, user| Vec::from_iter(terms.caps_for(user).iter().map(|cap| cap.quota));
    assert_eq!(quotas(&x, "al"), [half]);
    assert_eq!([quotas(&y, "al"), quotas(&y, "bo")], [[half, fifth], [half, tenth]]);
    assert_eq!([&x, &y].map(|terms| terms.max_container.as_ref().unwrap().quota), [tenth, fifth]);
    assert_eq!(y.masters_limit(&Totals([800; _])), Some(Totals([100; _])));
    assert_eq!(Terms::default().masters_limit(&Totals([800; _])), None);
}
