//! That each key lands in its own field. `tests/config.rs` has the errors.

use super::Settings;
use creel_manager::{
    Acl, Config, Guarantee, Order, Placement, QueueConfig, Quota, Rule, UserConfig,
};
use std::fs;
use std::path::Path;
use std::time::Duration;

fn read(text: &str) -> Settings {
    Settings::from_text(Path::new(""), Path::new("c.toml"), text).unwrap()
}

fn names(list: &str) -> Vec<String> {
    list.split_whitespace().map(String::from).collect()
}

fn paths(config: &Config) -> String {
    Vec::from_iter(config.queues.iter().map(|queue| queue.path.as_str())).join(" ")
}

#[test]
fn yarns_own_file_is_one_error() {
    let xml = "<?xml version=\"1.0\"?>\n<configuration>\n</configuration>\n";
    let error = Settings::from_text(Path::new(""), Path::new("c.xml"), xml).err().unwrap();
    let expected = "c.xml:1: this is XML, not TOML; `creel import` converts YARN's files";
    assert_eq!(error.to_string(), expected);
}

#[test]
fn a_queues_keys() {
    let text = r#"
        [manager]
        resources = ["disk", "gpu"]
        [queues.a]
        weight = 2.5
        guarantee = "Weight"
        maximum = { gpu = 1.5, disk = 3 }
        user_maximum = "25 %"
        max_container.mem = "8G"
        order = "FAIR"
        by_user = false
        preemptable = false
        max_apps = 1_000
        max_running = 10
        user_max_running = 2
        masters_share = "12.5%"
        default_priority = +3
        best_priority = -10
        default_time = "1h"
        max_time = "2d"
        labels = ["ssd", "big"]
        default_label = "ssd"
        submit = { users = "alice", groups = ["ml", "ops"] }
        admin = "*"
        state = "stopped"
        users.alice = { weight = 2, maximum = "50%" }
    "#;
    let amounts = |first: &[_]| Quota::Amounts(std::array::from_fn(|r| *first.get(r)?));
    let alice = UserConfig { weight: 2.0, maximum: Some(Quota::Fraction(0.5)) };
    let expected = QueueConfig {
        path: "root.a".into(),
        weight: 2.5,
        guarantee: Guarantee::ByWeight,
        maximum: Some(amounts(&[None, None, Some(3), Some(1500)])),
        user_maximum: Some(Quota::Fraction(0.25)),
        max_container: Some(amounts(&[Some(8192)])),
        order: Order::Memory,
        by_user: Some(false),
        preemptable: false,
        max_apps: Some(1000),
        max_running: Some(10),
        user_max_running: Some(2),
        masters_share: Some(0.125),
        default_priority: Some(3),
        best_priority: Some(-10),
        default_time: Some(Duration::from_hours(1)),
        max_time: Some(Duration::from_hours(48)),
        labels: Some(names("ssd big")),
        default_label: Some("ssd".into()),
        submit: Some(Acl { users: names("alice"), groups: names("ml ops") }),
        admin: Acl { users: names("*"), groups: Vec::new() },
        stopped: true,
        users: [("alice".into(), alice)].into(),
        template: None,
    };
    assert_eq!(read(text).manager.queues, [expected]);
}

#[test]
fn the_other_sections_keys() {
    let Settings { manager, agent, .. } = read(
        r#"
        manager = { placement = "pack", reservations = false, preemption = false, preemption_notice = "3s", admins.groups = ["ops"], shared_labels = ["ssd"], user_max_running = 5 }
        agent = { label = "ssd", gpu_model = "A100" }
        users."jo.doe".max_running = 10
        [[placement]]
        users = ["a"]
        groups = ["b"]
        names = ["c"]
        queue = "{user}"
        create = true
        [[placement]]
        reject = true
        [queues]
        order = "fair"
        template = { weight = 3 }
        "#,
    );
    assert_eq!(manager.placement, Placement::Pack);
    assert!(!manager.reservations && !manager.preemption);
    assert_eq!(manager.preemption_notice, Duration::from_secs(3));
    assert_eq!((manager.admins.groups, manager.shared_labels), (names("ops"), names("ssd")));
    assert_eq!((manager.user_max_running, manager.max_running_by_user["jo.doe"]), (Some(5), 10));
    assert_eq!((agent.label.unwrap(), agent.gpu_model.unwrap()), ("ssd".into(), "A100".into()));
    let (users, groups, queue) = (names("a"), names("b"), Some("{user}".into()));
    let first = Rule { users, groups, names: names("c"), queue, create: true, reject: false };
    assert_eq!(manager.rules, [first, Rule { reject: true, ..Rule::default() }]);
    assert_eq!((manager.root.order, manager.root.template.unwrap().weight), (Order::Memory, 3.0));
}

