//! A node's folder, `nodes/NAME` in the cluster's.
//!
//! It belongs to one run of one agent, which holds a lock on its `agent.pid`. A starting agent
//! deletes every node's folder that nobody holds, so restarts leave nothing to pile up.

use crate::Error;
use creel_wire::{AppId, ContainerId};
use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};

/// The mode of every folder here.
pub const PRIVATE: u32 = 0o700;
const PID_FILE: &str = "agent.pid";
const LOCK_RETRY: Duration = Duration::from_millis(5);

/// Where things are in a node's folder.
#[derive(Clone, Debug)]
pub struct Layout(pub PathBuf);

impl Layout {
    pub fn work(&self, container: ContainerId) -> PathBuf {
        self.0.join(format!("work/{container}"))
    }

    pub fn app_logs(&self, app: AppId) -> PathBuf {
        self.0.join(format!("logs/{app}"))
    }

    pub fn container_logs(&self, container: ContainerId) -> PathBuf {
        self.app_logs(container.app).join(container.to_string())
    }

    /// Holds fetched files. It outlasts the agent.
    pub fn files(&self) -> PathBuf {
        self.0.join("files")
    }

    /// Holds what the next agent needs to find the keepers.
    pub fn keepers(&self) -> PathBuf {
        self.0.join("keepers")
    }

    /// Holds the empty folders that a keeper uses again.
    pub fn spare(&self, keeper: u32, purpose: &str) -> PathBuf {
        self.0.join(format!("spare/{keeper}.{purpose}"))
    }

    fn trash(&self) -> PathBuf {
        self.0.join("trash")
    }
}

/// A node's folder, held for as long as this value lives.
#[derive(Debug)]
pub struct Folder {
    pub layout: Layout,
    /// The node's folder on each disk, for work folders and fetched files.
    pub disks: Vec<Layout>,
    pub janitor: Janitor,
    _lock: File,
}

impl Folder {
    /// Takes the folder of the node `name`, waiting up to `patience` for its last agent to exit.
    pub fn claim(dir: &Path, name: &str, patience: Duration) -> Result<Self, Error> {
        let nodes = dir.join("nodes");
        let layout = Layout(nodes.join(name));
        let failed = || Error::during(format!("make the node's folder {:?}", layout.0));
        let deadline = Instant::now() + patience;
        let lock = loop {
            match try_claim(&nodes, &layout).map_err(failed())? {
                Some(lock) => break lock,
                // A file lock has no timed wait.
                None if Instant::now() < deadline => std::thread::sleep(LOCK_RETRY),
                None => return Err(Error::AlreadyRunning(layout.0)),
            }
        };
        let janitor = Janitor::start().map_err(Error::during("start a thread"))?;
        janitor.discard(layout.trash());
        Ok(Self { disks: vec![layout.clone()], layout, janitor, _lock: lock })
    }
}

fn try_claim(nodes: &Path, layout: &Layout) -> io::Result<Option<File>> {
    create(nodes)?;
    // Agents that start together take turns, so none sweeps a folder that another is making.
    let turn = File::open(nodes)?;
    turn.lock()?;
    if layout.0.exists() && !is_abandoned(&layout.0)? {
        return Ok(None);
    }
    // No node's name starts with a dot.
    let fresh = Layout(nodes.join(".fresh"));
    create(&fresh.trash())?;
    for entry in fs::read_dir(nodes)? {
        let old = entry?.path();
        if old != fresh.0 && is_abandoned(&old).unwrap_or(false) {
            let unique = getrandom::u64().map_err(|cause| io::Error::other(cause.to_string()))?;
            fs::rename(old, fresh.trash().join(unique.to_string()))?;
        }
    }
    ["work", "logs", "spare", "files", "keepers"]
        .iter()
        .try_for_each(|part| create(&fresh.0.join(part)))?;
    let mut lock = File::create(fresh.0.join(PID_FILE))?;
    lock.lock()?;
    writeln!(lock, "{}", std::process::id())?;
    fs::rename(&fresh.0, &layout.0)?;
    Ok(Some(lock))
}

/// Fails for a folder that no agent made, which is therefore never deleted.
fn is_abandoned(folder: &Path) -> io::Result<bool> {
    let file = File::open(folder.join(PID_FILE)).map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => io::Error::other("it exists, and no agent made it"),
        _ => cause,
    })?;
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(cause)) => Err(cause),
    }
}

/// Makes a private folder and its parents, unless it exists.
pub fn create(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(PRIVATE).recursive(true).create(path)
}

/// Deletes whatever is at `path`, even folders that a program left read-only. No link is followed.
pub fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_dir_all(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        Err(cause) if cause.kind() == ErrorKind::NotADirectory => fs::remove_file(path),
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {
            let mut folders = vec![path.to_owned()];
            while let Some(folder) = folders.pop() {
                fs::set_permissions(&folder, Permissions::from_mode(PRIVATE))?;
                for entry in fs::read_dir(folder)? {
                    let entry = entry?;
                    folders.extend(entry.file_type()?.is_dir().then(|| entry.path()));
                }
            }
            fs::remove_dir_all(path)
        }
        done => done,
    }
}

/// A thread that deletes folders, since a large one would hold up heartbeats.
#[derive(Clone, Debug)]
pub struct Janitor(mpsc::Sender<PathBuf>);

impl Janitor {
    fn start() -> io::Result<Self> {
        let (sender, paths) = mpsc::channel::<PathBuf>();
        std::thread::Builder::new().name("janitor".into()).spawn(move || {
            for path in paths {
                if let Err(cause) = remove(&path) {
                    tracing::warn!("cannot delete {path:?}: {cause}");
                }
            }
        })?;
        Ok(Self(sender))
    }

    pub fn discard(&self, path: PathBuf) {
        self.0.send(path).expect("the janitor outlives its senders");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_abandoned_folders_are_swept() {
        let dir = tempfile::tempdir().unwrap();
        let claim = |name| Folder::claim(dir.path(), name, Duration::ZERO);
        let node = |name| dir.path().join("nodes").join(name);
        let _held = claim("held").unwrap();
        for name in ["dead", "mine"] {
            create(&node(name)).unwrap();
        }
        fs::write(node("dead").join(PID_FILE), "1\n").unwrap();

        let _new = claim("new").unwrap();
        assert_eq!(["held", "dead", "mine"].map(|name| node(name).exists()), [true, false, true]);
        assert!(matches!(claim("held"), Err(Error::AlreadyRunning(_))));
        assert!(claim("mine").unwrap_err().to_string().contains("no agent made it"));
    }

    #[test]
    fn removal_passes_read_only_folders_and_follows_no_link() {
        let dir = tempfile::tempdir().unwrap();
        let (work, outside) = (dir.path().join("work"), dir.path().join("outside"));
        create(&work.join("a/b")).unwrap();
        create(&outside.join("kept")).unwrap();
        std::os::unix::fs::symlink(&outside, work.join("a/link")).unwrap();
        fs::set_permissions(work.join("a"), Permissions::from_mode(0o000)).unwrap();
        remove(&work).unwrap();
        assert!(!work.exists() && outside.join("kept").exists());
    }
}
