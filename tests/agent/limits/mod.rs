//! Containers are held to their sizes: by the monitor, and where a test may make them, by cgroups.

mod cgroup;
mod rules;

use crate::daemon::{Daemon, creel};
use crate::rig::{Home, signal};
use rustix::process::{Pid, Signal};
use serde_json::Value;
use std::process::Command;
use std::sync::LazyLock;

/// On a disk, which the usual folder for temporary files may not be.
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// The program of `hog.c`. A machine with no compiler is given one that is ready.
static HOG: LazyLock<String> = LazyLock::new(|| {
    std::env::var("CREEL_TEST_HOG").unwrap_or_else(|_| {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agent/limits/hog.c");
        let (hog, draft) = (format!("{SCRATCH}/hog"), format!("{SCRATCH}/{}", std::process::id()));
        let built = Command::new("cc").args(["-pthread", "-o", &draft, source]).status();
        assert!(built.unwrap().success());
        std::fs::rename(draft, &hog).unwrap();
        hog
    })
});

fn home(enforce: &str, more: &str) -> Home {
    Home::new("", &format!("mem = '4G'\n[agent.limits]\nenforce = '{enforce}'\n{more}"))
}

/// A running cluster of one node.
struct Node {
    up: Daemon,
    home: Home,
}

/// How a `creel run` ended.
#[derive(Debug)]
struct Ran {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Node {
    fn new(enforce: &str, more: &str) -> Self {
        let home = home(enforce, more);
        Self { up: home.start("up"), home }
    }

    /// Runs a script, in which `$HOG` is that program.
    fn run(&self, options: &str, script: &str) -> Ran {
        let mut command = creel(self.home.root(), &format!("run {options} -- sh -c"));
        let output = command.arg(script).env("HOG", &*HOG).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(String::from_utf8);
        Ran {
            code: output.status.code().unwrap(),
            stdout: stdout.unwrap(),
            stderr: stderr.unwrap(),
        }
    }

    /// A figure of the last application's.
    fn figure(&self, name: &str) -> f64 {
        report(&self.home, "status last")[name].as_f64().unwrap()
    }

    #[track_caller]
    fn assert_peak_mib(&self, range: std::ops::Range<f64>) {
        let peak = self.figure("peak_memory_bytes") / f64::from(1 << 20);
        assert!(range.contains(&peak), "{peak} MiB is not in {range:?}");
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        stop(&mut self.up);
    }
}

impl Ran {
    #[track_caller]
    fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    fn assert_out_of_memory(&self, limit_mib: u32) {
        let figures = self.stderr.split_once("out of memory (peak ").expect(&self.stderr).1;
        let (peak, rest) = figures.split_once(" MiB, limit ").expect(figures);
        assert!(peak.parse::<u32>().unwrap() >= limit_mib, "{figures}");
        assert!(rest.starts_with(&format!("{limit_mib} MiB")), "{figures}");
        assert_eq!(self.code, 137);
    }
}

/// Lets a daemon end in order, so that it leaves no group.
fn stop(daemon: &mut Daemon) {
    if daemon.child.try_wait().unwrap().is_none() {
        signal(Pid::from_child(&daemon.child), Signal::TERM);
        daemon.wait();
    }
}

fn report(home: &Home, what: &str) -> Value {
    let output = creel(home.root(), &format!("{what} --json")).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}

mod monitor {
    super::rules::tests!("monitor");

    #[test]
    fn the_log_and_the_list_of_nodes_name_it() {
        let node = super::Node::new("monitor", "");
        assert!(node.up.log().contains("enforced by the monitor, since [agent.limits] enforce"));
        assert_eq!(super::report(&node.home, "nodes")[0]["enforcement"], "monitor");
    }

    #[test]
    fn a_cap_that_it_cannot_keep_is_refused() {
        let home = super::home("monitor", "cpu_cap = true");
        let mut up = home.spawn("up");
        assert!(!up.wait().success());
        assert!(up.log().contains("cpu_cap needs a cgroup with the cpu controller"));
    }
}
