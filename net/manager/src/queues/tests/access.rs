use super::*;
use crate::Groups;

#[test]
fn the_nearest_submit_list_binds_and_admins_add_up() {
    let mut config = Config { admins: users("boss"), ..tree("a a.x a.y a.z b") };
    config.root.submit = Some(users("*"));
    config.queues[0].submit = Some(Acl { users: names("al"), groups: names("ml") });
    config.queues[0].admin = users("ann");
    config.queues[2].submit = Some(users("bo"));
    config.queues[2].admin = Acl { users: Vec::new(), groups: names("ops") };
    config.queues[3].submit = Some(Acl::default());
    let rig = Rig::new(&config);
    for (who, submits, administers) in [
        ("al", "x b", ""),
        ("bo", "y b", ""),
        ("cy staff ml", "x b", ""),
        ("ml al", "b", ""),
        ("di ops", "y b", "y"),
        ("ann", "x y z b", "x y z"),
        ("boss", "x y z b", "x y z b"),
    ] {
        let those = |may: &dyn Fn(&str) -> bool| {
            Vec::from_iter(["x", "y", "z", "b"].into_iter().filter(|q| may(q))).join(" ")
        };
        assert_eq!(those(&|queue| rig.place(who, queue).is_ok()), submits, "{who}");
        assert_eq!(
            those(&|q| rig.queues.administers(&person(who), rig.number(q))),
            administers,
            "{who}"
        );
    }
    assert_refused(rig.place("bo", "x"), Code::Denied, "submit list of root.a has");
    assert!(rig.queues.is_admin(&Person { privileged: true, ..person("root") }));
    assert!(!rig.queues.is_admin(&person("ann")));
}

#[test]
fn a_queue_yet_to_be_made_is_as_closed_as_it_would_be() {
    let with = |change: fn(&mut QueueConfig)| {
        let mut config = Config { rules: vec![making("u.{user}")], ..tree("u/") };
        change(&mut config.queues[0]);
        Rig::new(&config).place("al", "")
    };
    fn template(queue: &mut QueueConfig) -> &mut QueueConfig {
        queue.template.as_mut().unwrap()
    }
    assert_refused(with(|u| u.submit = Some(users("bo"))), Code::Denied, "may not submit");
    assert_refused(with(|u| template(u).submit = Some(users("bo"))), Code::Denied, "may not");
    assert_refused(with(|u| u.stopped = true), Code::Denied, "root.u is stopped");
    assert_refused(with(|u| template(u).stopped = true), Code::Denied, "root.u.al is stopped");
    assert_refused(with(|u| template(u).max_apps = Some(0)), Code::Limit, "max_apps is 0");
    assert!(with(|u| (u.submit, template(u).admin) = (Some(users("")), users("al"))).is_ok());
}

#[test]
fn a_stopped_queue_drains_with_all_beneath_it() {
    let mut rig = Rig::new(&tree("a a.x a.y b"));
    let seat = rig.submit("al", "x");
    rig.stop("a", true).unwrap();
    use QueueState::{Draining, Running, Stopped};
    assert_eq!(["a", "x", "y", "b"].map(|q| rig.state(q)), [Draining, Draining, Stopped, Running]);
    assert_refused(rig.place("al", "y"), Code::Denied, "start-queue root.a`");
    assert_refused(rig.stop("x", false), Code::Invalid, "beneath root.a");
    assert_eq!(rig.queues.hold(seat), None);
    rig.queues.leave(seat);
    assert_eq!(rig.state("a"), Stopped);
    rig.stop("y", true).unwrap();
    rig.stop("a", false).unwrap();
    assert_eq!(["x", "y"].map(|q| rig.state(q)), [Running, Stopped]);
}

#[test]
fn groups_are_needed_only_if_a_setting_names_them() {
    let needs = |change: fn(&mut Config, Acl)| {
        let mut config =
            Config { rules: vec![making("{user}")], admins: users("al"), ..tree("a/") };
        change(&mut config, Acl { users: Vec::new(), groups: names("ml") });
        config.uses_groups()
    };
    assert!(!needs(|_, _| {}));
    assert!(needs(|config, acl| config.admins = acl));
    assert!(needs(|config, acl| config.root.admin = acl));
    assert!(needs(|config, acl| config.queues[0].template.as_mut().unwrap().submit = Some(acl)));
    assert!(needs(|config, acl| config.rules[0].groups = acl.groups));
    assert!(needs(|config, _| config.rules.push(to("{secondary_group}"))));
}

#[test]
fn the_systems_groups_are_those_that_id_prints() {
    let id = std::process::Command::new("id").args(["-Gn", "root"]).output().unwrap();
    assert_eq!(Groups::System.of("root").unwrap(), names(str::from_utf8(&id.stdout).unwrap()));
    assert_eq!(Groups::System.of("no such user").unwrap(), names(""));
}
