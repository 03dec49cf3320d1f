//! No process outlives its container, whoever is killed.

use crate::rig::{Home, SPRAWL, await_deaths, is_alive, signal};
use creel_wire::{Cause, Launch};
use rustix::process::Signal;
use std::fs;

fn none_alive(home: &Home) -> bool {
    !home.pids("pids").into_iter().any(is_alive)
}

#[test]
fn leftovers_are_gone_when_the_end_is_reported() {
    let home = Home::new("", "");
    let (_up, mut job) = (home.start("up"), home.job());
    let exit = job.run(&home.script(&format!("{SPRAWL} exit 3")));
    assert_eq!((exit.cause, exit.code), (Cause::Exited, 3));
    assert!(none_alive(&home));
}

#[test]
fn a_stop_reaches_the_whole_tree_and_lets_it_clean_up() {
    let home = Home::new("", "");
    let (_up, mut job) = (home.start("up"), home.job());
    let script = r#"
        setsid sh -c 'sleep 300 & trap "echo far; exit" TERM; echo $$ > new; mv new pids; wait' &
        trap 'wait; sleep 0.1; echo near; exit 5' TERM
        touch armed; wait
    "#;
    let container = job.start(&Launch { grace_ms: Some(600_000), ..home.script(script) });
    job.until(|| home.path("armed").exists() && home.path("pids").exists());
    signal(home.pids("pids")[0], Signal::STOP);
    job.master.release(container);
    let exit = job.wait(container);
    assert_eq!((exit.cause, exit.code), (Cause::Released, 5));
    assert_eq!(home.output(job.app).stdout[&0], "far\nnear\n");
}

#[test]
fn what_ignores_the_stop_is_killed_after_the_agents_grace() {
    let home = Home::new("", "grace = '50ms'");
    let (_up, mut job) = (home.start("up"), home.job());
    let script = format!("trap '' TERM; {SPRAWL} wait");
    let container = job.start(&Launch { grace_ms: None, ..home.script(&script) });
    home.pids("pids");
    job.master.release(container);
    let exit = job.wait(container);
    assert_eq!((exit.code, &*exit.note), (137, "killed, 50ms after SIGTERM"));
    assert!(none_alive(&home));
}

#[test]
fn a_container_that_signals_its_group_or_parent_harms_no_other() {
    let home = Home::new("", "");
    let (_up, mut job) = (home.start("up"), home.job());
    let other = job.start(&home.script("until [ -e go ]; do sleep 0.01; done"));
    assert_eq!(job.run(&home.script("kill $PPID; kill -KILL 0")).note, "killed by SIGKILL");
    job.run(&home.script("touch go"));
    assert_eq!(job.wait(other).code, 0);
}

#[test]
fn a_killed_keeper_leaks_nothing_and_costs_one_container() {
    let home = Home::new("", "");
    let (_up, mut job) = (home.start("up"), home.job());
    let other = job.start(&home.script("until [ -e go ]; do sleep 0.01; done"));
    let container = job.start(&home.script(&format!("{SPRAWL} wait")));
    home.pids("pids");
    signal(home.pids("keeper")[0], Signal::KILL);
    let exit = job.wait(container);
    assert_eq!((exit.code, &*exit.note), (137, "its keeper process died"));
    assert!(none_alive(&home));
    job.run(&home.script("touch go"));
    assert_eq!(job.wait(other).code, 0);
    job.until(|| home.entries("work") == 0);
}

#[test]
fn keepers_that_no_agent_can_find_leave_nothing() {
    let home = Home::new("node_expiry = '1h'", "");
    let (_manager, _agent, mut job) = (home.start("manager"), home.start("agent"), home.job());
    job.start(&Launch { grace_ms: Some(600_000), ..home.script(&format!("{SPRAWL} wait")) });
    let pids = [home.pids("pids"), home.pids("keeper"), vec![home.launcher()]].concat();
    signal(home.agent("n"), Signal::KILL);
    fs::rename(home.path("cluster/nodes/n/keepers"), home.path("moved")).unwrap();
    await_deaths(&pids);
}

#[test]
fn an_idle_keeper_does_not_wait_for_another_agent() {
    let home = Home::new("node_expiry = '1h'", "keeper_idle = '1h'");
    let (_manager, _agent, mut job) = (home.start("manager"), home.start("agent"), home.job());
    let other = job.start(&home.script("until [ -e go ]; do sleep 0.01; done; sleep 1"));
    job.run(&home.script("echo $PPID > keeper; touch go"));
    // By then the agent has told the idle keeper that its end is on record.
    job.wait(other);
    signal(home.agent("n"), Signal::KILL);
    await_deaths(&home.pids("keeper"));
}

#[test]
fn a_keeper_that_is_killed_while_the_agent_is_away_leaks_nothing() {
    let home = Home::new("node_expiry = '1h'", "");
    let (_manager, _agent, mut job) = (home.start("manager"), home.start("agent"), home.job());
    job.start(&home.script(&format!("{SPRAWL} wait")));
    let pids = [home.pids("pids"), vec![home.launcher()]].concat();
    signal(home.agent("n"), Signal::STOP);
    signal(home.pids("keeper")[0], Signal::KILL);
    signal(home.agent("n"), Signal::KILL);
    await_deaths(&pids);
    assert_eq!(home.entries("keepers"), 0);
}

#[test]
fn a_killed_launcher_costs_no_container() {
    let home = Home::new("", "");
    let (up, mut job) = (home.start("up"), home.job());
    let script = "echo $PPID > new; mv new keeper; until [ -e go ]; do sleep 0.01; done; exit 4";
    let container = job.start(&home.script(script));
    signal(home.launcher(), Signal::KILL);
    job.until(|| up.log().contains("launcher has died"));
    assert_eq!(job.run(&home.script("touch go")).code, 0);
    assert_eq!(job.wait(container).code, 4);
}

#[test]
fn a_program_dies_with_a_launcher_and_keeper_that_are_killed_together() {
    let home = Home::new("", "");
    let (_up, mut job) = (home.start("up"), home.job());
    let script = "echo $PPID > keeper; echo $$ > new; mv new pids; exec sleep 300";
    let container = job.start(&home.script(script));
    let pids = home.pids("pids");
    signal(home.launcher(), Signal::KILL);
    signal(home.pids("keeper")[0], Signal::KILL);
    assert_eq!(job.wait(container).code, 137);
    await_deaths(&pids);
}

#[test]
fn keepers_are_used_again() {
    let home = Home::new("", "keeper_idle = '1h'");
    let (_up, mut job) = (home.start("up"), home.job());
    (0..3).for_each(|_| drop(job.run(&home.script("echo $PPID >> keeper"))));
    let keepers = home.pids("keeper");
    assert_eq!(keepers, [keepers[0]; 3]);
}

#[test]
fn idle_keepers_exit() {
    let home = Home::new("", "keeper_idle = '10ms'");
    let (_up, mut job) = (home.start("up"), home.job());
    job.run(&home.script("echo $PPID > keeper"));
    await_deaths(&home.pids("keeper"));
    assert_eq!(home.entries("spare"), 0);
    assert_eq!(job.run(&home.script("true")).code, 0);
}
