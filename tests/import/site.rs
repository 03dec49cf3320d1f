//! `yarn-site.xml`, and the choice of scheduler.

use crate::{capacity, fair, import, refused, run, site};

const FIFO: &str = "resourcemanager.scheduler.class=FifoScheduler";

#[test]
fn the_daemons_settings_are_carried_and_the_rest_explained() {
    import(&[site(&format!(
        "{FIFO}
         nodemanager.resource.memory-mb=245760
         nodemanager.resource.cpu-vcores=-1
         nodemanager.resource-plugins.gpu.allowed-gpu-devices=0:0,1:1
         nodemanager.sleep-delay-before-sigkill.ms=250
         nodemanager.node-labels.provider.configured-node-partition=ssd
         resourcemanager.nodemanagers.heartbeat-interval-ms=15000
         nm.liveness-monitor.expiry-interval-ms=600000
         resourcemanager.am.max-attempts=4
         admin.acl=yarn,hdfs ops
         nodemanager.vmem-pmem-ratio=4
         resourcemanager.ha.enabled=true
         federation.enabled=false
         scheduler.minimun-allocation-mb=500
         nodemanager.helth-checker.scripts=a
         frobnicate=1"
    ))])
    .is(r#"
        agent = { mem = "240G", resources = { gpu = 2 }, grace = "250ms", label = "ssd" }
        queues.default.order = "fifo"
        [manager]
        heartbeat = "15s"
        node_expiry = "10m"
        master_expiry = "45s"
        max_attempts = 4
        resources = ["gpu"]
        admins = { users = ["hdfs", "yarn"], groups = ["ops"] }"#)
    .says("cpu-vcores", "not needed", "detects")
    .says("vmem-pmem-ratio", "not needed", "virtual memory")
    .says("ha.enabled", "not supported", "one manager")
    .says("federation.enabled", "not needed", "turns off")
    .says("minimun-allocation-mb", "unknown", "did you mean yarn.scheduler.minimum-allocation-mb?")
    .says("checker.scripts", "unknown", "did you mean yarn.nodemanager.health-checker.scripts?")
    .says("frobnicate", "unknown", "ignored");
}

#[test]
fn what_hadoops_containers_need_is_carried_or_built_in() {
    let settings = |services| {
        import(&[site(&format!(
            "{FIFO}
             am.liveness-monitor.expiry-interval-ms=300000
             nodemanager.env-whitelist=JAVA_HOME, TZ
             nodemanager.aux-services={services}"
        ))])
    };
    settings("mapreduce_shuffle")
        .is(r#"
        agent.pass_env = ["JAVA_HOME", "TZ"]
        manager = { master_expiry = "5m", polling_expiry = "5m" }
        queues.default.order = "fifo""#)
        .says("aux-services", "not needed", "every agent");
    settings("mapreduce_shuffle,spark_shuffle").says("aux-services", "not supported", "tracking");
}

#[test]
fn proxy_users_come_from_core_site_unless_yarn_overrides_them() {
    let core = "hue.hosts=gateway.invalid, 10.0.4.0/24
        hue.groups=*
        oozie.web.hosts=*
        oozie.web.users=ann
        hive.users=*";
    let yarn = format!(
        "{FIFO}
         resourcemanager.proxyuser.oozie.web.users=ann,bob
         resourcemanager.delegation.token.max-lifetime=2592000000"
    );
    import(&[("core-site.xml", crate::properties("hadoop.proxyuser.", core)), site(&yarn)])
        .is(r#"
        manager.delegation_life = "30d"
        queues.default.order = "fifo"
        proxies.hue = { groups = ["*"], hosts = ["gateway.invalid", "10.0.4.0/24"] }
        proxies."oozie.web" = { users = ["ann", "bob"], hosts = ["*"] }"#)
        .says("hadoop.proxyuser.oozie.web.users", "not needed", "overrides")
        .says("hive.users", "not needed", "nobody");
}

#[test]
fn only_the_scheduler_in_use_is_read() {
    let (queues, pools) =
        (capacity("root.queues=c\nroot.c.capacity=100"), fair(r#"<queue name="f"/>"#));
    let by_default = import(&[queues.clone(), pools.clone()]);
    assert!(by_default.text.contains("[queues.c]") && !by_default.text.contains("[queues.f]"));
    by_default.says("<allocations>", "not needed", "the capacity scheduler is in use");

    let named = site(
        "resourcemanager.scheduler.class=org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler
         scheduler.fair.allocation.file=${HADOOP_CONF_DIR}/pools.xml",
    );
    let by_name = import(&[named.clone(), queues, ("pools.xml", pools.1)]);
    assert!(by_name.text.contains("[queues.f]") && !by_name.text.contains("[queues.c]"));
    by_name.says("root.c.capacity", "not needed", "the fair scheduler is in use");
    import(&[named]).says("allocation.file", "not supported", "no queue is imported");
}

#[test]
fn one_file_of_any_name_is_imported_with_a_report_for_people() {
    let text = site("nodemanager.resource.cpu-vcores=4\nodd\u{9b}key=1").1;
    let output = run(&[("node.xml", text)], &["node.xml"]);
    assert!(String::from_utf8(output.stdout).unwrap().contains("[agent]\ncpus = 4\n"));
    let report = String::from_utf8(output.stderr).unwrap();
    for line in [
        "carried over:\n  node.xml:2: yarn.nodemanager.resource.cpu-vcores: agent.cpus = 4\n",
        "unknown:\n  node.xml:3: yarn.odd\\u{9b}key: it is ignored\n",
        "1 carried over, 0 not needed, 0 not supported, 1 unknown\n",
    ] {
        assert!(report.contains(line), "{report}");
    }
}

#[test]
fn the_lists_of_nodes_are_found_beside_the_files() {
    let imported = import(&[
        site(&format!(
            "{FIFO}
             resourcemanager.nodes.include-path=/nowhere/yarn.include
             resourcemanager.nodes.exclude-path=/nowhere/yarn.exclude
             resourcemanager.nodemanager-graceful-decommission-timeout-secs=600"
        )),
        ("yarn.exclude", "node1".into()),
    ]);
    imported
        .says("include-path", "not supported", "no such file")
        .says("exclude-path", "carried over", "exclude_file")
        .says("timeout-secs", "carried over", "exclude_deadline = \"10m\"");
}

#[test]
fn a_refusal_names_the_setting_behind_a_line_that_it_only_implies() {
    for (setting, fault) in [
        ("resource-types=fine,odd'one", "letters, digits"),
        ("resource-types=a,b,c,d,e,f,g", "name at most"),
        ("nodemanager.resource-type.odd'one=1", "letters, digits"),
        ("resourcemanager.nodemanagers.heartbeat-interval-ms=2000000000", "an hour"),
    ] {
        let (key, _) = setting.split_once('=').unwrap();
        refused(&[site(&format!("{FIFO}\n{setting}"))], &["yarn-site.xml:3: ", key, fault]);
    }
}

#[test]
fn a_fault_in_a_list_of_nodes_is_shown_at_its_own_line() {
    let site = || site(&format!("{FIFO}\nresourcemanager.nodes.exclude-path=yarn.exclude"));
    for (list, place) in [
        ("node1:8041", "yarn.exclude:1: "),
        ("node1\nnode2\nnode3\nnode4:8041", "yarn.exclude:4: "),
        ("<hosts>\n\n<host><name>node1:8041</name></host></hosts>", "yarn.exclude:3: "),
    ] {
        refused(&[site(), ("yarn.exclude", list.into())], &[place, "not a node's name"]);
    }
}

#[test]
fn settings_on_one_line_are_reported_in_the_order_of_their_keys() {
    let (name, text) = site(&String::from_iter(('a'..='h').rev().map(|key| format!("{key}=1\n"))));
    let imported = import(&[(name, text.replace('\n', "")), capacity("root.queues=a")]);
    let keys = imported.report.iter().filter(|row| row["verdict"] == "unknown");
    let keys = Vec::from_iter(keys.map(|row| row["key"].as_str().unwrap()));
    assert_eq!(keys, Vec::from_iter(('a'..='h').map(|key| format!("yarn.{key}"))));
}
