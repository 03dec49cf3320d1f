//! Whose a group is, and removing those that are nobody's.
//!
//! An owner keeps its group's folder locked. The kernel frees the lock however the owner dies, so
//! any agent can tell what is abandoned, with no process id that might have passed to another.

use super::{failed, members};
use rustix::process::{Signal, kill_process};
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Anyone may read a limit, as a JVM does, and only the owner may open the folder and so lock it.
const MODE: u32 = 0o711;

/// A group that this process has made, and removes when dropped if it is empty.
#[derive(Debug)]
pub struct Lease {
    pub path: PathBuf,
    folder: File,
}

impl Lease {
    pub fn new(path: PathBuf) -> io::Result<Self> {
        loop {
            DirBuilder::new().mode(MODE).create(&path).map_err(failed("made", &path))?;
            // Until it is locked it looks abandoned, and a sweep may remove it.
            match File::open(&path).and_then(|folder| folder.lock().map(|()| folder)) {
                Ok(folder) if path.exists() => {
                    // The mask of the agent's shell may have taken some of the mode away.
                    folder.set_permissions(fs::Permissions::from_mode(MODE))?;
                    return Ok(Self { path, folder });
                }
                Err(cause) if cause.kind() != ErrorKind::NotFound => {
                    return Err(failed("locked", &path)(cause));
                }
                _ => {}
            }
        }
    }

    pub fn has_subgroups(&self) -> bool {
        !self.folder.metadata().is_ok_and(|folder| folder.nlink() == 2)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // One that stays is then abandoned, and swept.
        let _ = fs::remove_dir(&self.path);
    }
}

/// Kills the processes of a branch's abandoned groups, and removes those groups, and the branch too
/// if it is abandoned and empty. Returns whether any process was found.
pub fn clear_abandoned(branch: &Path) -> bool {
    let mut found = false;
    each_abandoned(branch, |group| {
        for pid in members(group).into_iter().flatten().flatten() {
            found |= kill_process(pid, Signal::KILL).is_ok();
        }
        // One whose last process is still exiting lists none, and yet cannot be removed.
        found |= fs::remove_dir(group).is_err_and(|cause| cause.kind() == ErrorKind::ResourceBusy)
            && subgroups(group).is_empty()
            && members(group).is_ok_and(|members| members.is_empty());
    });
    remove_if_abandoned(branch);
    found
}

/// Removes what is abandoned and empty of another node's branch.
pub fn tidy(branch: &Path) {
    if let Some(_lock) = lock_if_abandoned(branch) {
        each_abandoned(branch, |group| drop(fs::remove_dir(group)));
        let _ = fs::remove_dir(branch);
    }
}

pub fn remove_if_abandoned(group: &Path) {
    if let Some(_lock) = lock_if_abandoned(group) {
        let _ = fs::remove_dir(group);
    }
}

/// Visits a branch's abandoned groups and any that containers made in them, the deepest first.
fn each_abandoned(branch: &Path, mut visit: impl FnMut(&Path)) {
    for group in subgroups(branch) {
        if let Some(_lock) = lock_if_abandoned(&group) {
            with_subgroups(group).iter().rev().for_each(|group| visit(group));
        }
    }
}

/// A group and all beneath it, parents first.
pub fn with_subgroups(group: PathBuf) -> Vec<PathBuf> {
    let (mut all, mut next) = (vec![group], 0);
    while let Some(parent) = all.get(next) {
        all.extend(subgroups(parent));
        next += 1;
    }
    all
}

pub fn subgroups(group: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(group).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    folders.map(|entry| entry.path()).collect()
}

/// The lock is a shared one, so that those who clean up do not take each other for the owner.
fn lock_if_abandoned(group: &Path) -> Option<File> {
    File::open(group).ok().filter(|folder| folder.try_lock_shared().is_ok())
}
