//! The files that a container writes in its `LOG_DIRS`, or in its application's folders.
//!
//! The folder is the user's and the agent may be root. So each step of a path is opened from the
//! one before, no link is followed, and only plain files of the folder's owner count.

use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, Stat, fstat, openat, statat};
use rustix::io::Errno;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

/// The most files and folders that are looked at in one container's folder.
pub const MAX_ENTRIES: usize = 256;
/// The longest path in that folder. The names in one notice or call must fit a frame.
const MAX_PATH_BYTES: usize = 1024;

#[derive(Debug, Default)]
pub struct Listing {
    /// Each file's path in the folder, and its length.
    pub files: Vec<(PathBuf, u64)>,
    /// Why there may be others.
    pub problem: Option<String>,
}

pub fn list(folder: &Path) -> Listing {
    let (mut listing, mut budget) = (Listing::default(), MAX_ENTRIES);
    let walked = match enter(CWD, folder) {
        // A want of descriptors is reported even of a folder that is not there.
        Err(cause) if cause == Errno::NOENT || !folder.exists() => return listing,
        root => root.map_err(io::Error::from).and_then(|root| {
            walk(&root, Path::new(""), fstat(&root)?.st_uid, &mut budget, &mut listing)
        }),
    };
    if let Err(cause) = walked {
        listing.problem = Some(cause.to_string());
    }
    listing
}

fn walk(
    folder: &OwnedFd,
    path: &Path,
    owner: u32,
    budget: &mut usize,
    listing: &mut Listing,
) -> io::Result<()> {
    let mut folders = Vec::new();
    for entry in Dir::read_from(folder)? {
        let entry = entry?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name == "." || name == ".." {
            continue;
        }
        let too_many = || io::Error::other(format!("it has over {MAX_ENTRIES} entries"));
        *budget = budget.checked_sub(1).ok_or_else(too_many)?;
        if path.join(name).as_os_str().len() > MAX_PATH_BYTES {
            listing.problem = Some(format!("it has a path of over {MAX_PATH_BYTES} bytes"));
            continue;
        }
        match statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(found) if counts(&found, owner) => {
                listing.files.push((path.join(name), found.st_size as u64));
            }
            Ok(found) if FileType::from_raw_mode(found.st_mode).is_dir() => {
                folders.push(name.to_owned());
            }
            _ => {}
        }
    }
    folders.iter().try_for_each(|name| match enter(folder, Path::new(name)) {
        Err(Errno::NOENT) => Ok(()),
        inner => walk(&inner?, &path.join(name), owner, budget, listing),
    })
}

/// Opens a file that [`list`] would give, unless it has gone.
pub fn open(folder: &Path, path: &Path) -> io::Result<Option<File>> {
    if !path.components().all(|step| matches!(step, Component::Normal(_))) {
        return Ok(None);
    }
    let opened = enter(CWD, folder).and_then(|mut folder| {
        let (owner, mut steps) = (fstat(&folder)?.st_uid, path.iter());
        let name = steps.next_back().ok_or(Errno::NOENT)?;
        for step in steps {
            folder = enter(&folder, Path::new(step))?;
        }
        // It may have become a FIFO since it was listed.
        let file = openat(&folder, name, READ | OFlags::NONBLOCK | OFlags::NOCTTY, Mode::empty())?;
        Ok(counts(&fstat(&file)?, owner).then(|| File::from(file)))
    });
    match opened {
        Err(Errno::NOENT | Errno::LOOP | Errno::NOTDIR) => Ok(None),
        opened => Ok(opened?),
    }
}

const READ: OFlags = OFlags::RDONLY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

fn enter(from: impl AsFd, name: &Path) -> Result<OwnedFd, Errno> {
    openat(from, name, READ | OFlags::DIRECTORY, Mode::empty())
}

/// A hard link to another user's file does not.
fn counts(found: &Stat, owner: u32) -> bool {
    FileType::from_raw_mode(found.st_mode).is_file() && found.st_uid == owner
}
