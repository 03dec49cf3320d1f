//! Room that is taken, or kept, for work whose turn has come.

use crate::cluster::{Cluster, holding};
use crate::master::{CORE, completed, granted, next, shell, start};
use crate::site::finish;
use creel_client::{Event, Master};
use creel_wire::Cause;
use creel_wire::client::{AppState, Submit};
use std::time::Duration;

on_one_shard_and_four! {
    a_preempted_task_runs_again_at_no_cost_in_retries,
    a_preempted_gang_restarts_whole,
    a_master_gets_notice_and_hears_when_it_is_spared,
    a_master_is_told_why_its_container_ended,
    a_big_task_and_a_gang_start_under_a_stream_of_small_ones,
}

fn halves(shards: u16, nodes: u16, notice: &str) -> Cluster {
    let queues = ["a", "b"].map(|name| format!("[queues.{name}]\nguarantee = \"50%\"\n")).concat();
    Cluster::with_config(
        shards,
        nodes,
        &format!("[manager]\npreemption_notice = {notice:?}\n{queues}"),
    )
}

/// A master in queue `a` that runs on both cores of the only node.
fn borrower(cluster: &Cluster) -> Master {
    let submitted = cluster.client().call(Submit { queue: Some("a".into()), ..Submit::default() });
    let mut master = Master::connect(submitted.unwrap().credentials.unwrap()).unwrap();
    for _ in 0..2 {
        master.ask(CORE);
        let grant = granted(&mut master);
        start(&mut master, &shell(cluster, "exec sleep 600"), grant, None).unwrap();
    }
    master
}

fn a_preempted_task_runs_again_at_no_cost_in_retries(shards: u16) {
    let cluster = halves(shards, 4, "50ms");
    let victim = cluster.start("-q a -n 8 --mem 64M", &holding("a"));
    cluster.await_lines("a", 8);
    cluster.hold("b", "-q b -n 3 --mem 64M", 3);
    cluster.let_go("b");
    cluster.await_lines("a", 11);
    cluster.let_go("a");
    let ran = finish(victim);
    for words in ["tasks here were preempted", "preempted 3 times, at no cost in retries"] {
        assert!(ran.err.contains(words), "{ran:?}");
    }
    ran.ok();
    assert_eq!((cluster.read("a").lines().count(), cluster.app("1").attempts.len()), (11, 1));
    cluster.assert_idle();
}

fn a_preempted_gang_restarts_whole(shards: u16) {
    let cluster = halves(shards, 2, "50ms");
    let victim = cluster.start("-q a --gang -n 4 --mem 64M", &holding("a"));
    cluster.await_lines("a", 4);
    cluster.run("-q b --mem 64M", "true").ok();
    cluster.await_lines("a", 8);
    cluster.let_go("a");
    let ran = finish(victim);
    assert!(ran.err.contains("restarted once after losing a task"), "{ran:?}");
    ran.ok();
    cluster.assert_idle();
}

fn a_master_gets_notice_and_hears_when_it_is_spared(shards: u16) {
    let cluster = halves(shards, 1, "10m");
    let mut master = borrower(&cluster);
    let id = cluster.hold("b", "-q b --mem 64M", 0);
    let (warned, notice) =
        next!(&mut master, Event::Preempting(container, notice) => (container, notice));
    assert_eq!(notice, Duration::from_secs(600));
    cluster.await_reason(&id, "preempting", &["preemption_notice"]);
    cluster.creel(&format!("kill {id}")).ok();
    assert_eq!(next!(&mut master, Event::Spared(container) => container), warned);
    assert_eq!(cluster.app("1").containers, 2);
}

fn a_master_is_told_why_its_container_ended(shards: u16) {
    let cluster = halves(shards, 1, "50ms");
    let mut master = borrower(&cluster);
    cluster.hold("b", "-q b --mem 64M", 1);
    let warned = next!(&mut master, Event::Preempting(container, _) => container);
    let (container, exit) = completed(&mut master);
    assert_eq!((container, exit.cause, exit.code), (warned, Cause::Preempted, 143));
    assert_eq!(cluster.app("1").containers, 1);
}

fn a_big_task_and_a_gang_start_under_a_stream_of_small_ones(shards: u16) {
    let cluster = Cluster::new(shards, 4);
    // Their lengths differ, so that a node does not come empty by chance.
    let small = "echo >>small; sleep 0.1$((CREEL_TASK_INDEX % 10))";
    cluster.run("--detach -n 1000000 --cpus 0.5 --mem 64M", small).ok();
    cluster.await_lines("small", 16);
    cluster.run("--cpus 2 --mem 64M", "true").ok();
    cluster.run("--gang -n 3 --mem 64M", "true").ok();
    cluster.await_lines("small", cluster.read("small").len() + 8);
    assert_eq!(cluster.app("1").state, AppState::Running);
    cluster.creel("kill 1").ok();
    cluster.assert_idle();
}
