//! A keeper that hangs, as on a file system that does not answer.

use crate::rig::{Home, SPRAWL, is_alive, signal};
use creel_wire::Cause;
use rustix::process::Signal;

#[test]
fn a_keeper_that_does_not_answer_is_killed_and_one_that_does_is_not() {
    let home = Home::new("", "");
    let (_up, mut job) = (home.start("up"), home.job());
    let slow = "trap 'until [ -e go ]; do sleep 0.05; done; exit 9' TERM; touch on; sleep 300";
    let slow = job.start(&creel_wire::Launch { grace_ms: Some(300_000), ..home.script(slow) });
    let stalled = job.start(&home.script(&format!("{SPRAWL} wait")));
    let pids = home.pids("pids");
    job.until(|| home.path("on").exists());
    signal(home.pids("keeper")[0], Signal::STOP);
    job.master.release(slow);
    job.master.release(stalled);
    assert_eq!(job.wait(stalled).cause, Cause::Released);
    assert!(!pids.into_iter().any(is_alive));
    std::fs::write(home.path("go"), "").unwrap();
    assert_eq!(job.wait(slow).code, 9);
}

#[test]
fn a_keeper_that_does_not_answer_does_not_keep_its_agent_from_exiting() {
    let home = Home::new("", "keeper_idle = '1h'");
    let (_manager, mut agent, mut job) = (home.start("manager"), home.start("agent"), home.job());
    job.run(&home.script("echo $PPID > keeper"));
    let keeper = home.pids("keeper")[0];
    signal(keeper, Signal::STOP);
    signal(home.agent("n"), Signal::TERM);
    assert!(agent.wait().success() && !is_alive(keeper));
}
