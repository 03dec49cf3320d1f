//! The `creel` that is measured, as commands and as daemons.

use super::Args;
use anyhow::{Context, Result, bail, ensure};
use creel_client::Client;
use rustix::process::{Pid, Signal, kill_process};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use tempfile::TempDir;

pub const CONFIG: &str = "creel.toml";

pub struct Program(PathBuf);

/// Where commands run, which is also their cluster's folder.
pub struct Folder {
    program: PathBuf,
    dir: TempDir,
    daemon: Option<Child>,
}

impl Program {
    /// This one, unless another is given.
    pub fn new(other: Option<&Path>) -> Result<Self> {
        Ok(Self(other.map_or_else(std::env::current_exe, std::path::absolute)?))
    }

    pub fn folder(&self) -> Result<Folder> {
        let dir = tempfile::tempdir().context("cannot make a folder")?;
        Ok(Folder { program: self.0.clone(), dir, daemon: None })
    }
}

impl Folder {
    /// For this program's manager, with the options' shards and encryption and these `settings`.
    pub fn of_manager(Args { shards, tls, .. }: &Args, settings: &str) -> Result<Self> {
        let folder = Program::new(None)?.folder()?;
        folder.write(CONFIG, &format!("[manager]\nshards = {shards}\ntls = {tls}\n{settings}"))?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        Ok(std::fs::write(self.path().join(name), text)?)
    }

    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args(words.split(' ')).current_dir(self.path()).env("CREEL_DIR", self.path());
        command
    }

    /// Runs a command to its end, and gives its stdout.
    pub fn run(&self, words: &str) -> Result<String> {
        let output = self.command(words).output().context("cannot start the program")?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    /// Starts a daemon that lasts as long as the folder, and connects to it.
    pub fn serve(&mut self, words: &str) -> Result<Client> {
        let daemon = self.command(words).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let daemon = self.daemon.insert(daemon.context("cannot start the program")?);
        loop {
            match (Client::connect(self.dir.path()), daemon.try_wait()?) {
                (Ok(client), _) => return Ok(client),
                (_, Some(status)) => bail!("`creel {words}` did not start ({status})"),
                _ => std::thread::sleep(Duration::from_millis(1)),
            }
        }
    }

    pub fn serve_manager(&mut self) -> Result<Client> {
        self.serve(&format!("manager --config {CONFIG}"))
    }

    pub fn daemon_pid(&self) -> u32 {
        self.daemon.as_ref().expect("one has been started").id()
    }

    /// Sends the daemon SIGKILL, and waits for its end.
    pub fn kill_daemon(&mut self) -> Result<()> {
        let mut daemon = self.daemon.take().expect("one has been started");
        Ok(daemon.kill().and_then(|()| daemon.wait()).map(drop)?)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if let Some(daemon) = &mut self.daemon
            && matches!(daemon.try_wait(), Ok(None))
            && kill_process(Pid::from_child(daemon), Signal::TERM).is_ok()
        {
            let _ = daemon.wait();
        }
    }
}
