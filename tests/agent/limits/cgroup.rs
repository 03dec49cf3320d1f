//! The rules under cgroups, and the groups themselves. On version 2 the tests must start in the
//! root group, as `.ci/cgroup-v2` arranges, since an agent will not move them out of any other.

use super::{HOG, Node, home, report, stop};
use crate::daemon::{CREEL, Daemon, eventually};
use crate::rig::{Home, await_deaths, signal};
use creel_wire::Cause;
use rustix::process::{Pid, Signal, getpid};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

super::rules::tests!("cgroup", #[ignore = "needs cgroups; run .ci/root or .ci/cgroup-v2"]);

const MOUNT: &str = "/sys/fs/cgroup";
const CONTROLLERS: [&str; 3] = ["memory", "cpu", "pids"];
/// Writes its own id and its keeper's.
const NAMES: &str = "echo $$ > new; echo $PPID >> new; mv new pids";

fn is_v2() -> bool {
    Path::new(MOUNT).join("cgroup.controllers").exists()
}

fn group_of(pid: Pid, controller: &str) -> PathBuf {
    let controller = if is_v2() { "" } else { controller };
    let groups = fs::read_to_string(format!("/proc/{pid}/cgroup")).unwrap();
    let mut lines = groups.lines().map(|line| Vec::from_iter(line.splitn(3, ':')));
    let line = lines.find(|line| line[1].split(',').any(|name| name == controller)).unwrap();
    [MOUNT, controller, &line[2][1..]].iter().collect()
}

fn await_removal<'a>(groups: impl IntoIterator<Item = &'a Path>) {
    groups.into_iter().for_each(|group| eventually(|| (!group.exists()).then_some(())));
}

/// A memory group beneath the test's own, as a service manager would make for a daemon.
struct Unit(PathBuf);

impl Unit {
    fn new(home: &Home) -> Self {
        let name = format!("unit{}", home.root().file_name().unwrap().display());
        let unit = Self(group_of(getpid(), "memory").join(name));
        fs::create_dir(&unit.0).unwrap();
        unit
    }

    /// Starts a daemon in it, after the shell has run `first` there.
    fn spawn(&self, home: &Home, first: &str, args: &str) -> Daemon {
        let door = self.0.join("cgroup.procs");
        let script = format!("echo $$ > {door:?}; {first} exec {CREEL:?} {args} --config c.toml");
        let mut command = Command::new("sh");
        command.args(["-c", &script]).current_dir(home.root());
        command.env("CREEL_DIR", home.path("cluster"));
        Daemon::start(command)
    }

    /// Fails if the agent has left any group of a container's.
    fn remove(&self) -> std::io::Result<()> {
        let _ = fs::remove_dir(self.0.join("creel-daemons"));
        fs::remove_dir(&self.0)
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        let _ = self.remove();
    }
}

#[test]
#[ignore = "needs cgroups; run .ci/root or .ci/cgroup-v2"]
fn groups_lie_beneath_the_agents_own_and_go_with_a_dead_keeper_and_the_agent() {
    let mut node = Node::new("auto", "");
    let version = if is_v2() { 2 } else { 1 };
    assert!(node.up.log().contains(&format!("enforced by cgroup v{version}")));
    assert_eq!(report(&node.home, "nodes")[0]["enforcement"], format!("cgroup_v{version}"));
    let mut job = node.home.job();
    let container = job.start(&node.home.script(&format!("{NAMES}; sleep 300")));
    let pids = node.home.pids("pids");
    let groups = CONTROLLERS.map(|controller| group_of(pids[0], controller));
    for (group, controller) in groups.iter().zip(CONTROLLERS) {
        assert_eq!(group.ancestors().nth(2).unwrap(), group_of(getpid(), controller));
        assert_eq!(group_of(pids[1], controller), group_of(getpid(), controller));
    }
    signal(pids[1], Signal::KILL);
    job.wait(container);
    await_removal(groups.iter().map(PathBuf::as_path));

    node.run("-n 4 --mem 64M", "true").ok();
    stop(&mut node.up);
    await_removal(groups.iter().filter_map(|group| group.parent()));
}

#[test]
#[ignore = "needs cgroups; run .ci/root or .ci/cgroup-v2"]
fn an_adopted_container_keeps_its_group_though_the_next_agent_starts_in_another() {
    let home = home("cgroup", "");
    let unit = Unit::new(&home);
    let (_manager, first) = (home.start("manager"), home.start("agent"));
    let mut job = home.job();
    let script = format!("{NAMES}; exec {} await go touch 400", *HOG);
    let container = job.start(&home.script(&script));
    let task = home.pids("pids")[0];
    let groups = CONTROLLERS.map(|controller| group_of(task, controller));
    drop(first);
    let mut second = unit.spawn(&home, "", "agent").ready();
    assert_eq!(group_of(task, "memory"), groups[0]);
    fs::write(home.path("go"), "").unwrap();
    assert_eq!(job.wait(container).cause, Cause::OutOfMemory);
    await_removal(groups.iter().filter_map(|group| group.parent()));

    assert_eq!(job.run(&home.script("true")).code, 0);
    stop(&mut second);
    eventually(|| unit.remove().ok());
}

