//! `Config::check`, with the mistakes that a program can make and the edges of each range.

use creel_manager::{Config, Guarantee, Manager, QueueConfig, Quota, Rule, StartError};
use std::time::Duration;

const DAY: Duration = Duration::from_secs(24 * 3600);

fn changed(change: impl FnOnce(&mut Config)) -> Config {
    let mut config = Config::new(Default::default());
    change(&mut config);
    config
}

fn resources(names: &str) -> Config {
    changed(|config| config.resources = names.split(' ').map(String::from).collect())
}

/// Queues from a list of paths, each with `=FRACTION` after it if it has a guarantee.
fn queues(list: &str) -> Config {
    let queue = |text: &str| match text.split_once('=') {
        Some((path, share)) => QueueConfig {
            guarantee: Guarantee::Fixed(Quota::Fraction(share.parse().unwrap())),
            ..QueueConfig::new(path)
        },
        None => QueueConfig::new(text),
    };
    changed(|config| config.queues = list.split(' ').map(queue).collect())
}

fn queue(change: impl FnOnce(&mut QueueConfig)) -> Config {
    let mut config = queues("root.a");
    change(&mut config.queues[0]);
    config
}

fn nested(depth: usize) -> Config {
    queues(&Vec::from_iter((1..=depth).map(|n| format!("root{}", ".a".repeat(n)))).join(" "))
}

/// One rule, over `root.a` and the leaves `root.a.b` and `root.c`.
fn rule(pattern: &str, create: bool) -> Config {
    let rule = Rule { queue: Some(pattern.into()), create, ..Rule::default() };
    Config { rules: vec![rule], ..queues("root.a root.a.b root.c") }
}

/// A guarantee of 100 MiB, under a maximum that limits one resource.
fn bounded(resource: usize, most: u64) -> Config {
    let only = |at, amount| Quota::Amounts(std::array::from_fn(|r| (r == at).then_some(amount)));
    queue(|queue| {
        (queue.guarantee, queue.maximum) =
            (Guarantee::Fixed(only(0, 100)), Some(only(resource, most)))
    })
}

#[test]
fn a_manager_starts_with_settings_at_the_edge_of_what_is_allowed() {
    for config in [
        changed(|config| config.max_attempts = 1000),
        changed(|config| config.locality_delay = Duration::ZERO),
        changed(|config| config.node_expiry = config.heartbeat * 2),
        changed(|config| config.container_expiry = DAY * 30),
        resources("a b c d e f"),
        // As floats, these add up to a little over 1.
        queues("root.a=0.11 root.b=0.56 root.c=0.33"),
        queues("root.a=0.6 root.a.b=0.6 root.c=0.4"),
        queue(|queue| queue.weight = 0.001),
        queue(|queue| queue.weight = 1e6),
        nested(creel_engine::MAX_DEPTH),
        bounded(0, 100),
        bounded(1, 1),
        rule("b", false),
        rule("root.a.{user}", false),
        rule("{group}.x-{user}", false),
        rule("a.new.{user}", true),
        queue(|queue| (queue.default_time, queue.max_time) = (Some(DAY), Some(DAY))),
        queue(|queue| (queue.labels, queue.default_label) = (Some(vec![]), Some("".into()))),
    ] {
        let dir = tempfile::tempdir().unwrap();
        let started = Manager::start(Config { dir: dir.path().into(), ..config.clone() });
        assert!(started.is_ok(), "{started:?} for {config:?}");
    }
}

