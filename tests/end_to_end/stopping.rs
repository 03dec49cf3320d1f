//! The ways to end a job early. After each, no process of the job is left.

use crate::cluster::Cluster;
use crate::site::{finish, finish_bytes, is_alive, signal};
use creel_wire::client::AppState;
use rustix::process::Signal;
use std::io::Read;
use std::os::unix::process::ExitStatusExt;

on_one_shard_and_four! {
    kill_ends_every_process_and_the_run,
    ctrl_c_and_sigterm_cancel_the_job,
    a_second_ctrl_c_does_not_wait,
    failing_fast_ends_the_other_tasks,
    a_closed_pipe_ends_the_job_quietly,
    output_that_cannot_be_written_is_an_error,
}

/// A task with a grandchild in another session. It writes two process ids.
const LINGER: &str = "setsid sleep 600 & echo $! >>pids; echo $$ >>pids; wait";

fn assert_gone(cluster: &Cluster, pids: &[u32], state: AppState) {
    assert_eq!(cluster.app("last").state, state);
    assert!(!pids.iter().any(|&pid| is_alive(pid)));
    cluster.assert_idle();
}

fn kill_ends_every_process_and_the_run(shards: u16) {
    let cluster = Cluster::with_config(shards, 2, "[agent]\ngrace = \"200ms\"");
    let run = cluster.start("-n 100", &format!("trap '' TERM; {LINGER}"));
    let pids = cluster.await_pids("pids", 8);
    cluster.creel("kill last").fails(0, &["was killed"]);
    assert_gone(&cluster, &pids, AppState::Killed);
    finish(run).fails(143, &["was killed"]);
    cluster.creel("wait 1").fails(143, &["was killed"]);
    cluster.run("", "true").ok();
    cluster.creel("kill 2").fails(0, &["had already succeeded"]);
}

fn ctrl_c_and_sigterm_cancel_the_job(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    for (round, sent) in [(1, Signal::INT), (2, Signal::TERM)] {
        let run = cluster.start("-n 100", &format!("trap 'echo bye; exit' TERM; {LINGER}"));
        let pids = cluster.await_pids("pids", 4 * round);
        signal(run.id(), sent);
        let output = finish_bytes(run);
        assert_eq!(output.status.signal(), Some(sent.as_raw()));
        assert_eq!(output.stdout, b"bye\nbye\n");
        assert_gone(&cluster, &pids, AppState::Killed);
    }
}

fn a_second_ctrl_c_does_not_wait(shards: u16) {
    let cluster = Cluster::with_config(shards, 1, "[agent]\ngrace = \"10m\"");
    let run =
        cluster.start("", "trap 'echo >asked' TERM; echo $$ >pids; while :; do sleep 1; done");
    let pids = cluster.await_pids("pids", 1);
    signal(run.id(), Signal::INT);
    cluster.await_lines("asked", 1);
    signal(run.id(), Signal::INT);
    assert_eq!(finish_bytes(run).status.signal(), Some(Signal::INT.as_raw()));
    assert_eq!(cluster.app("1").state, AppState::Finishing);
    signal(pids[0], Signal::KILL);
    cluster.creel("wait 1").fails(143, &[]);
}

fn failing_fast_ends_the_other_tasks(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    let fail = "until [ $(cat pids 2>/dev/null | wc -l) = 2 ]; do sleep 0.01; done; exit 5";
    let script = format!("if [ $CREEL_TASK_INDEX = 1 ]; then {fail}; fi; {LINGER}");
    cluster.run("-n 100 --fail-fast", &script).fails(5, &["task 1", "99 of 100 cancelled"]);
    let pids = cluster.await_pids("pids", 2);
    assert_eq!(pids.len(), 2, "a task was started after the failure");
    assert_gone(&cluster, &pids, AppState::Failed);
}

fn a_closed_pipe_ends_the_job_quietly(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    let script = "echo $$ >pids; while :; do seq 20000; sleep 0.01; done";
    let mut run = cluster.start("", script);
    run.stdout.take().unwrap().read_exact(&mut [0; 2]).unwrap();
    let output = finish_bytes(run);
    assert_eq!(
        (output.status.signal(), &output.stderr[..]),
        (Some(Signal::PIPE.as_raw()), &b""[..])
    );
    assert_gone(&cluster, &cluster.await_pids("pids", 1), AppState::Killed);
    for report in ["logs 1", "logs 1 --json", "apps", "status 1 --json", "nodes", "queues"] {
        let (_, closed) = std::io::pipe().unwrap();
        let output = finish_bytes(cluster.command(report).stdout(closed).spawn().unwrap());
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{report}");
    }
}

fn output_that_cannot_be_written_is_an_error(shards: u16) {
    let cluster = Cluster::new(shards, 1);
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let run = cluster.command("run -- echo lost").stdout(full).spawn().unwrap();
    finish(run).fails(125, &["No space left"]);
}
