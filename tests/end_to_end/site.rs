//! A user's folder, with the commands that are run in it and the processes that they leave.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// How long anything may take, on a machine that is busy with other things.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// Waits until `found` gives something.
#[track_caller]
pub fn eventually<T>(what: &str, mut found: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = found() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

/// A zombie has no program.
pub fn is_alive(pid: u32) -> bool {
    fs::read_link(format!("/proc/{pid}/exe")).is_ok()
}

/// What a command did.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), out, err }
    }
}

impl Ran {
    /// Its stdout, given that it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.out
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// Checks that it printed no result, and said all of these things.
    #[track_caller]
    pub fn fails(self, code: i32, words: &[&str]) {
        assert_eq!((self.code, &*self.out), (Some(code), ""), "{self:?}");
        assert!(words.iter().all(|word| self.err.contains(word)), "{words:?} in {self:?}");
    }
}

/// Waits for a command's end, and for the end of its output.
pub fn finish(child: Child) -> Ran {
    finish_bytes(child).into()
}

pub fn finish_bytes(child: Child) -> Output {
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(child.wait_with_output().unwrap()));
    receiver.recv_timeout(PATIENCE).expect("the command ends")
}

pub fn sorted_numbers(text: &str) -> Vec<u32> {
    let mut numbers: Vec<_> = text.lines().map(|line| line.parse().unwrap()).collect();
    numbers.sort_unstable();
    numbers
}

/// The folder, and the variables that its commands get.
pub struct Site(TempDir, pub Vec<(&'static str, String)>);

impl Site {
    pub fn new() -> Self {
        let site = Self(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), Vec::new());
        // A name of its own for the binary tells this test's processes from every other's.
        fs::hard_link(env!("CARGO_BIN_EXE_creel"), site.path("creel")).unwrap();
        site
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    /// The cluster's folder.
    pub fn dir(&self) -> PathBuf {
        self.path("cluster")
    }

    /// A file's text so far.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Waits until a file has this many whole lines, and gives them.
    pub fn await_lines(&self, name: &str, count: usize) -> Vec<String> {
        let enough = |text: &String| text.ends_with('\n') && text.lines().count() >= count;
        let text = eventually(name, || Some(self.read(name)).filter(enough));
        text.lines().map(String::from).collect()
    }

    pub fn await_pids(&self, name: &str, count: usize) -> Vec<u32> {
        self.await_lines(name, count).iter().map(|pid| pid.parse().unwrap()).collect()
    }

    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.current_dir(self.path("")).env("CREEL_DIR", self.dir()).env("HOME", self.path(""));
        command.envs(self.1.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// `creel`, with arguments that are split at spaces.
    pub fn command(&self, args: &str) -> Command {
        let mut command = self.program(self.path("creel"));
        command.args(args.split_whitespace());
        command
    }

    pub fn creel(&self, args: &str) -> Ran {
        finish(self.command(args).spawn().unwrap())
    }

    /// Starts `creel run OPTIONS -- sh -c SCRIPT`.
    pub fn start(&self, options: &str, script: &str) -> Child {
        self.command(&format!("run {options} -- sh -c")).arg(script).spawn().unwrap()
    }

    pub fn run(&self, options: &str, script: &str) -> Ran {
        finish(self.start(options, script))
    }

    /// Every process of this site's binary, with its arguments.
    pub fn processes(&self) -> Vec<(u32, String)> {
        let own = self.path("creel");
        let process = |entry: fs::DirEntry| {
            let pid = entry.file_name().to_str()?.parse().ok()?;
            fs::read_link(entry.path().join("exe")).ok().filter(|program| *program == own)?;
            let args = fs::read(entry.path().join("cmdline")).ok()?;
            Some((pid, String::from_utf8_lossy(&args).replace('\0', " ")))
        };
        fs::read_dir("/proc").unwrap().flatten().filter_map(process).collect()
    }

    pub fn await_no_process(&self) {
        eventually("every process to exit", || self.processes().is_empty().then_some(()));
    }
}

impl Drop for Site {
    /// Only a test that has failed leaves anything to stop.
    fn drop(&mut self) {
        for (pid, _) in self.processes() {
            let pid = Pid::from_raw(pid as i32).unwrap();
            let _ = kill_process(pid, Signal::TERM).and(kill_process(pid, Signal::CONT));
        }
        // Only root could otherwise delete a node's cached folders.
        let _ = Command::new("chmod").args(["-Rf", "u+w"]).arg(self.0.path()).status();
    }
}
