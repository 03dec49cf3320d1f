//! Who may submit, and where their applications go.

use super::{imported, person};
use creel_engine::{Cluster, Standard};
use creel_manager::queues::{Queues, Request};

/// Each case is who submits, the queue that they name, and where it goes, or `refused`.
#[track_caller]
fn check(xml: &str, cases: &[(&str, Option<&str>, &str)]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, xml).unwrap();
    let config = imported(file.path());
    let queues = Queues::new(&config, &mut Cluster::new(config.engine(), Standard).unwrap().0);
    for &(who, queue, expected) in cases {
        let placed =
            queues.place(&person(who), &Request { queue, name: who, ..Request::default() });
        assert_eq!(placed.as_ref().map_or("refused", |p| &p.path), expected, "{who}: {placed:?}");
    }
}

fn capacity(properties: &[(&str, &str)]) -> String {
    let property = |(key, value): &(&str, &str)| {
        format!(
            "<property><name>yarn.scheduler.capacity.{key}</name><value>{value}</value></property>"
        )
    };
    format!("<configuration>{}</configuration>", String::from_iter(properties.iter().map(property)))
}

#[test]
fn a_list_admits_its_own_people_and_its_ancestors() {
    let xml = capacity(&[
        ("root.queues", "team,open,admin"),
        ("root.acl_submit_applications", " ops"),
        ("root.acl_administer_queue", "boss "),
        ("root.team.acl_submit_applications", "ann,bob\u{a0}staff"),
        ("root.open.acl_submit_applications", "*"),
    ]);
    let team = Some("team");
    check(
        &xml,
        &[
            ("bob", team, "root.team"),
            ("cy/staff", team, "root.team"),
            ("di/x/ops", team, "root.team"),
            ("boss", team, "root.team"),
            ("ops/x", team, "refused"),
            ("eve", Some("open"), "root.open"),
            ("eve", Some("admin"), "refused"),
            ("boss", Some("admin"), "root.admin"),
        ],
    );
}

#[test]
fn a_star_on_the_root_does_not_undo_a_list() {
    let xml = r#"<allocations><queue name="root">
        <aclSubmitApps>*</aclSubmitApps><aclAdministerApps>*</aclAdministerApps>
        <queue name="a"><aclSubmitApps>
            ann
        </aclSubmitApps></queue><queue name="b"/></queue></allocations>"#;
    let (a, b) = (Some("a"), Some("b"));
    check(xml, &[("ann/x", a, "root.a"), ("eve", a, "refused"), ("eve", b, "root.b")]);
}

#[test]
fn mappings_make_queues_only_where_yarn_would() {
    let xml = capacity(&[
        ("root.queues", "default,teams"),
        ("root.teams.queues", "red,blue"),
        ("root.teams.blue.queues", "bob"),
        ("root.teams.red.auto-queue-creation-v2.enabled", "true"),
        ("queue-mappings", "u:%user:%primary_group.%user"),
    ]);
    check(
        &xml,
        &[
            ("ann/red", None, "root.teams.red.ann"),
            ("bob/blue", None, "root.teams.blue.bob"),
            ("cy/blue", None, "root.default"),
            ("di/green", None, "root.default"),
            ("ann/red", Some("bob"), "root.teams.blue.bob"),
            ("ann/red", Some("bbo"), "refused"),
        ],
    );
}

#[test]
fn json_rules_keep_their_fallbacks() {
    let rules = r#"{"rules": [
        {"type": "user", "matches": "*", "policy": "setDefaultQueue", "value": "root.spare"},
        {"type": "application", "matches": "etl", "policy": "applicationName"},
        {"type": "group", "matches": "strict", "policy": "user", "fallbackResult": "reject"},
        {"type": "user", "matches": "*", "policy": "secondaryGroup"},
        {"type": "user", "matches": "*", "policy": "user", "fallbackResult": "placeDefault"}]}"#;
    let xml = capacity(&[
        ("root.queues", "ann,etl,ml,spare"),
        ("mapping-rule-format", "json"),
        ("mapping-rule-json", rules),
    ]);
    check(
        &xml,
        &[
            ("etl/strict", None, "root.etl"),
            ("ann/strict", None, "root.ann"),
            ("bob/strict", None, "refused"),
            ("bob/x/y/ml", None, "root.ml"),
            ("bob", None, "root.spare"),
        ],
    );
}

#[test]
fn a_parent_rule_that_may_not_create_needs_its_queue() {
    let xml = r#"<allocations><queue name="red" type="parent"/><queue name="ml"/>
        <queuePlacementPolicy>
          <rule name="nestedUserQueue"><rule name="default" queue="gone" create="false"/></rule>
          <rule name="nestedUserQueue"><rule name="primaryGroup" create="false"/></rule>
          <rule name="secondaryGroupExistingQueue"/>
          <rule name="default"/>
        </queuePlacementPolicy></allocations>"#;
    let cases = [
        ("ann/red", None, "root.red.ann"),
        ("bob/x/ml", None, "root.ml"),
        ("cy/x", None, "root.default"),
    ];
    check(xml, &cases);
}
