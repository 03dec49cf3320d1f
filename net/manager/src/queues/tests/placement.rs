use super::*;

fn rig<const N: usize>(queues: &str, rules: [Rule; N]) -> Rig {
    Rig::new(&Config { rules: rules.into(), ..tree(queues) })
}

#[test]
fn a_name_is_a_path_or_the_end_of_only_one() {
    let rig = rig("a a.x a.y b b.x y default", []);
    for (name, path) in
        [("", "root.default"), ("a.x", "root.a.x"), ("root.b.x", "root.b.x"), ("y", "root.y")]
    {
        assert_eq!(rig.place("al", name).unwrap(), path);
    }
    assert_refused(rig.place("al", "x"), Code::Invalid, "one of root.a.x, root.b.x");
    for name in ["a", "root", "efault", ".x", "x.", "root.x"] {
        assert_refused(rig.place("al", name), Code::NotFound, "root.default");
    }
}

#[test]
fn with_no_name_there_is_the_only_configured_leaf() {
    assert_eq!(rig("", []).place("al", "").unwrap(), "root.default");
    assert_eq!(rig("a a.b", []).place("al", "").unwrap(), "root.a.b");
    assert_refused(rig("a b", []).place("al", ""), Code::Invalid, "no default queue");
    let mut rig = rig("u/", [Rule { users: names("al"), ..making("u.{user}") }]);
    assert_refused(rig.place("bo", ""), Code::Invalid, "no placement rule");
    rig.submit("al", "");
    assert_refused(rig.place("bo", ""), Code::Invalid, "no default queue");
}

#[test]
fn the_first_rule_that_decides_wins() {
    let rig = rig(
        "default a b c ml",
        [
            Rule { users: names("eve"), reject: true, ..Rule::default() },
            Rule { users: names("al bo"), groups: names("ops"), ..to("a") },
            Rule { names: names("nightly"), ..to("root.b") },
            to("{requested}"),
            to("{group}"),
        ],
    );
    assert_refused(rig.place("eve", "c"), Code::Denied, "rule 1 rejects");
    for (who, name, path) in [
        ("al ml ops", "c", "root.a"),
        ("al ml", "c", "root.c"),
        ("cy ops", "c", "root.c"),
        ("al ml", "", "root.ml"),
        ("al staff ml", "", "root.default"),
        ("al", "", "root.default"),
    ] {
        assert_eq!(rig.place(who, name).unwrap(), path, "{who} {name}");
    }
    let nightly = Request { name: "nightly", ..naming("c") };
    assert_eq!(rig.queues.place(&person("al"), &nightly).unwrap().path, "root.b");
    assert_refused(rig.place("al", "absent"), Code::NotFound, "absent");
}

#[test]
fn a_misspelt_queue_does_not_fall_through_to_a_later_rule() {
    let reject = Rule { reject: true, ..Rule::default() };
    for later in [to("default"), to("{group}"), making("u.{user}"), reject] {
        let rig = rig("default ml u/", [to("{requested}"), later]);
        for name in ["mll", "u", "u.bo"] {
            assert_refused(rig.place("al ml", name), Code::NotFound, "root.default, root.ml");
        }
    }
}

#[test]
fn an_absent_queue_is_accepted_if_a_rule_makes_it_or_none_looks_for_it() {
    let own = rig("default u/", [to("{requested}"), making("u.{user}")]);
    for name in ["al", "u.al", "root.u.al"] {
        assert_eq!(own.place("al", name).unwrap(), "root.u.al");
    }
    let barred = Rule { users: names("eve"), reject: true, ..Rule::default() };
    let any = rig("default u/", [to("{requested}"), barred, making("u.{requested}")]);
    assert_eq!(any.place("al", "new").unwrap(), "root.u.new");
    assert_refused(any.place("eve", "new"), Code::NotFound, "root.default");

    let overriding = rig("default ml", [to("{group}"), to("{requested}")]);
    assert_eq!(overriding.place("al ml", "absent").unwrap(), "root.ml");
    // The rules, and not the submitter, still decide about a queue that exists.
    let confined = rig("default ml u/", [to("u.{requested}"), to("default")]);
    assert_eq!(confined.place("al", "ml").unwrap(), "root.default");
}

