//! Three hosts in network namespaces, set up by the commands of the manual.

use crate::site::{Ran, eventually, finish, signal, sorted_numbers};
use rustix::process::Signal;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;

const MANUAL: &str = include_str!("../../docs/cluster.md");
const HOSTS: [&str; 3] = ["alder", "birch", "cedar"];

/// The manual's one command that starts so, for a user that every machine has.
fn manual(start: &str) -> String {
    let line = MANUAL.lines().find(|line| line.starts_with(start)).expect("the manual has it");
    line.trim_end_matches(" &").replace("alice", "daemon")
}

/// Hosts on a bridge of the first one's, each with its own name, home and `/var/lib`.
struct Network {
    dir: TempDir,
    /// The process that holds each host's namespaces.
    hosts: Vec<Child>,
    daemons: Vec<Child>,
}

impl Network {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        fs::set_permissions(dir.path(), Permissions::from_mode(0o777)).unwrap();
        fs::copy(env!("CARGO_BIN_EXE_creel"), dir.path().join("creel")).unwrap();
        let mut network = Self { dir, hosts: Vec::new(), daemons: Vec::new() };
        for (host, name) in HOSTS.iter().enumerate() {
            let script = format!(
                "hostname {name}; mount -t tmpfs -o mode=755 own /var/lib; mkdir -m 700 {name}; exec cat"
            );
            let mut holder = Command::new("unshare");
            holder.args(["-num", "sh", "-ec", &script]).current_dir(network.dir.path());
            network.hosts.push(holder.stdin(Stdio::piped()).spawn().unwrap());
            eventually("the host", || network.dir.path().join(name).exists().then_some(()));
            let pid = network.hosts[host].id();
            let wiring = match host {
                0 => "ip link add eth0 type bridge".into(),
                _ => format!(
                    "ip link add {name} up master eth0 type veth peer name eth0 netns {pid}"
                ),
            };
            network.run(0, &wiring).ok();
            let address = format!("ip address add 192.0.2.{}/24 dev eth0", host + 1);
            network.run(host, &format!("ip link set lo up; {address}; ip link set eth0 up")).ok();
        }
        network
    }

    fn command(&self, host: usize, script: &str) -> Command {
        let (dir, mut command) = (self.dir.path(), Command::new("nsenter"));
        command.args([
            "-n",
            "-u",
            "-m",
            &format!("--wd={}", dir.display()),
            "-t",
            &self.hosts[host].id().to_string(),
        ]);
        let path = format!("{}:/usr/sbin:/usr/bin:/sbin:/bin", dir.display());
        command.env_clear().env("PATH", path).env("HOME", dir.join(HOSTS[host]));
        command.args(["sh", "-ec", script]).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run(&self, host: usize, script: &str) -> Ran {
        finish(self.command(host, script).spawn().unwrap())
    }

    fn serve(&mut self, host: usize, script: &str) {
        let log = format!("{}.log", HOSTS[host]);
        let mut command = self.command(host, script);
        command.stderr(File::create(self.dir.path().join(&log)).unwrap());
        self.daemons.push(
            std::os::unix::process::CommandExt::process_group(&mut command, 0).spawn().unwrap(),
        );
        eventually("a daemon", || self.read(&log).contains("is ready").then_some(()));
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.dir.path().join(name)).unwrap_or_default()
    }

    fn set_link(&self, host: usize, is_up: bool) {
        let chain = |hook| {
            format!(
                "chain {hook} {{ type filter hook {hook} priority 0; meta iifname != lo meta oifname != lo drop; }}"
            )
        };
        let drop_all = format!(
            "table inet cut {{\n{}\n{}\n}}",
            chain("input").replace(" meta oifname != lo", ""),
            chain("output").replace(" meta iifname != lo", "")
        );
        self.run(
            host,
            &if is_up {
                "nft delete table inet cut".into()
            } else {
                format!("echo '{drop_all}' | nft -f -")
            },
        )
        .ok();
    }

    fn await_state(&self, node: &str, state: &str) {
        let is_so = |line: &str| line.contains(node) && line.contains(state);
        eventually(state, || self.run(0, "creel nodes").ok().lines().any(is_so).then_some(()));
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        if std::thread::panicking() {
            HOSTS.iter().for_each(|name| eprintln!("{}", self.read(&format!("{name}.log"))));
        }
        for mut daemon in self.daemons.drain(..).rev() {
            let group = rustix::process::Pid::from_child(&daemon);
            let _ = rustix::process::kill_process_group(group, Signal::TERM);
            daemon.wait().unwrap();
            eventually("a daemon's end", || rustix::process::test_kill_process_group(group).err());
        }
        for host in &mut self.hosts {
            signal(host.id(), Signal::KILL);
            host.wait().unwrap();
        }
    }
}

/// Each task holds one of its node's two locks, so one that finds both taken has overbooked it.
const TASK: &str = r#"
    exec 8>>$NM_HOST.a 9>>$NM_HOST.b; flock -n 8 || flock -n 9 || echo $NM_HOST >>overbooked
    echo $CREEL_TASK_INDEX $NM_HOST >>$1.began; until [ -e $1.go ]; do sleep 0.05; done
    sleep 0.1; echo $CREEL_TASK_INDEX"#;

#[test]
#[ignore = "needs root, iproute2 and nftables; run .ci/hosts"]
fn a_job_runs_across_hosts_and_survives_a_cut_link() {
    let mut net = Network::new();
    fs::write(
        net.dir.path().join("c.toml"),
        "[manager]\nnode_expiry = '8s'\n[agent]\ncpus = 2\nsystem_users = ['daemon']",
    )
    .unwrap();
    fs::write(net.dir.path().join("task"), TASK).unwrap();
    net.serve(0, &format!("{} --config c.toml", manual("creel manager")));
    let join = net.run(0, &manual("creel admin token --agent")).ok();
    (1..3).for_each(|host| net.serve(host, &format!("{} --config c.toml", join.trim())));
    net.run(1, &net.run(0, &manual("creel admin token --user")).ok()).ok();

    let mut names = Vec::from_iter(
        net.run(1, &format!("{} | sort -u", manual("creel run"))).ok().lines().map(String::from),
    );
    names.dedup();
    assert_eq!(names, ["birch", "cedar"]);
    let sent = net.run(1, "echo far >birch/note; creel run -n 4 --file birch/note -- sh -c 'echo $(id -un) $(cat note)'");
    assert_eq!(sent.ok(), "daemon far\n".repeat(4));

    for (job, is_lost) in [("brief", false), ("long", true)] {
        let began = || net.read(&format!("{job}.began")).lines().count();
        let run = net.command(1, &format!("creel run -n 40 -- sh task {job}")).spawn().unwrap();
        eventually("four tasks", || (began() == 4).then_some(()));
        net.set_link(2, false);
        if is_lost {
            net.await_state("cedar", "lost");
            net.set_link(2, true);
            net.await_state("cedar", "running");
        }
        fs::write(net.dir.path().join(format!("{job}.go")), "").unwrap();
        if !is_lost {
            eventually("work on the other node", || (began() >= 12).then_some(()));
            net.set_link(2, true);
        }
        assert_eq!(sorted_numbers(&finish(run).ok()), Vec::from_iter(0..40));
        assert_eq!(began(), if is_lost { 42 } else { 40 }, "only a lost node's tasks run twice");
    }
    assert_eq!(net.read("overbooked"), "");
}
