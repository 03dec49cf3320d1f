//! Closing nodes: drains, and the include and exclude lists.

use crate::cluster::{Cluster, holding};
use crate::site::{Site, eventually, finish};
use creel_client::{Event, Request};
use creel_wire::Size;
use serde_json::{Value, json};
use std::fs;
use std::time::{Duration, SystemTime};

on_one_shard_and_four! {
    a_deadline_costs_neither_a_retry_nor_an_attempt,
    a_drain_with_no_deadline_waits_and_jobs_wait_for_its_end,
    masters_are_told_the_deadline,
    the_lists_drain_and_refuse_nodes_and_a_faulty_one_changes_nothing,
}

fn node(cluster: &Cluster, name: &str) -> Value {
    let nodes = cluster.creel("nodes --json").json();
    nodes.as_array().unwrap().iter().find(|node| node["name"] == name).unwrap().clone()
}

fn a_deadline_costs_neither_a_retry_nor_an_attempt(shards: u16) {
    let cluster = Cluster::with_config(shards, 2, "[manager]\nmax_attempts = 1");
    let run = cluster.start("-n 4", &format!("echo on $NM_HOST; {}", holding("began")));
    cluster.await_lines("began", 4);
    let victim = cluster.app("1").attempts[0].node.clone().unwrap();
    let drained = cluster.creel(&format!("admin drain {victim} --deadline 200ms --wait --json"));
    assert_eq!(drained.json()[0]["state"], "drained");
    cluster.let_go("began");
    let ran = finish(run);
    assert!(ran.err.contains("drain 2 times, at no cost in retries"), "{ran:?}");
    ran.ok();
    let began = cluster.await_lines("began", 6);
    assert_eq!((began.len(), began.iter().filter(|node| **node == victim).count()), (6, 2));
    let app = cluster.creel("status 1 --json").json();
    let seen =
        [&app["outcomes"]["drained"], &app["outcomes"]["succeeded"], &app["attempts"][0]["cause"]];
    assert_eq!(json!(seen), json!([2, 4, "drained"]));
    assert_eq!(cluster.creel("logs 1").ok().matches(&victim).count(), 2);
    cluster.assert_idle();
}

fn a_drain_with_no_deadline_waits_and_jobs_wait_for_its_end(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    let first = cluster.hold("first", "", 1);
    cluster.creel("admin drain n m").fails(1, &["no node is called \"m\""]);
    cluster.creel("admin drain n --deadline 5").fails(2, &["a time with a unit"]);
    let mut drain = cluster.command("admin drain n --wait --reason");
    let mut drain = drain.arg("new\x1b[2J disk").spawn().unwrap();
    eventually("the drain", || (node(&cluster, "n")["state"] == "draining").then_some(()));
    let second = cluster.hold("second", "", 0);
    cluster.await_reason(&second, "nodes_closed", &["is draining: new\\u{1b}[2J disk."]);
    assert!(cluster.creel("nodes").ok().contains("new\\u{1b}[2J disk"));
    assert!(drain.try_wait().unwrap().is_none());
    cluster.let_go("first");
    cluster.creel(&format!("wait {first}")).ok();
    assert!(finish(drain).err.ends_with("node n is drained\n"));

    cluster.creel("admin resume n").ok();
    cluster.let_go("second");
    cluster.creel(&format!("wait {second}")).ok();
}

fn masters_are_told_the_deadline(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    let mut master = cluster.master();
    master.ask(Request::new(Size::new(64, 1000)));
    while !matches!(master.next_event().unwrap(), Event::Granted(_)) {}
    cluster.creel("admin drain n --deadline 1h").ok();
    let deadline = loop {
        if let Event::Draining(_, deadline) = master.next_event().unwrap() {
            break deadline;
        }
    };
    let stored = cluster.client().nodes().unwrap()[0].contact.deadline_ms.unwrap();
    assert_eq!(deadline, Some(SystemTime::UNIX_EPOCH + Duration::from_millis(stored)));
    assert!(deadline > Some(SystemTime::now()));
    master.unregister(0, "").unwrap();
}

fn the_lists_drain_and_refuse_nodes_and_a_faulty_one_changes_nothing(shards: u16) {
    let site = Site::new();
    fs::write(site.path("in"), "").unwrap();
    fs::write(site.path("out"), "\u{feff}# retired\r\n\r\nOLD.example.org, 192.0.2.1\r\n").unwrap();
    let config = "[manager]\ninclude_file = \"in\"\nexclude_file = \"out\"";
    let cluster = Cluster::at(site, shards, 2, config);
    cluster.creel("agent --name old").fails(1, &["node old", "exclude_file"]);
    let job = cluster.hold("began", "-n 4", 4);
    let refresh = |file, text| {
        fs::write(cluster.path(file), text).unwrap();
        cluster.creel("admin refresh-nodes --json")
    };
    let states = || json!(["n-1", "n-2"].map(|name| node(&cluster, name)["state"].clone()));

    for (text, error) in [
        ("n-1\nn-2:8041", "out:2: \"n-2:8041\" is not"),
        ("<hosts>\n<host><nam>n-1</nam></host></hosts>", "out:2: write <host>"),
        ("<hosts><host><name>n-1</name><timeout>1h</timeout></host></hosts>", "seconds"),
        ("<hosts><host><name>n-1</name>", "never closed"),
    ] {
        refresh("out", text).fails(1, &["unchanged", error]);
        assert_eq!(states(), json!(["running", "running"]));
    }
    let xml = "<?xml version='1.0'?>\n<hosts><host><name>n-2, n-9</name><timeout>0</timeout></host></hosts>";
    let refreshed = refresh("out", xml).json();
    assert_eq!(refreshed["excluded"], json!(["n-2"]));
    assert!(refreshed["warnings"][0].as_str().unwrap().ends_with("n-9"));
    eventually("the drain", || (states() == json!(["running", "drained"])).then_some(()));
    cluster.creel("admin resume n-2").fails(1, &["exclude_file", "refresh-nodes"]);
    assert_eq!(refresh("out", "").json()["admitted"], json!(["n-2"]));
    cluster.await_lines("began", 6);

    assert_eq!(refresh("in", "n-2").json()["excluded"], json!(["n-1"]));
    assert_eq!(states(), json!(["draining", "running"]));
    cluster.creel("agent --name new").fails(1, &["node new", "include_file"]);
    cluster.let_go("began");
    cluster.creel(&format!("wait {job}")).ok();
}