#[test]
fn each_mistake_names_its_setting_and_remedy() {
    for (config, expected) in [
        (changed(|config| config.shards = 65), "shards: use from 1 to 64"),
        (changed(|config| config.max_attempts = 0), "max_attempts: use from 1"),
        (changed(|config| config.max_attempts = 1001), "max_attempts: use from 1 to 1000"),
        (changed(|config| config.max_apps = 0), "max_apps: use 1 or more"),
        (changed(|config| config.max_finished_apps = 0), "max_finished_apps: use 1 or more"),
        (changed(|config| config.heartbeat = Duration::ZERO), "heartbeat: use at least 1ms"),
        (changed(|config| config.heartbeat = Duration::MAX), "heartbeat: use at most 30 days"),
        (changed(|config| config.locality_delay = DAY * 31), "locality_delay: use at most"),
        (
            changed(|config| config.master_expiry = config.heartbeat),
            "master_expiry: use at least 2s",
        ),
        (changed(|config| config.container_expiry = Duration::ZERO), "container_expiry: use at"),
        (resources("a b c d e f g"), "resources: name at most 6"),
        (resources("gpu gpu"), "resources: gpu already counts"),
        (resources("cpu"), "resources: cpu already counts"),
        (resources("a/b"), "resources: spell \"a/b\" with letters"),
        (resources(""), "resources: spell \"\" with letters"),
        (queues("root"), "queue root: path: write root.NAME"),
        (queues("a"), "queue a: path: write root.NAME"),
        (queues("root..a"), "queue root..a: path: write root.NAME"),
        (queues("root.a.b root.a"), "queue root.a.b: path: define root.a before it"),
        (queues("root.a root.a"), "queue root.a: path: it is defined twice"),
        (nested(creel_engine::MAX_DEPTH + 1), "path: nest queues at most"),
        (queue(|queue| queue.weight = f64::NAN), "queue root.a: weight: "),
        (queue(|queue| queue.weight = f64::INFINITY), "queue root.a: weight: "),
        (queues("root.a=NaN"), "queue root.a: guarantee: use from 0% to 100%"),
        (queues("root.a=-0.1"), "queue root.a: guarantee: use from 0% to 100%"),
        (queues("root.a root.a.b=0.6 root.c=0.5"), "under root are guaranteed 110.0%"),
        (bounded(0, 99), "queue root.a: guarantee: it is above the queue's maximum"),
        (changed(|config| config.preemption_notice = DAY * 31), "preemption_notice: use at most"),
        (changed(|config| config.admins.users = vec![" al".into()]), "admins: \" al\" is not one"),
        (
            changed(|config| config.root.maximum = Some(Quota::Fraction(0.5))),
            "root: maximum: root has",
        ),
        (
            changed(|config| config.root.by_user = Some(true)),
            "root: by_user: this queue has queues",
        ),
        (queue(|queue| queue.masters_share = Some(1.5)), "masters_share: use from 0% to 100%"),
        (queue(|queue| queue.max_time = Some(Duration::ZERO)), "max_time: use from 1ms"),
        (queue(|queue| queue.default_time = Some(Duration::MAX)), "default_time: use from 1ms"),
        (queue(|queue| queue.labels = Some(vec!["a,b".into()])), "labels: spell"),
        (rule("a", false), "placement rule 1: queue: root.a has queues beneath it"),
        (rule("root.b", false), "there is no queue root.b"),
        (rule("d.{user}", false), "there is no queue root.d"),
        (rule("c.{user}", true), "root.c is a leaf"),
        (rule("{usr}", true), "is not a path"),
        (rule("", true), "is not a path"),
        (rule(&["a"; 33].join("."), true), "nest queues at most"),
    ] {
        let message = config.check().expect_err(expected).to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_manager_with_a_bad_setting_makes_nothing() {
    let home = tempfile::tempdir().unwrap();
    let dir = home.path().join("cluster");
    let started = Manager::start(Config { shards: 0, ..Config::new(dir.clone()) });
    assert!(matches!(started, Err(StartError::Config(error)) if error.0[0].key == "shards"));
    assert!(!dir.exists());
}

#[test]
fn every_mistake_is_found_once() {
    let mut config = queues("root.a! root.a!.b root.c=2 root.d=0.5 root.d.x=0.7 root.d.y=0.7");
    config.shards = 0;
    config.rules = vec![Rule::default(), Rule { reject: true, create: true, ..Rule::default() }];
    let keys = Vec::from_iter(config.check().unwrap_err().0.iter().map(|error| error.key));
    assert_eq!(keys, ["shards", "path", "guarantee", "guarantee", "queue", "create"]);
}
