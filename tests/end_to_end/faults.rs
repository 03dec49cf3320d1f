//! Large jobs on three nodes, and the loss of their masters and agents.

use crate::cluster::Cluster;
use crate::site::{Ran, eventually, finish, signal, sorted_numbers};
use creel_wire::client::{AppState, AttemptState};
use rustix::process::Signal;
use std::fs;
use std::process::Output;
use std::thread::JoinHandle;

on_one_shard_and_four! {
    ten_thousand_tasks_run_once_each,
    ten_thousand_tasks_run_once_each_though_their_master_is_killed,
    tasks_that_end_while_there_is_no_master_still_count,
    a_master_that_dies_too_often_fails_the_job,
    losing_an_agent_costs_no_retry,
}

/// The file shows what ran, and stdout what the user saw.
const RECORD: &str = "echo $CREEL_TASK_INDEX >>ran; echo $CREEL_TASK_INDEX";

fn assert_once_each(cluster: &Cluster, shown: &str, tasks: u32) {
    let all = Vec::from_iter(0..tasks);
    assert!(sorted_numbers(&cluster.read("ran")) == all, "an index did not run exactly once");
    assert!(sorted_numbers(shown) == all, "an index was not shown exactly once");
    cluster.assert_idle();
}

fn start_ten_thousand(cluster: &Cluster, script: &str) -> JoinHandle<Output> {
    let run = cluster.start("-n 10000", script);
    std::thread::spawn(|| run.wait_with_output().unwrap())
}

/// Waits for as long as tasks keep running, which on a busy machine is minutes.
fn finish_large(cluster: &Cluster, run: JoinHandle<Output>) -> Ran {
    let recorded = || fs::metadata(cluster.path("ran")).map_or(0, |file| file.len());
    while !run.is_finished() {
        let before = recorded();
        eventually("another task", || (run.is_finished() || recorded() > before).then_some(()));
    }
    run.join().unwrap().into()
}

fn ten_thousand_tasks_run_once_each(shards: u16) {
    let cluster = Cluster::new(shards, 3);
    let run = start_ten_thousand(&cluster, RECORD);
    assert_once_each(&cluster, &finish_large(&cluster, run).ok(), 10_000);
    assert_eq!(cluster.app("1").nodes.len(), 3);
}

fn ten_thousand_tasks_run_once_each_though_their_master_is_killed(shards: u16) {
    let cluster = Cluster::with_config(shards, 3, "[manager]\nmax_attempts = 4");
    // The last task holds the job open, so that no master can finish before it is killed.
    let hold = "until [ $CREEL_TASK_INDEX != 9999 ] || [ -e go ]; do sleep 0.01; done";
    let run = start_ten_thousand(&cluster, &format!("{RECORD}; {hold}"));
    for (attempt, lines) in [(1, 50), (2, 3000), (3, 7000)] {
        cluster.await_lines("ran", lines);
        signal(cluster.shell_master_pid(), Signal::KILL);
        eventually("the next attempt", || {
            (cluster.app("1").attempts.len() > attempt).then_some(())
        });
    }
    fs::write(cluster.path("go"), "").unwrap();
    assert_once_each(&cluster, &finish_large(&cluster, run).ok(), 10_000);
    let states: Vec<_> = cluster.app("1").attempts.iter().map(|attempt| attempt.state).collect();
    use AttemptState::{Failed, Finished};
    assert_eq!(states, [Failed, Failed, Failed, Finished]);
}

fn tasks_that_end_while_there_is_no_master_still_count(shards: u16) {
    let cluster = Cluster::new(shards, 3);
    let script =
        format!("{RECORD}; until [ -e go ]; do sleep 0.01; done; [ $CREEL_TASK_INDEX != 4 ]");
    let run = cluster.start("-n 9", &script);
    cluster.await_lines("ran", 6);
    let master = cluster.shell_master_pid();
    signal(master, Signal::STOP);
    fs::write(cluster.path("go"), "").unwrap();
    eventually("unused grants", || (cluster.app("1").containers == 1 + 3).then_some(()));
    signal(master, Signal::KILL);
    let ran = finish(run);
    assert!(ran.code == Some(1) && ran.err.ends_with("task 4 exited with code 1\n"), "{ran:?}");
    assert_once_each(&cluster, &ran.out, 9);
}

fn a_master_that_dies_too_often_fails_the_job(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    let run = cluster.start("", "echo $$ >>pids; exec sleep 600");
    let pids = cluster.await_pids("pids", 1);
    for attempt in 1..=2 {
        let running = |app: creel_wire::client::AppReport| {
            (app.attempts.len() == attempt && app.state == AppState::Running).then_some(())
        };
        eventually("the attempt", || running(cluster.app("1")));
        signal(cluster.shell_master_pid(), Signal::KILL);
    }
    finish(run).fails(125, &["attempt 2 was the last", "137"]);
    assert_eq!(cluster.await_pids("pids", 1), pids);
    assert!(!crate::site::is_alive(pids[0]));
}

fn losing_an_agent_costs_no_retry(shards: u16) {
    for (with_master, how) in [(false, Signal::KILL), (true, Signal::KILL), (false, Signal::TERM)] {
        // An application whose master may not fail at all shows that a lost node is not held against it.
        let config = "[manager]\nheartbeat = \"200ms\"\nnode_expiry = \"3s\"\nmax_attempts = 1";
        let mut cluster = Cluster::with_config(shards, 1, config);
        // `up` would start its own again.
        cluster.stop_node("n");
        let names = ["n-1", "n-2", "n-3"];
        names.iter().for_each(|name| cluster.add_node(name, ""));
        let script = "echo $CREEL_TASK_INDEX $NM_HOST >>began
            until [ -e go.$NM_HOST ]; do sleep 0.02; done; echo $CREEL_TASK_INDEX >>ended";
        let run = cluster.start("-n 60", script);
        let first = cluster.await_lines("began", 6);
        let masters = cluster.app("1").attempts[0].node.clone().unwrap();
        let victim = names.into_iter().find(|name| (*name == masters) == with_master).unwrap();
        cluster.end_agent(victim, how);
        for name in names.into_iter().filter(|name| *name != victim) {
            fs::write(cluster.path(format!("go.{name}")), "").unwrap();
        }
        finish(run).ok();

        assert_eq!(sorted_numbers(&cluster.read("ended")), Vec::from_iter(0..60));
        let began = cluster.await_lines("began", 62);
        assert_eq!(
            began.len(),
            62,
            "only the lost node's two tasks run twice: {first:?} {began:?}"
        );
        let nodes = cluster.creel("nodes --json").json();
        let node = nodes.as_array().unwrap().iter().find(|node| node["name"] == victim).unwrap();
        assert_eq!(node["state"], if how == Signal::KILL { "lost" } else { "shutdown" });
        cluster.assert_idle();
    }
}
