//! Deleting a tree that a user has made, and may still be changing.

use rustix::fs::{AtFlags, CWD, Dir, Mode, OFlags, chmodat, fstat, openat, unlinkat};
use rustix::io::Errno;
use std::ffi::{CStr, CString};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::{fs, io};

/// A thread that deletes folders, since a large one would hold up heartbeats.
#[derive(Clone, Debug)]
pub struct Janitor(mpsc::Sender<PathBuf>);

impl Janitor {
    pub fn start() -> io::Result<Self> {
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

    /// For a folder whose name may be used again before its turn comes, or whose remains a later
    /// agent would take for the whole.
    pub fn discard_now(&self, path: PathBuf) {
        let aside = path.with_extension(format!("gone{:x}", getrandom::u64().unwrap_or_default()));
        self.discard(if fs::rename(&path, &aside).is_ok() { aside } else { path });
    }
}

/// A folder on the way down.
struct Level {
    name: CString,
    /// Device and inode, by which the way back up is checked.
    identity: (u64, u64),
    left: Vec<CString>,
}

/// Deletes whatever is at `path`, even folders that a program left read-only. It follows no link
/// and enters no mount. No depth exhausts its stack or descriptors, as it would the standard library's.
pub fn remove(path: &Path) -> io::Result<()> {
    let top = CString::new(path.as_os_str().as_bytes())?;
    if unlink(CWD, &top)? {
        return Ok(());
    }
    let (mut here, level) = enter(CWD, top)?;
    let mut levels = vec![level];
    loop {
        if let Some(name) = levels.last_mut().and_then(|level| level.left.pop()) {
            if !unlink(here.as_fd(), &name)? {
                let (inner, level) = enter(here.as_fd(), name)?;
                here = inner;
                levels.push(level);
            }
            continue;
        }
        let emptied = levels.pop().expect("the top is the last to go").name;
        let Some(parent) = levels.last() else { return unlink_emptied(CWD, &emptied) };
        here = open(here.as_fd(), c"..")?;
        if identity(&here)? != parent.identity {
            return Err(io::Error::other("a folder in it was moved meanwhile"));
        }
        unlink_emptied(here.as_fd(), &emptied)?;
    }
}

/// Returns false for a folder that is not empty. A mount point fails, as busy.
fn unlink(parent: BorrowedFd<'_>, name: &CStr) -> io::Result<bool> {
    let done = match unlinkat(parent, name, AtFlags::empty()) {
        Err(Errno::ISDIR) => unlinkat(parent, name, AtFlags::REMOVEDIR),
        done => done,
    };
    match done {
        Ok(()) | Err(Errno::NOENT) => Ok(true),
        Err(Errno::NOTEMPTY | Errno::EXIST) => Ok(false),
        Err(cause) => Err(cause.into()),
    }
}

fn unlink_emptied(parent: BorrowedFd<'_>, name: &CStr) -> io::Result<()> {
    if unlink(parent, name)? { Ok(()) } else { Err(Errno::NOTEMPTY.into()) }
}

fn enter(parent: BorrowedFd<'_>, name: CString) -> io::Result<(OwnedFd, Level)> {
    // This could follow a link that was swapped in, so root, which has no need, does not do it.
    if !rustix::process::geteuid().is_root() {
        // If it matters, the next step fails.
        let _ = chmodat(parent, &name, Mode::RWXU, AtFlags::empty());
    }
    let folder = open(parent, &name)?;
    let names = Dir::read_from(&folder)?.map(|entry| Ok(entry?.file_name().to_owned()));
    let mut left = names.collect::<io::Result<Vec<_>>>()?;
    left.retain(|name| ![c".", c".."].contains(&name.as_c_str()));
    let level = Level { name, identity: identity(&folder)?, left };
    Ok((folder, level))
}

fn open(parent: BorrowedFd<'_>, name: &CStr) -> io::Result<OwnedFd> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(openat(parent, name, flags, Mode::empty())?)
}

fn identity(folder: &OwnedFd) -> io::Result<(u64, u64)> {
    Ok(fstat(folder).map(|found| (found.st_dev, found.st_ino))?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::folder::create;
    use std::fs::Permissions;
    use std::os::unix::fs::PermissionsExt;

    #[test]
    fn a_tree_deeper_than_any_path_goes() {
        let dir = tempfile::tempdir().unwrap();
        let mut here = OwnedFd::from(fs::File::open(dir.path()).unwrap());
        for _ in 0..5000 {
            rustix::fs::mkdirat(&here, c"d", Mode::RWXU).unwrap();
            here = open(here.as_fd(), c"d").unwrap();
        }
        drop(here);
        let top = dir.path().join("d");
        let small = std::thread::Builder::new().stack_size(64 << 10);
        small.spawn(move || remove(&top)).unwrap().join().unwrap().unwrap();
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
    }

    #[test]
    fn a_busy_janitor_spares_a_new_folder_of_the_same_name() {
        let (dir, (sender, queue)) = (tempfile::tempdir().unwrap(), mpsc::channel());
        let logs = dir.path().join("logs");
        create(&logs.join("old")).unwrap();
        Janitor(sender).discard_now(logs.clone());
        create(&logs.join("new")).unwrap();
        queue.iter().for_each(|path| remove(&path).unwrap());
        assert!(logs.join("new").exists() && !logs.join("old").exists());
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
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