#[test]
#[ignore = "needs cgroups; run .ci/root or .ci/cgroup-v2"]
fn the_groups_of_an_agent_that_never_returns_are_removed_by_another() {
    let home = home("cgroup", "");
    let (_manager, first) = (home.start("manager"), home.start("agent --name gone"));
    let branch =
        PathBuf::from(first.log().split('"').find(|part| part.starts_with(MOUNT)).unwrap());
    assert!(branch.exists());
    drop(first);
    let mut second = home.start("agent");
    await_removal([&*branch]);
    stop(&mut second);
}

#[test]
#[ignore = "needs cgroups; run .ci/root or .ci/cgroup-v2"]
fn the_groups_of_a_dead_keeper_go_though_no_agent_returns() {
    let home = home("cgroup", "");
    let (_manager, agent, mut job) = (home.start("manager"), home.start("agent"), home.job());
    job.start(&home.script(&format!("{NAMES}; sleep 300")));
    let pids = home.pids("pids");
    let groups = CONTROLLERS.map(|controller| group_of(pids[0], controller));
    drop(agent);
    signal(pids[1], Signal::KILL);
    await_removal(groups.iter().filter_map(|group| group.parent()));
}

#[test]
#[ignore = "needs cgroups; run .ci/root or .ci/cgroup-v2"]
fn several_agents_share_a_group_that_holds_only_creel() {
    let home = home("cgroup", "");
    let unit = Unit::new(&home);
    let mut node = Node { up: unit.spawn(&home, "", "up --nodes 3").ready(), home };
    let groups = node.run("-n 3 --gang --cpus 2 --mem 64M", "cat /proc/self/cgroup").ok();
    let within = format!("{}/creel-node-", unit.0.file_name().unwrap().display());
    assert_eq!(groups.matches(&within).count(), 3, "{groups}");
    node.run("--mem 64M", "$HOG touch 100").assert_out_of_memory(64);
    stop(&mut node.up);
    eventually(|| unit.remove().ok());
}

#[test]
#[ignore = "needs cgroups; run .ci/root or .ci/cgroup-v2"]
fn another_programs_process_is_never_moved() {
    let home = home("auto", "");
    let unit = Unit::new(&home);
    let mut up = unit.spawn(&home, "sleep 300 & echo $! > pids;", "up").ready();
    let stranger = home.pids("pids")[0];
    assert_eq!(group_of(stranger, "memory"), unit.0);
    let enforcement = if is_v2() { "monitor" } else { "cgroup_v1" };
    assert_eq!(report(&home, "nodes")[0]["enforcement"], enforcement);
    assert_eq!(up.log().contains("also holds other programs"), is_v2());
    signal(stranger, Signal::KILL);
    await_deaths(&[stranger]);
    stop(&mut up);
    eventually(|| unit.remove().ok());
}

#[test]
#[ignore = "needs cgroups; run .ci/root or .ci/cgroup-v2"]
fn files_in_memory_count_against_their_writer_and_not_the_next() {
    let (node, memory) = (Node::new("cgroup", ""), tempfile::tempdir_in("/dev/shm").unwrap());
    let fill = |mib| format!("dd if=/dev/zero of={:?}/$$ bs=1M count={mib}", memory.path());
    // The second task runs under the first's keeper.
    let script = format!("{} && exec $HOG touch 8", fill(48));
    node.run("-n 2 --cpus 2 --mem 64M", &script).ok();
    node.assert_peak_mib(47.0..64.0);
    node.run("--mem 64M", &fill(100)).assert_out_of_memory(64);
}

#[test]
#[ignore = "needs cgroups; run .ci/root or .ci/cgroup-v2"]
fn cpu_is_a_weight_and_on_request_a_cap() {
    for cap in [false, true] {
        let node = Node::new("cgroup", &format!("cpu_cap = {cap}"));
        let script = format!("$HOG spin-ms 300; {NAMES}; $HOG await go");
        node.run("--detach --cpus 0.1 --mem 64M", &script).ok();
        let group = group_of(node.home.pids("pids")[0], "cpu");
        let read = |file| fs::read_to_string(group.join(file)).unwrap();
        let (file, weight) = if is_v2() { ("cpu.weight", "10\n") } else { ("cpu.shares", "102\n") };
        assert_eq!(read(file), weight);
        assert_eq!(read("cpu.stat").contains("nr_throttled 0\n"), !cap);
    }
}
