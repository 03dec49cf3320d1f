//! Keepers and their launcher, from one agent to the next.

use crate::daemon::{Daemon, eventually};
use crate::rig::{Home, Job, SPRAWL, await_deaths, is_alive, signal};
use creel_wire::Cause;
use rustix::process::Signal;
use std::fs;

fn cluster(manager: &str) -> (Home, Daemon, Daemon, Job) {
    let home = Home::new(manager, "");
    let (manager, agent, job) = (home.start("manager"), home.start("agent"), home.job());
    (home, manager, agent, job)
}

#[test]
fn an_adopted_keeper_that_is_killed_leaks_nothing() {
    let (home, _manager, agent, mut job) = cluster("node_expiry = '1h'");
    let container = job.start(&home.script(&format!("{SPRAWL} wait")));
    let (pids, launcher) = (home.pids("pids"), home.launcher());
    drop(agent);
    let _agent = home.start("agent");
    assert!(pids.iter().all(|&pid| is_alive(pid)));
    signal(home.pids("keeper")[0], Signal::KILL);
    let exit = job.wait(container);
    assert_eq!((exit.code, &*exit.note), (137, "its keeper process died"));
    assert!(!pids.into_iter().any(is_alive));
    await_deaths(&[launcher]);
    job.until(|| home.entries("work") + home.entries("keepers") == 0);
}

#[test]
fn an_adopted_container_is_stopped_and_its_keeper_not_used_again() {
    let (home, _manager, agent, mut job) = cluster("node_expiry = '1h'");
    let container = job.start(&home.script(&format!("trap 'exit 9' TERM; {SPRAWL} wait")));
    let (pids, helpers) = (home.pids("pids"), [home.pids("keeper")[0], home.launcher()]);
    drop(agent);
    let _agent = home.start("agent");
    job.master.release(container);
    let exit = job.wait(container);
    assert_eq!((exit.cause, exit.code), (Cause::Released, 9));
    assert!(!pids.into_iter().any(is_alive));
    await_deaths(&helpers);
}

#[test]
fn an_agent_that_stops_leaves_nothing_that_it_adopted() {
    let (home, _manager, agent, mut job) = cluster("node_expiry = '1h'");
    job.start(&home.script(&format!("{SPRAWL} wait")));
    let pids = [home.pids("pids"), home.pids("keeper")].concat();
    drop(agent);
    let mut agent = home.start("agent");
    signal(home.agent("n"), Signal::TERM);
    assert!(agent.wait().success());
    assert!(!pids.into_iter().any(is_alive));
    assert_eq!(["work", "spare", "keepers"].map(|folder| home.entries(folder)), [0; 3]);
}

#[test]
fn nothing_is_left_when_no_agent_comes() {
    let (home, _manager, agent, mut job) = cluster("heartbeat = '100ms'\nnode_expiry = '4s'");
    job.start(&home.script(&format!("{SPRAWL} wait")));
    let pids = [home.pids("pids"), home.pids("keeper"), vec![home.launcher()]].concat();
    drop(agent);
    await_deaths(&pids);
    assert_eq!(["work", "spare", "keepers"].map(|folder| home.entries(folder)), [0; 3]);
}

#[test]
fn a_new_agent_sweeps_all_but_its_containers_folders() {
    let (home, _manager, agent, mut job) = cluster("node_expiry = '1h'");
    let script =
        "touch $LOCAL_DIRS/mine on; until [ -e go ]; do sleep 0.01; done; rm $LOCAL_DIRS/mine";
    let container = job.start(&home.script(script));
    job.until(|| home.path("on").exists());
    drop(agent);
    let node = home.path("cluster/nodes/n");
    let left = ["work/old", "spare/1.work"].map(|folder| node.join(folder));
    left.iter().for_each(|folder| fs::create_dir_all(folder.join("inner")).unwrap());
    // As after a reboot.
    fs::write(node.join("keepers/1"), "").unwrap();
    let _agent = home.start("agent");
    eventually(|| left.iter().all(|folder| !folder.exists()).then_some(()));
    assert_eq!(home.entries("keepers"), 1);
    fs::write(home.path("go"), "").unwrap();
    assert_eq!(job.wait(container).code, 0);
}

#[test]
fn nothing_is_left_of_a_keeper_that_is_killed_when_no_agent_comes() {
    let (home, _manager, agent, mut job) = cluster("node_expiry = '1h'");
    job.start(&home.script(&format!("touch $LOCAL_DIRS/mine; {SPRAWL} wait")));
    let pids = [home.pids("pids"), vec![home.launcher()]].concat();
    drop(agent);
    signal(home.pids("keeper")[0], Signal::KILL);
    await_deaths(&pids);
    assert_eq!(["work", "spare", "keepers"].map(|folder| home.entries(folder)), [0; 3]);
}
