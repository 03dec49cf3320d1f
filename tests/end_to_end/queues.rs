//! Changes to applications and queues while the cluster runs.

use crate::cluster::Cluster;
use crate::site::{finish, sorted_numbers};
use serde_json::{Value, json};
use std::fs;

on_one_shard_and_four! {
    a_moved_job_lives_by_its_new_queue,
    the_smaller_priority_goes_first,
    a_job_ends_at_its_time_limit,
    a_stopped_queue_drains,
    queues_are_refreshed_under_load,
    a_refused_refresh_changes_nothing,
}

const TWO: &str = "[queues.small]\nmaximum = { cpus = 1 }\n[queues.large]\n";

fn queue(cluster: &Cluster, name: &str) -> Value {
    let (queues, path) = (cluster.creel("queues --json").json(), format!("root.{name}"));
    queues
        .as_array()
        .unwrap()
        .iter()
        .find(|queue| queue["path"] == path)
        .cloned()
        .unwrap_or_default()
}

fn refresh(cluster: &Cluster, config: &str) -> crate::site::Ran {
    fs::write(cluster.path("creel.toml"), config).unwrap();
    cluster.creel("admin refresh-queues --json")
}

fn a_moved_job_lives_by_its_new_queue(shards: u16) {
    let cluster = Cluster::with_config(shards, 2, TWO);
    cluster.hold("a", "-n 3 -q small", 1);
    cluster.creel("move 1 absent").fails(1, &["absent"]);
    assert_eq!(cluster.creel("move 1 large --json").json()["queue"], "root.large");
    cluster.await_lines("a", 3);
    let load = |name| {
        let queue = queue(&cluster, name);
        json!([queue["apps"], queue["running"], queue["used"]["cores"]])
    };
    assert_eq!(["small", "large"].map(load), [json!([0, 0, 0.0]), json!([1, 1, 3.0])]);
    cluster.creel("move 1 small").fails(1, &["root.small", "1 core"]);
    cluster.let_go("a");
    cluster.creel("wait 1").ok();
    cluster.assert_idle();
}

fn the_smaller_priority_goes_first(shards: u16) {
    let config = "[queues.q]\nbest_priority = -5";
    let cluster = Cluster::with_config(shards, 1, config);
    cluster.hold("first", "--cpus 2 --mem 64M", 1);
    for (name, priority) in [("late", 3), ("middle", -1), ("raised", 7)] {
        let options = format!("--detach --cpus 2 --mem 64M --priority {priority}");
        cluster.run(&options, &format!("echo {name} >>order")).ok();
        assert_eq!(cluster.await_ask("last").priority, priority);
    }
    cluster.creel("priority 4 -6").fails(1, &["-5"]);
    cluster.run("--priority -6", "true").fails(125, &["-5"]);
    assert_eq!(cluster.creel("priority 4 -5 --json").json()["priority"], -5);
    cluster.let_go("first");
    assert_eq!(cluster.await_lines("order", 3), ["raised", "middle", "late"]);
}

fn a_job_ends_at_its_time_limit(shards: u16) {
    let cluster =
        Cluster::with_config(shards, 1, "[queues.q]\ndefault_time = \"300ms\"\nmax_time = \"1h\"");
    for options in ["", "--time 200ms"] {
        cluster.run(options, "exec sleep 600").fails(124, &["time limit"]);
    }
    cluster.run("--time 2h", "true").fails(125, &["max_time"]);
    cluster.run("--time 1h", "sleep 0.4").ok();
    cluster.assert_idle();
}

fn a_stopped_queue_drains(shards: u16) {
    let cluster = Cluster::with_config(shards, 1, TWO);
    cluster.hold("a", "-n 2 -q small", 1);
    assert_eq!(cluster.creel("admin stop-queue small --json").json()["state"], "draining");
    cluster.run("-q small", "true").fails(125, &["root.small"]);
    cluster.run("-q large", "true").ok();
    cluster.let_go("a");
    cluster.creel("wait 1").ok();
    assert_eq!(queue(&cluster, "small")["state"], "stopped");
    assert_eq!(cluster.creel("admin start-queue small").err, "creel: queue small is running\n");
    cluster.run("-q small", "true").ok();
    cluster.creel("admin stop-queue absent").fails(1, &["absent"]);
}

fn queues_are_refreshed_under_load(shards: u16) {
    let cluster = Cluster::with_config(shards, 3, TWO);
    let script = "echo $CREEL_TASK_INDEX >>ran; until [ $CREEL_TASK_INDEX != 599 ] || [ -e go ]; do sleep 0.05; done";
    let run = cluster.start("-n 600 -q small", script);
    for round in 1..=10 {
        cluster.await_lines("ran", round * 50);
        let cores = 1 + round % 5;
        let config = format!("[queues.small]\nmaximum = {{ cpus = {cores} }}\n[queues.q{round}]");
        assert_eq!(refresh(&cluster, &config).json()["added"], json!([format!("root.q{round}")]));
        assert_eq!(queue(&cluster, "small")["maximum"]["cores"], cores as f64);
    }
    fs::write(cluster.path("go"), "").unwrap();
    finish(run).ok();
    assert!(sorted_numbers(&cluster.read("ran")) == Vec::from_iter(0..600));
    cluster.run("-q large", "true").fails(125, &["large"]);
    // A raised maximum lets in what waits already.
    cluster.hold("a", "-n 3 -q small", 1);
    assert_eq!(refresh(&cluster, "[queues.small]").json()["removed"], json!(["root.q10"]));
    cluster.await_lines("a", 3);
    cluster.let_go("a");
    cluster.assert_idle();
}

#[test]
fn a_refresh_takes_no_flag_for_a_change() {
    let cluster = Cluster::with_config(4, 1, TWO);
    for config in ["", "[manager]\nshards = 2"] {
        assert_eq!(refresh(&cluster, config).json()["warnings"], json!([]));
    }
}

fn a_refused_refresh_changes_nothing(shards: u16) {
    let cluster = Cluster::with_config(shards, 1, TWO);
    cluster.hold("a", "-q small", 1);
    let before = cluster.creel("queues --json").json();
    for (config, words) in [
        (
            "[queues.small]\nwieght = 2\n[queues.new]\norder = \"lifo\"",
            &["creel.toml:2", "creel.toml:4"][..],
        ),
        ("[queues.new]\n[queues.large]\nweight = 5", &["root.small"]),
        ("[queues.new]\n[queues.small.child]", &["root.small"]),
    ] {
        let refused = refresh(&cluster, config);
        assert!(refused.err.contains("unchanged"), "{refused:?}");
        refused.fails(1, words);
        assert_eq!(cluster.creel("queues --json").json(), before);
    }
}
