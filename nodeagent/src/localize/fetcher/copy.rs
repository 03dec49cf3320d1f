//! A finished copy: making it read-only, and telling later whether it is still as it was.

use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::Path;

/// The least that an entry counts for, which bounds how many the agent must remember.
const MIN_BYTES: u64 = 256 << 10;

#[derive(Debug)]
pub struct Survey {
    pub bytes: u64,
    pub fingerprint: String,
}

pub fn seal(root: &Path, is_public: bool, all_executable: bool) -> io::Result<()> {
    walk(root, |path, found| {
        let mode = if found.mode() & 0o100 == 0 && !all_executable { 0o444 } else { 0o555 };
        let mode = Permissions::from_mode(if is_public { mode } else { mode & 0o700 });
        if found.is_symlink() { Ok(()) } else { fs::set_permissions(path, mode) }
    })
}

/// Modes do not stop root, nor an owner who changes them. The fingerprint shows their work.
pub fn survey(root: &Path) -> io::Result<Survey> {
    let (mut bytes, mut hasher) = (0, blake3::Hasher::new());
    walk(root, |path, found| {
        bytes += found.blocks() * 512 / if found.is_dir() { 1 } else { found.nlink().max(1) };
        let facts = (found.ino(), found.mode(), found.len(), found.mtime(), found.mtime_nsec());
        hasher.update(path.as_os_str().as_bytes()).update(format!("\0{facts:?}").as_bytes());
        Ok(())
    })?;
    Ok(Survey { bytes: bytes.max(MIN_BYTES), fingerprint: hasher.finalize().to_string() })
}

/// Gives a public copy to root, once its fetcher has exited and before anyone else can reach it.
pub fn take_over(root: &Path) -> io::Result<()> {
    walk(root, |path, _| lchown(path, Some(0), Some(0)))
}

/// Visits everything in a fixed order, and follows no link.
fn walk(root: &Path, mut visit: impl FnMut(&Path, &Metadata) -> io::Result<()>) -> io::Result<()> {
    let mut paths = vec![root.to_owned()];
    while let Some(path) = paths.pop() {
        let found = fs::symlink_metadata(&path)?;
        visit(&path, &found)?;
        if found.is_dir() {
            let start = paths.len();
            for entry in fs::read_dir(&path)? {
                paths.push(entry?.path());
            }
            paths[start..].sort_unstable();
        }
    }
    Ok(())
}
