//! Jobs whose tasks run all together or not at all.

use crate::cluster::{Cluster, holding};
use crate::site::finish;

on_one_shard_and_four! {
    two_gangs_of_six_on_ten_slots_both_finish,
    a_gang_that_can_never_fit_is_refused,
    a_gang_that_loses_a_node_restarts_whole,
    a_failed_task_ends_its_gang_and_a_retry_repeats_all_of_it,
}

/// Ends only when `count` tasks have run it.
fn meeting(name: &str, count: usize) -> String {
    format!("echo >>{name}; until [ $(wc -l <{name}) -ge {count} ]; do sleep 0.05; done")
}

fn two_gangs_of_six_on_ten_slots_both_finish(shards: u16) {
    let cluster = Cluster::new(shards, 5);
    cluster.hold("first", "-n 5", 5);
    let ids = ["a", "b"].map(|name| cluster.run("--detach --gang -n 6", &meeting(name, 6)).ok());
    ids.iter().for_each(|id| cluster.await_reason(id, "gang", &["of the 6"]));
    assert_eq!(cluster.read("a") + &cluster.read("b"), "");
    cluster.let_go("first");
    for id in ids {
        cluster.creel(&format!("wait {id}")).ok();
    }
    assert_eq!(["a", "b"].map(|name| cluster.read(name).len()), [6, 6]);
    cluster.assert_idle();
}

fn a_gang_that_can_never_fit_is_refused(shards: u16) {
    let cluster =
        Cluster::with_config(shards, 3, "[queues.default]\n[queues.small]\nmaximum = { cpus = 2 }");
    cluster.run("--gang -n 7", "true").fails(125, &["7", "6"]);
    // The cores add up, but no node holds two.
    cluster.run("--gang -n 4 --cpus 1.5", "true").fails(125, &["4", "3"]);
    cluster.run("--gang -n 3 -q small", "true").fails(125, &["root.small", "2 cores"]);
    cluster.run("--gang -n 6", &meeting("all", 6)).ok();
}

fn a_gang_that_loses_a_node_restarts_whole(shards: u16) {
    let cluster = Cluster::new(shards, 3);
    let run = cluster.start("--gang -n 4", &holding("a"));
    let nodes = cluster.await_lines("a", 4);
    let home = cluster.app("1").attempts[0].node.clone().unwrap();
    let lost = nodes.iter().find(|&node| *node != home).unwrap();
    cluster.stop_node(lost);
    assert!(!cluster.await_lines("a", 8)[4..].contains(lost));
    cluster.let_go("a");
    let ran = finish(run);
    assert!(ran.err.contains("restarted once after losing a task"), "{ran:?}");
    ran.ok();
    assert_eq!(cluster.read("a").lines().count(), 8);
    cluster.assert_idle();
}

fn a_failed_task_ends_its_gang_and_a_retry_repeats_all_of_it(shards: u16) {
    let cluster = Cluster::new(shards, 2);
    let whole_round = "until [ $(($(wc -l <ran) % 3)) = 0 ]; do sleep 0.05; done";
    let script =
        format!("echo >>ran; [ $CREEL_TASK_INDEX = 1 ] || exec sleep 600; {whole_round}; exit 9");
    let words = ["task 1 exited with code 9", "restarted once after a task failed"];
    cluster.run("--gang -n 3 --retries 1", &script).fails(9, &words);
    assert_eq!(cluster.read("ran").len(), 6);
    cluster.assert_idle();
}
