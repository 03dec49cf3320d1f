//! A daemon under test, with its log.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;

pub const CREEL: &str = env!("CARGO_BIN_EXE_creel");
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `probe` gives something.
#[track_caller]
pub fn eventually<T>(mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "it did not happen within {PATIENCE:?}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// `creel` with these arguments, run in `home` with its cluster in `home/cluster`.
pub fn creel(home: &Path, args: &str) -> Command {
    let mut command = Command::new(CREEL);
    command.args(args.split(' ')).current_dir(home).env("CREEL_DIR", home.join("cluster"));
    command
}

/// Killed when dropped.
pub struct Daemon {
    pub child: Child,
    log: NamedTempFile,
}

impl Daemon {
    pub fn start(mut command: Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.reopen().unwrap());
        Self { child: command.spawn().unwrap(), log }
    }

    #[track_caller]
    pub fn ready(mut self) -> Self {
        eventually(|| {
            assert_eq!(self.child.try_wait().unwrap(), None, "it has exited");
            self.log().contains(" is ready").then_some(())
        });
        self
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually(|| self.child.try_wait().unwrap())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}
