//! An agent that is killed and started again.

use crate::cluster::{Cluster, holding};
use crate::site::{eventually, finish, is_alive, signal, sorted_numbers};
use rustix::process::Signal;
use std::fs;

on_one_shard_and_four! {
    a_new_agent_adopts_containers_and_knows_how_they_ended,
    no_task_runs_twice_and_no_line_is_lost_whenever_the_agent_dies,
}

/// A cluster whose only node, `a`, is not `up`'s.
fn with_own_agent(shards: u16, manager: &str) -> Cluster {
    let mut cluster = Cluster::with_config(shards, 1, &format!("[manager]\n{manager}"));
    cluster.stop_node("n");
    cluster.add_node("a", "");
    cluster
}

fn a_new_agent_adopts_containers_and_knows_how_they_ended(shards: u16) {
    let mut cluster = with_own_agent(shards, "node_expiry = '1h'\nmax_attempts = 1");
    let script = "i=$CREEL_TASK_INDEX; echo before $i; echo $$ >>pid$i
        until [ -e go$i ]; do sleep 0.02; done; echo after $i; exit $((7 - 7 * i))";
    let run = cluster.start("-n 2", script);
    let pids = ["pid0", "pid1"].map(|file| cluster.await_pids(file, 1)[0]);
    cluster.end_agent("a", Signal::KILL);
    fs::write(cluster.path("go0"), "").unwrap();
    eventually("the first task's end", || (!is_alive(pids[0])).then_some(()));

    cluster.add_node("a", "");
    eventually("its report", || (cluster.app("1").containers == 2).then_some(()));
    assert!(is_alive(pids[1]));
    fs::write(cluster.path("go1"), "").unwrap();
    let ran = finish(run);
    assert!(ran.code == Some(7) && ran.err.ends_with("task 0 exited with code 7\n"), "{ran:?}");
    let mut lines = Vec::from_iter(ran.out.lines());
    lines.sort_unstable();
    assert_eq!(lines, ["after 0", "after 1", "before 0", "before 1"]);
    assert_eq!(["pid0", "pid1"].map(|file| cluster.await_pids(file, 1)), pids.map(|pid| vec![pid]));
    cluster.assert_idle();
}

fn no_task_runs_twice_and_no_line_is_lost_whenever_the_agent_dies(shards: u16) {
    const TASKS: u32 = 2000;
    let cluster = Cluster::with_config(shards, 1, "[manager]\nnode_expiry = '1h'");
    let hold = "until [ $CREEL_TASK_INDEX != 0 ] || [ -e go ]; do sleep 0.05; done";
    let script = format!("echo $CREEL_TASK_INDEX >>ran; echo $CREEL_TASK_INDEX; {hold}");
    let run = cluster.start(&format!("-n {TASKS} --cpus 0.25"), &script);
    let run = std::thread::spawn(|| finish(run));
    for kill in 1..=10 {
        cluster.await_lines("ran", kill * 150);
        let agent = cluster.agent_pid("n");
        signal(agent, Signal::KILL);
        let is_back = || cluster.read("up.log").matches("resumed in rack").count() >= kill;
        eventually("`up` to start it again", || is_back().then_some(()));
    }
    fs::write(cluster.path("go"), "").unwrap();
    let (shown, all) = (run.join().unwrap().ok(), Vec::from_iter(0..TASKS));
    assert!(sorted_numbers(&cluster.read("ran")) == all, "a task did not run exactly once");
    assert!(sorted_numbers(&shown) == all, "a line was not shown exactly once");
    assert_eq!(cluster.app("1").attempts.len(), 1);
    cluster.assert_idle();
}

#[test]
fn an_adopted_container_can_be_killed_though_the_port_has_changed() {
    let mut cluster = with_own_agent(1, "node_expiry = '1h'");
    let run =
        cluster.start("", "echo $$ >pid; until [ -e go ]; do sleep 0.02; done; echo hi; sleep 600");
    let pid = cluster.await_pids("pid", 1)[0];
    let address = cluster.app("1").nodes[0].address;
    cluster.end_agent("a", Signal::KILL);
    let _squatter = std::net::TcpListener::bind(address);
    cluster.add_node("a", "");
    assert_ne!(cluster.app("1").nodes[0].address, address);
    fs::write(cluster.path("go"), "").unwrap();
    eventually("the line", || (cluster.creel("logs 1").ok() == "hi\n").then_some(()));
    cluster.creel("kill 1").ok();
    assert!(!is_alive(pid));
    assert_eq!(finish(run).out, "hi\n");
}

#[test]
fn containers_do_not_outlast_a_node_that_is_given_up() {
    let mut cluster = with_own_agent(1, "heartbeat = '200ms'\nnode_expiry = '3s'");
    cluster.run("--detach", "echo $$ >>pid; exec sleep 600").ok();
    let pid = cluster.await_pids("pid", 1)[0];
    cluster.end_agent("a", Signal::KILL);
    eventually("the task's end", || (!is_alive(pid)).then_some(()));
    cluster.creel("kill 1").ok();
}

#[test]
fn a_damaged_journal_costs_a_rerun_and_no_more() {
    let mut cluster = with_own_agent(1, "node_expiry = '1h'");
    let run = cluster.start("", &format!("echo said; echo $$ >>pid; {}", holding("ran")));
    let pid = cluster.await_pids("pid", 1)[0];
    cluster.end_agent("a", Signal::KILL);
    fs::write(cluster.path("cluster/nodes/a/journal"), "not a journal at all").unwrap();
    cluster.add_node("a", "");
    assert!(cluster.read("a.log").contains("journal\" is damaged"));
    cluster.await_pids("pid", 2);
    eventually("the first run's end", || (!is_alive(pid)).then_some(()));
    cluster.let_go("ran");
    finish(run).ok();
    assert_eq!(cluster.creel("logs 1").ok(), "said\nsaid\n");
}
