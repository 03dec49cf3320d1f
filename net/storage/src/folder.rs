//! Files of this machine, or of a file system that it has mounted.

use crate::{DRAFT_PREFIX, Draft, Entry, Store};
use rustix::fs::{Mode, OFlags};
use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::{Error, ErrorKind, Read, Result, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

pub(crate) struct Folder(pub PathBuf);

impl Folder {
    /// Unlike `join`, this puts no slash after a root that is a file.
    fn full(&self, path: &Path) -> Result<PathBuf> {
        std::path::absolute(self.0.components().chain(path.components()).collect::<PathBuf>())
    }
}

impl Store for Folder {
    fn stat(&self, path: &Path) -> Result<Entry> {
        let path = self.full(path)?;
        let found = fs::metadata(&path)?;
        Ok(describe(&found, is_reachable(&path)? && is_reachable(&path.canonicalize()?)?))
    }

    fn list(&self, path: &Path) -> Result<Vec<Entry>> {
        self.list_up_to(path, usize::MAX)
    }

    fn list_up_to(&self, path: &Path, most: usize) -> Result<Vec<Entry>> {
        let is_open = self.stat(path)?.public == Some(true);
        let mut entries = Vec::new();
        for child in fs::read_dir(self.full(path)?)? {
            let child = child?;
            let name = child.file_name();
            let entry = match child.metadata() {
                Ok(found) if found.is_symlink() => {
                    self.stat(&path.join(&name)).map_err(|cause| {
                        Error::other(format!("cannot follow the link {name:?}: {cause}"))
                    })?
                }
                Err(gone) if gone.kind() == ErrorKind::NotFound => continue,
                found => describe(&found?, is_open),
            };
            entries.push(Entry { name: name.into(), ..entry });
            if entries.len() > most {
                break;
            }
        }
        Ok(entries)
    }

    fn read(&self, path: &Path, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        let mut file = open_plain(&self.full(path)?)?;
        file.seek(SeekFrom::Start(range.start.min(file.metadata()?.len())))?;
        Ok(Box::new(file.take(range.end - range.start)))
    }

    fn create(&self, path: &Path) -> Result<Box<dyn Draft>> {
        let path = self.full(path)?;
        let folder = path.parent().ok_or(ErrorKind::IsADirectory)?;
        let parent = make_folder(folder)?;
        let file = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempfile_in(folder)?;
        take_after(file.as_file(), &parent, 0o660)?;
        Ok(Box::new(NewFile { file, path }))
    }

    fn delete(&self, path: &Path) -> Result<()> {
        let path = self.full(path)?;
        match fs::symlink_metadata(&path)?.is_dir() {
            true => fs::remove_dir(path),
            false => fs::remove_file(path),
        }
    }
}

/// Opens a regular file of this machine for reading, and refuses any other kind.
pub fn open_plain(path: &Path) -> Result<File> {
    // Opening a named pipe would otherwise wait for a writer.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    if !file.metadata()?.is_file() {
        return Err(Error::new(ErrorKind::InvalidInput, "it is not a regular file"));
    }
    Ok(file)
}

fn describe(found: &Metadata, is_reachable: bool) -> Entry {
    let (seconds, nanos) = (found.mtime(), found.mtime_nsec());
    Entry {
        size: Some(if found.is_dir() { 0 } else { found.len() }),
        modified_ms: u64::try_from(seconds.saturating_mul(1000) + nanos / 1_000_000).ok(),
        version: format!("{}-{seconds}.{nanos:09}", found.len()),
        ..by_mode(found.is_dir(), found.mode(), is_reachable)
    }
}

/// What permissions say about an entry. The rule for `public` is YARN's.
pub(crate) fn by_mode(is_folder: bool, mode: u32, is_reachable: bool) -> Entry {
    let for_others = if is_folder { 0o5 } else { 0o4 };
    let public = Some(is_reachable && mode & for_others == for_others);
    Entry { is_folder, executable: mode & 0o100 != 0, public, ..Entry::default() }
}

/// Whether everybody may pass through every folder above a path.
fn is_reachable(path: &Path) -> Result<bool> {
    let mut above = path.ancestors().skip(1);
    above.try_fold(true, |all, folder| Ok(all && fs::metadata(folder)?.mode() & 0o1 != 0))
}

fn make_folder(path: &Path) -> Result<Metadata> {
    match (fs::metadata(path), path.parent()) {
        (Err(missing), Some(above)) if missing.kind() == ErrorKind::NotFound => {
            let parent = make_folder(above)?;
            match DirBuilder::new().mode(0o700).create(path) {
                Err(raced) if raced.kind() == ErrorKind::AlreadyExists => {}
                made => {
                    made?;
                    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
                    let folder = File::from(rustix::fs::open(path, flags, Mode::empty())?);
                    take_after(&folder, &parent, 0o770)?;
                    File::open(above)?.sync_all()?;
                }
            }
            fs::metadata(path)
        }
        (found, _) => found,
    }
}

/// Gives something new its folder's owner and group where this process may, so that a manager can
/// read and delete what a root agent wrote. The group gets rights only if it may write the folder.
fn take_after(new: &File, parent: &Metadata, mode: u32) -> Result<()> {
    let _ = fchown(new, Some(parent.uid()), None);
    let is_shared = parent.mode() & 0o022 == 0o020 && fchown(new, None, Some(parent.gid())).is_ok();
    new.set_permissions(Permissions::from_mode(if is_shared { mode } else { mode & 0o700 }))
}

struct NewFile {
    file: NamedTempFile,
    path: PathBuf,
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        self.file.as_file().write(bytes)
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Draft for NewFile {
    fn finish(self: Box<Self>) -> Result<()> {
        self.file.as_file().sync_all()?;
        self.file.persist(&self.path)?;
        File::open(self.path.parent().expect("it was made in one"))?.sync_all()
    }
}