#[test]
fn a_secondary_group_picks_a_queue_that_exists_and_never_makes_one() {
    let rig = rig(
        "default main ml ops/",
        [making("{secondary_group}"), making("{secondary_group}.{user}")],
    );
    assert_eq!(rig.place("al main staff ml", "").unwrap(), "root.ml");
    assert_eq!(rig.place("al main staff ops", "").unwrap(), "root.ops.al");
    assert_eq!(rig.place("al main staff", "").unwrap(), "root.default");
}

#[test]
fn a_made_leaf_has_the_template_and_exists_only_once_entered() {
    let mut config = Config {
        rules: vec![making("teams.{group}.{user}")],
        ..tree("teams/ x x.teams x.teams.ml x.teams.ml.al")
    };
    let template = config.queues[0].template.as_mut().unwrap();
    (template.weight, template.maximum) = (3.0, Some(Quota::Fraction(0.1)));
    let mut rig = Rig::new(&config);
    let before = rig.paths();
    let placed = rig.queues.place(&person("al ml"), &naming("")).unwrap();
    assert_eq!(placed.terms.caps[0].name, "the maximum of queue root.teams.ml.al");
    assert_eq!(rig.paths(), before);

    let seat = rig.submit("al ml", "");
    assert_eq!(rig.submit("al ml", ""), seat);
    rig.submit("bo ml", "");
    assert!(rig.paths().starts_with("teams teams.ml teams.ml.al teams.ml.bo x "));
    assert_eq!([rig.queue("teams.ml").config.weight, rig.queue("bo").config.weight], [1.0, 3.0]);
    assert_eq!(rig.queues[seat.queue].terms.caps[0].queue, seat.queue);
    assert_eq!(rig.queue("teams").apps, 3);
    rig.engine.add_app(rig.queues[seat.queue].engine, seat.user).unwrap();
}

#[test]
fn any_users_name_becomes_one_name_in_a_path() {
    let rig = rig("", [making("{user}")]);
    for (who, path) in [
        ("jo.doe", "root.jo_dot_doe"),
        ("jo@corp", "root.jo_40_corp"),
        ("{group}", "root._7b_group_7d_"),
        ("root", "root.root"),
    ] {
        assert_eq!(rig.place(who, "").unwrap(), path);
    }
}

#[test]
fn a_requested_queue_is_made_only_where_one_can_be() {
    let rig = rig("a a.b", [making("{requested}")]);
    assert_eq!(rig.place("al", "b").unwrap(), "root.a.b");
    assert_eq!(rig.place("al", "root.a.c").unwrap(), "root.a.c");
    for name in ["a", "root", "a.b.c"] {
        assert_refused(rig.place("al", name), Code::NotFound, "no leaf queue");
    }
    for name in ["a..c", "c.", "{user}", "c d", &"x".repeat(256), &["x"; 33].join(".")] {
        assert_refused(rig.place("al", name), Code::Invalid, "cannot make");
    }
}

#[test]
fn made_queues_are_limited_until_a_refresh_removes_the_idle() {
    let config = Config { rules: vec![making("u.{user}")], ..tree("u/") };
    let mut rig = Rig::new(&config);
    let seats = Vec::from_iter((0..MAX_MADE).map(|user| rig.submit(&format!("u{user}"), "")));
    assert_refused(rig.place("al", ""), Code::Limit, "limit of 1000");
    rig.submit("u0", "");
    rig.queues.leave(seats[7]);
    assert_eq!(rig.queues.refresh(&config, &mut rig.engine).unwrap().removed, ["root.u.u7"]);
    rig.submit("al", "");
    assert_refused(rig.place("u7", ""), Code::Limit, "limit of 1000");
}