#[test]
fn a_queue_may_be_called_as_a_key_is() {
    for (text, expected) in [
        ("[queues.users.alice]\nweight = 2", "root.users root.users.alice"),
        ("[queues.a.users]\n[queues.a.users.bo]", "root.a root.a.users root.a.users.bo"),
        (
            "[queues.admin]\nweight = 2\n[queues.state]\n[queues.submit]",
            "root.admin root.state root.submit",
        ),
        ("[queues.a.admin]\nusers = ['bo']\n[queues.a.maximum]\ncpus = 1", "root.a"),
        ("[queues]\nadmin = '*'\n[queues.'root.admin'.x]", "root.admin root.admin.x"),
        ("[queues.'root.a.template']\n[queues.a]", "root.a root.a.template"),
    ] {
        assert_eq!(paths(&read(text).manager), expected, "{text}");
    }
}

#[test]
fn a_refresh_reads_the_file_and_its_groups_again() {
    let dir = tempfile::tempdir().unwrap();
    let (file, groups) = (dir.path().join("c.toml"), dir.path().join("groups"));
    fs::write(&file, "[queues.old]").unwrap();
    let reload = Settings::load(dir.path(), Some(&file)).unwrap().manager.reload.unwrap().0;

    fs::write(&file, "[manager]\ngroups_file = 'groups'\n[queues.new]").unwrap();
    fs::write(&groups, "\u{feff}# who\r\nops:x:7:bo,al\r\n\r\n,,\r\nnone:x:8:\r\nml : al; al cy,")
        .unwrap();
    let config = reload().unwrap();
    assert_eq!(paths(&config), "root.new");
    for (user, groups) in [("al", "ops ml"), ("bo", "ops"), ("cy", "ml"), ("di", "")] {
        assert_eq!(config.groups.of(user).unwrap(), names(groups));
    }

    fs::write(&file, "[queues.a]\nweight = 0\nzzz = 1").unwrap();
    assert_eq!(reload().unwrap_err().lines().count(), 2);
}

#[test]
fn a_groups_member_must_be_a_name_that_a_user_could_have() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("c.toml");
    fs::write(&file, "[manager]\ngroups_file = 'groups'").unwrap();
    for member in ["*", "@ml", "<b>al</b>", "'al'"] {
        fs::write(dir.path().join("groups"), format!("ml: bo\nops: bo, {member}\n")).unwrap();
        let error = Settings::load(dir.path(), Some(&file)).err().unwrap().to_string();
        assert!(error.contains(&format!("groups:2: {member:?} cannot name a user")), "{error}");
    }
}

#[test]
fn a_file_system_needs_a_keytab_its_name_nodes_and_their_principal() {
    let listed = "[manager.hadoop.file_systems.main]\nnamenodes = 'a, b:9000'\n";
    let (keytab, principal) = ("[manager.kerberos]\nkeytab = 'k'\n", "principal = 'nn/_HOST'\n");
    let main = &read(&[listed, principal, keytab].concat()).manager.hadoop.file_systems[0];
    assert_eq!((&*main.name, &*main.principal), ("main", "nn/_HOST"));
    assert_eq!(main.namenodes, names("a:8020 b:9000"));
    for (parts, words) in [([listed, principal], "a keytab"), ([listed, keytab], "a principal")] {
        let error = Settings::from_text(Path::new(""), Path::new("c.toml"), &parts.concat());
        let error = error.err().unwrap().to_string();
        assert!(error.starts_with("c.toml:1: ") && error.contains(words), "{error}");
    }
}
