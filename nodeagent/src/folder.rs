//! A node's folder, `nodes/NAME` in the cluster's.
//!
//! One agent at a time holds it, by a lock on its `agent.pid`, and leaves it for the next.

use crate::removal::Janitor;
use crate::{Config, Error};
use creel_wire::{AppId, ContainerId};
use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The mode of a folder that is one user's alone.
pub const PRIVATE: u32 = 0o700;
/// That of a root agent's folders, through which users reach their own.
const PASSABLE: u32 = 0o711;
const PID_FILE: &str = "agent.pid";
const LOCK_RETRY: Duration = Duration::from_millis(5);

/// Where things are in a node's folder.
#[derive(Clone, Debug)]
pub struct Layout(pub PathBuf);

impl Layout {
    pub fn work(&self, container: ContainerId) -> PathBuf {
        self.0.join(format!("work/{container}"))
    }

    /// Holds the folders that last as long as their applications.
    pub fn apps(&self) -> PathBuf {
        self.0.join("apps")
    }

    pub fn app(&self, app: AppId) -> PathBuf {
        self.apps().join(app.to_string())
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

    /// The work folders, and the spare ones. A disk that cannot be listed is the health check's to report.
    pub fn keepers_folders(&self) -> [impl Iterator<Item = fs::DirEntry> + use<>; 2] {
        ["work", "spare"]
            .map(|part| fs::read_dir(self.0.join(part)).into_iter().flatten().flatten())
    }

    pub fn journal(&self) -> PathBuf {
        self.0.join("journal")
    }

    /// Makes what a disk holds. The disk's own folder must exist, since it may be a mount point.
    pub fn prepare_disk(&self) -> io::Result<()> {
        ["", "apps", "work", "spare", "files"]
            .iter()
            .try_for_each(|part| create_passable(&self.0.join(part)))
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
    /// Takes the node's folder, waiting up to `patience` for its last agent to exit.
    pub fn claim(config: &Config, patience: Duration) -> Result<Self, Error> {
        let layout = Layout(config.dir.join("nodes").join(&config.name));
        let failed = || Error::during(format!("make the node's folder {:?}", layout.0));
        let mut lock = open_lock(&config.dir, &layout).map_err(failed())?;
        let deadline = Instant::now() + patience;
        while let Err(refusal) = lock.try_lock() {
            match refusal {
                // A file lock has no timed wait.
                TryLockError::WouldBlock if Instant::now() < deadline => {
                    std::thread::sleep(LOCK_RETRY)
                }
                TryLockError::WouldBlock => return Err(Error::AlreadyRunning(layout.0)),
                TryLockError::Error(cause) => return Err(failed()(cause)),
            }
        }
        let mut prepare = || {
            // Over the last agent's, which needs no new block of a disk that may be full.
            let pid = format!("{}\n", std::process::id());
            lock.write_all(pid.as_bytes())?;
            lock.set_len(pid.len() as u64)?;
            layout.prepare_disk()?;
            create_passable(&layout.0.join("logs"))?;
            create(&layout.keepers())
        };
        prepare().map_err(failed())?;
        // Two nodes may share a disk, and two clusters may each have a node of this name.
        let cluster = crc32fast::hash(config.dir.as_os_str().as_encoded_bytes());
        let own = format!("creel-{cluster:08x}-{}", config.name);
        let mut disks =
            Vec::from_iter(config.disks.iter().map(|disk| Layout(Path::new(&disk.0).join(&own))));
        disks.extend(disks.is_empty().then(|| layout.clone()));
        // The disk's check reports a failure, and tries again.
        disks.iter().for_each(|disk| drop(disk.prepare_disk()));
        let janitor = Janitor::start().map_err(Error::during("start a thread"))?;
        Ok(Self { layout, disks, janitor, _lock: lock })
    }

    /// Every folder in which a keeper may leave something. The node's own stands in for a failed disk.
    pub fn all_disks(&self) -> impl Iterator<Item = &Layout> {
        self.disks.iter().filter(|disk| disk.0 != self.layout.0).chain([&self.layout])
    }

    /// Deletes an application's folders.
    pub fn discard_app(&self, app: AppId) {
        self.all_disks().for_each(|disk| self.janitor.discard(disk.app(app)));
    }

    /// Deletes the folders of all applications but these.
    pub fn keep_apps(&self, apps: &[AppId]) {
        let kept = hashbrown::HashSet::<_>::from_iter(apps.iter().map(AppId::to_string));
        let found = self.all_disks().flat_map(|disk| fs::read_dir(disk.apps())).flatten().flatten();
        let stale = found.filter(|entry| !kept.contains(&*entry.file_name().to_string_lossy()));
        stale.for_each(|entry| self.janitor.discard_now(entry.path()));
    }
}

fn open_lock(dir: &Path, layout: &Layout) -> io::Result<File> {
    create(dir)?;
    [&dir.join("nodes"), &layout.0].into_iter().try_for_each(|folder| create_passable(folder))?;
    let path = layout.0.join(PID_FILE);
    // An agent deletes what it finds in its folder.
    if fs::read_dir(&layout.0)?.next().is_some() && !path.exists() {
        return Err(io::Error::other("it exists, and no agent made it"));
    }
    File::options().write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// Makes a folder of the agent's that leads to containers' own, unless it exists. Its parent must.
pub fn create_passable(path: &Path) -> io::Result<()> {
    let agent = rustix::process::geteuid();
    match DirBuilder::new().mode(PRIVATE).create(path) {
        // The umask would take these bits from a mode given at creation.
        Ok(()) if agent.is_root() => fs::set_permissions(path, Permissions::from_mode(PASSABLE)),
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
            // On a disk that all may write, another user could have put a folder or link there.
            let found = fs::symlink_metadata(path.components().as_path())?;
            let foreign = || io::Error::other(format!("{path:?} is another user's"));
            (found.uid() == agent.as_raw()).then_some(()).ok_or_else(foreign)
        }
        made => made,
    }
}

/// Makes a private folder and its parents, unless it exists.
pub fn create(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(PRIVATE).recursive(true).create(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_has_one_agent_and_outlasts_it() {
        let dir = tempfile::tempdir().unwrap();
        let claim = |name: &str| {
            let config = Config { name: name.into(), ..Config::detect(dir.path().into()).unwrap() };
            Folder::claim(&config, Duration::from_millis(200))
        };
        let first = claim("n").unwrap();
        fs::write(first.layout.journal(), "kept").unwrap();
        assert!(matches!(claim("n"), Err(Error::AlreadyRunning(_))));
        drop(first);
        assert_eq!(fs::read(claim("n").unwrap().layout.journal()).unwrap(), b"kept");

        create(&dir.path().join("nodes/mine/work")).unwrap();
        assert!(claim("mine").unwrap_err().to_string().contains("no agent made it"));
    }
}
