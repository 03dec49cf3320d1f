//! Puts a container's files, from the node's cache, in its work folder. It runs with the user's rights.

use crate::folder::PRIVATE;
use creel_wire::OsText;
use std::fs::{self, DirBuilder, File, FileType};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};

const COPIED_BYTES: u64 = 256 << 10;
const MIRRORED_ENTRIES: usize = 1000;

/// Puts each cached target in a work folder, under its name.
pub fn link(work: &Path, links: &[(OsText, OsText)]) -> io::Result<()> {
    let failed = |name: &OsText, why: &dyn std::fmt::Display| {
        io::Error::other(format!("the file {name:?} cannot be put in its work folder: {why}"))
    };
    // All folders come first, so that none is made through a link.
    for (name, _) in links {
        let path = Path::new(&name.0);
        let inside =
            path.components().all(|c| matches!(c, Component::Normal(_) | Component::CurDir));
        let Some(parent) = path.parent().filter(|_| inside) else {
            return Err(failed(name, &"the name leads out of it"));
        };
        if parent != Path::new("") {
            fs::create_dir_all(work.join(parent)).map_err(|cause| failed(name, &cause))?;
        }
    }
    links.iter().try_for_each(|(name, target)| {
        put(Path::new(&target.0), &work.join(&name.0)).map_err(|cause| failed(name, &cause))
    })
}

/// Tools treat a symbolic link as another thing than its target: `find`, `tar` and `cp -r` stop at
/// it, and Python looks for a script's modules beside the target. So it is the last resort.
fn put(target: &Path, place: &Path) -> io::Result<()> {
    let found = fs::metadata(target)?;
    if found.is_dir() {
        return match list_small_tree(target)? {
            Some(entries) => mirror(target, place, &entries),
            None => symlink(target, place),
        };
    }
    // What a task does to its own copy, such as `chmod +x`, reaches no other task.
    if found.len() <= COPIED_BYTES { copy(target, place) } else { share(target, place) }
}

fn copy(target: &Path, place: &Path) -> io::Result<()> {
    let mut original = File::open(target)?;
    let found = original.metadata()?;
    let mut copy =
        File::options().write(true).create_new(true).mode(found.mode() & 0o777).open(place)?;
    io::copy(&mut original, &mut copy)?;
    copy.set_modified(found.modified()?)
}

/// The kernel refuses a hard link to another disk, or to another user's file.
fn share(target: &Path, place: &Path) -> io::Result<()> {
    fs::hard_link(target, place).or_else(|_| {
        let is_small = fs::metadata(target)?.len() <= COPIED_BYTES;
        if is_small { copy(target, place) } else { symlink(target, place) }
    })
}

/// A folder and all in it, parents first, unless it is too large to mirror for each container.
fn list_small_tree(root: &Path) -> io::Result<Option<Vec<(PathBuf, FileType)>>> {
    let mut entries = vec![(PathBuf::new(), fs::metadata(root)?.file_type())];
    let mut next = 0;
    while let Some((folder, kind)) = entries.get(next).cloned() {
        next += 1;
        if !kind.is_dir() {
            continue;
        }
        for entry in fs::read_dir(root.join(&folder))? {
            if entries.len() > MIRRORED_ENTRIES {
                return Ok(None);
            }
            let entry = entry?;
            entries.push((folder.join(entry.file_name()), entry.file_type()?));
        }
    }
    Ok(Some(entries))
}

fn mirror(from: &Path, to: &Path, entries: &[(PathBuf, FileType)]) -> io::Result<()> {
    for (name, kind) in entries {
        let (target, place) = (from.join(name), to.join(name));
        if kind.is_dir() {
            DirBuilder::new().mode(PRIVATE).create(place)?;
        } else if kind.is_symlink() {
            symlink(fs::read_link(target)?, place)?;
        } else {
            share(&target, &place)?;
        }
    }
    // As read-only as a larger folder would be.
    let mut folders = entries.iter().filter(|(_, kind)| kind.is_dir());
    folders.try_for_each(|(name, _)| {
        fs::set_permissions(to.join(name), fs::metadata(from.join(name))?.permissions())
    })
}
