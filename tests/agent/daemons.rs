//! Starting, stopping and losing `up`, `manager` and `agent`.

use crate::daemon::eventually;
use crate::rig::{Home, SPRAWL, await_deaths, is_alive, signal};
use creel_wire::client::NodeState;
use creel_wire::{Cause, Launch};
use rustix::process::{Pid, Signal};
use std::fs;

#[test]
fn up_is_ready_once_its_nodes_have_joined_and_they_share_the_memory() {
    let home = Home::new("", "");
    let whole = {
        let home = Home::new("", "");
        let _up = home.start("up");
        home.client().nodes().unwrap()[0].capacity.memory_mib()
    };
    let _up = home.start("up --nodes 3 --cpus 1.5 --rack /r");
    let mut nodes = home.client().nodes().unwrap();
    nodes.sort_by_key(|node| node.contact.name.clone());
    assert_eq!(Vec::from_iter(nodes.iter().map(|node| &node.contact.name)), ["n-1", "n-2", "n-3"]);
    for node in nodes {
        assert_eq!(
            (node.capacity, &*node.contact.rack),
            (creel_wire::Size::new(whole / 3, 1500), "/r")
        );
    }
}

#[test]
fn a_second_cluster_or_agent_is_refused_and_harms_nothing() {
    let home = Home::new("", "");
    let _up = home.start("up");
    for (command, code, why) in
        [("up", 75, "--dir"), ("manager", 75, "--dir"), ("agent", 1, "--name")]
    {
        let mut second = home.spawn(command);
        assert_eq!(second.wait().code(), Some(code));
        assert!(second.log().contains(why), "{}", second.log());
    }
    assert_eq!(home.job().run(&home.script("true")).code, 0);
}

#[test]
fn nothing_outlives_up() {
    for how in [Signal::INT, Signal::TERM, Signal::KILL] {
        let home = Home::new("", "");
        let (mut up, mut job) = (home.start("up --nodes 2"), home.job());
        job.start(&home.script(&format!("{SPRAWL} wait")));
        let agents = vec![home.agent("n-1"), home.agent("n-2")];
        let pids = [home.pids("pids"), home.pids("keeper"), agents].concat();
        signal(Pid::from_child(&up.child), how);
        if how != Signal::KILL {
            assert!(up.wait().success());
            assert!(!pids.iter().any(|&pid| is_alive(pid)));
        }
        await_deaths(&pids);
    }
}

#[test]
fn a_second_signal_cuts_the_grace_short() {
    let home = Home::new("", "");
    let (mut up, mut job) = (home.start("up"), home.job());
    job.start(&Launch { grace_ms: Some(600_000), ..home.script(&format!("{SPRAWL} wait")) });
    let pids = home.pids("pids");
    signal(Pid::from_child(&up.child), Signal::INT);
    await_deaths(&pids[..1]);
    signal(Pid::from_child(&up.child), Signal::INT);
    up.wait();
    await_deaths(&pids);
}

#[test]
fn an_idle_cluster_exits_whole() {
    let home = Home::new("", "");
    let mut up = home.spawn("up --idle-exit 0.2");
    assert!(up.wait().success());
    assert!(!is_alive(home.agent("n")));
}

#[test]
fn the_cluster_outlives_an_agent_and_takes_it_back() {
    let home = Home::new("", "");
    let up = home.start("up --nodes 2");
    signal(home.agent("n-1"), Signal::TERM);
    eventually(|| up.log().contains("agent n-1 has ended").then_some(()));
    let _again = home.start("agent --name n-1");
    assert_eq!(home.node_states(), [NodeState::Running; 2]);
    let mut job = home.job();
    for _ in 0..4 {
        job.start(&home.script("touch on-$NM_HOST; sleep 300"));
    }
    job.until(|| home.path("on-n-1").exists() && home.path("on-n-2").exists());
}

#[test]
fn a_terminated_agent_stops_its_containers_and_leaves() {
    let home = Home::new("node_expiry = '1h'", "");
    let mut agent = home.spawn("agent");
    eventually(|| agent.log().contains("waiting for a manager").then_some(()));
    let (_manager, mut job) = (home.start("manager"), home.job());
    let container = job.start(&home.script(&format!("{SPRAWL} wait")));
    let pids = [home.pids("pids"), home.pids("keeper")].concat();
    signal(home.agent("n"), Signal::TERM);
    assert!(agent.wait().success());
    assert!(!pids.into_iter().any(is_alive));
    assert_eq!(job.wait(container).cause, Cause::NodeLost);
    assert_eq!(home.node_states(), [NodeState::Shutdown]);
}

#[test]
fn a_manager_of_another_cluster_voids_containers_and_logs() {
    let (home, other) = (Home::new("", ""), Home::new("", ""));
    let (manager, _agent) = (home.start("manager"), home.start("agent"));
    let mut job = home.job();
    job.start(&home.script(&format!("echo old; {SPRAWL} wait")));
    let pids = home.pids("pids");
    drop(manager);
    for entry in fs::read_dir(home.path("cluster")).unwrap().flatten() {
        if entry.file_name() != "nodes" {
            fs::rename(entry.path(), other.root().join(entry.file_name())).unwrap();
        }
    }

    let _manager = home.start("manager");
    await_deaths(&pids);
    assert_eq!(home.job().run(&home.script("true")).code, 0);
    eventually(|| {
        (!home.path(&format!("cluster/nodes/n/logs/{}", job.app)).exists()).then_some(())
    });
}

#[test]
fn a_node_that_was_counted_lost_comes_back_empty() {
    let home = Home::new("heartbeat = '100ms'\nnode_expiry = '4s'", "");
    let (_up, mut job) = (home.start("up"), home.job());
    let container = job.start(&home.script(&format!("{SPRAWL} wait")));
    let pids = home.pids("pids");
    signal(home.agent("n"), Signal::STOP);
    assert_eq!(job.wait(container).cause, Cause::NodeLost);
    signal(home.agent("n"), Signal::CONT);
    job.until(|| !pids.iter().any(|&pid| is_alive(pid)));
    assert_eq!(job.run(&home.script("true")).code, 0);
}
