//! A container's two private folders: one to work in, and one for log files of its own.
//!
//! Making and deleting a folder can cost as much as starting a process, and most containers leave
//! theirs empty. So an empty one is renamed for the next container, at a twentieth of the cost.

use crate::folder::{self, Layout, PRIVATE};
use creel_wire::ContainerId;
use creel_wire::client::Credentials;
use creel_wire::frame::write_cbor;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// The folders of one keeper's successive containers.
#[derive(Debug)]
pub struct Room {
    layout: Layout,
    work: Spare,
    logs: Spare,
    credentials: Option<PathBuf>,
}

impl Room {
    pub fn new(layout: Layout) -> Self {
        let spare =
            |purpose| Spare { path: layout.spare(std::process::id(), purpose), kept: false };
        Self { work: spare("work"), logs: spare("logs"), credentials: None, layout }
    }

    /// Makes the work folder and the log folder, and returns them.
    pub fn enter(&mut self, container: ContainerId) -> io::Result<[PathBuf; 2]> {
        let (work, logs) = (self.layout.work(container), self.layout.container_logs(container));
        self.work.place(&work)?;
        match self.logs.place(&logs) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                folder::create(&self.layout.app_logs(container.app))?;
                self.logs.place(&logs)?;
            }
            placed => placed?,
        }
        Ok([work, logs])
    }

    /// Writes a master's credentials into its work folder, and returns the file.
    pub fn store(&mut self, credentials: &Credentials, work: &Path) -> io::Result<PathBuf> {
        let (path, mut bytes) = (work.join(".credentials"), Vec::new());
        write_cbor(&mut bytes, credentials);
        File::options().write(true).create_new(true).mode(0o600).open(&path)?.write_all(&bytes)?;
        self.credentials = Some(path.clone());
        Ok(path)
    }

    /// Deletes the work folder. The log folder stays if it holds anything.
    pub fn leave(&mut self, container: ContainerId) -> io::Result<()> {
        if let Some(file) = self.credentials.take() {
            // If it stays, it goes with the folder.
            let _ = fs::remove_file(file);
        }
        self.logs.take_if_unused(&self.layout.container_logs(container));
        let work = self.layout.work(container);
        if self.work.take_if_unused(&work) { Ok(()) } else { folder::remove(&work) }
    }
}

#[derive(Debug)]
struct Spare {
    path: PathBuf,
    kept: bool,
}

impl Spare {
    fn place(&mut self, folder: &Path) -> io::Result<()> {
        if self.kept && fs::rename(&self.path, folder).is_ok() {
            self.kept = false;
            return Ok(());
        }
        DirBuilder::new().mode(PRIVATE).create(folder)
    }

    fn take_if_unused(&mut self, folder: &Path) -> bool {
        let unused = fs::symlink_metadata(folder)
            .is_ok_and(|found| found.mode() & !libc::S_ISGID == libc::S_IFDIR | PRIVATE)
            && fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
        let taken = unused && fs::rename(folder, &self.path).is_ok();
        self.kept |= taken;
        taken
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        // One that stays goes with the node's folder.
        let _ = fs::remove_dir(&self.path);
    }
}
