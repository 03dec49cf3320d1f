//! Writes a tree of files from names and links that nobody vouches for.
//!
//! A symbolic link may lead anywhere, as a Python environment's do: only a task follows it, with
//! its own rights. Nothing is written through one, and no other process can reach the tree meanwhile.

use super::Limits;
use creel_wire::units;
use hashbrown::HashSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

/// What a fetch leaves free on the disk, unless a twentieth of the disk is less.
const SPARE_BYTES: u64 = 1 << 30;
/// How much is written between looks at the free space.
const STEP_BYTES: u64 = 16 << 20;
const WRITE_BYTES: u64 = 256 << 10;
const BLOCK_BYTES: u64 = 4096;
const MAX_DEPTH: usize = 256;

/// What is known of a file before its bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    pub size: Option<u64>,
    pub executable: bool,
    pub modified: Option<SystemTime>,
}

#[derive(Debug)]
pub struct Tree {
    root: PathBuf,
    limits: Limits,
    bytes: u64,
    entries: u64,
    /// What may be written before the next look at the free space.
    credit: u64,
    /// Those that it has made, none of which is a link.
    folders: HashSet<PathBuf>,
}

pub fn refusal(message: String) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, message)
}

impl Tree {
    /// A tree in a folder that exists.
    pub fn new(root: impl Into<PathBuf>, limits: Limits) -> Self {
        let folders = HashSet::from([PathBuf::new()]);
        Self { root: root.into(), limits, bytes: 0, entries: 0, credit: 0, folders }
    }

    /// Refuses at once what is sure to pass a limit.
    pub fn expect(&self, entries: u64, bytes: u64) -> io::Result<()> {
        let Limits { max_bytes, max_entries } = self.limits;
        let passed = if self.entries.saturating_add(entries) > max_entries {
            format!("{max_entries} entries (max_entries")
        } else if self.bytes.saturating_add(bytes) > max_bytes {
            format!("{} (max_size", units::memory(max_bytes >> 20))
        } else {
            return Ok(());
        };
        Err(refusal(format!("it holds more than the node's limit of {passed} in [agent.files])")))
    }

    pub fn folder(&mut self, name: &Path) -> io::Result<()> {
        let name = clean(name)?;
        if self.folders.contains(&name) {
            // An archive may repeat it without end.
            return self.count();
        }
        self.make_folders(&name, &name)
    }

    pub fn file(&mut self, name: &Path, traits: Traits, content: impl Read) -> io::Result<()> {
        let path = self.root.clone().join(self.make_way(name)?);
        self.expect(0, traits.size.unwrap_or(0))?;
        self.check_room(traits.size.unwrap_or(0))?;
        let mode = if traits.executable { 0o700 } else { 0o600 };
        let file = File::options().write(true).create_new(true).mode(mode).open(path)?;
        let buffer = traits.size.map_or(WRITE_BYTES, |size| size.clamp(BLOCK_BYTES, WRITE_BYTES));
        let mut file = BufWriter::with_capacity(buffer as usize, file);
        let mut content = content.take(traits.size.map_or(u64::MAX, |size| size + 1));
        let start = self.bytes;
        loop {
            let step = STEP_BYTES.min((self.limits.max_bytes - self.bytes).saturating_add(1));
            let written = io::copy(&mut content.by_ref().take(step), &mut file)?;
            self.expect(0, written)?;
            self.bytes += written;
            self.credit = self.credit.saturating_sub(written + BLOCK_BYTES);
            if written < step {
                break;
            }
            self.check_room(STEP_BYTES)?;
        }
        let file = file.into_inner()?;
        if let Some(size) = traits.size.filter(|&size| size != self.bytes - start) {
            let how = if size < self.bytes - start { "longer" } else { "shorter" };
            return Err(refusal(format!("{name:?} is {how} than its stated {size} bytes")));
        }
        traits.modified.map_or(Ok(()), |time| file.set_modified(time))
    }

    pub fn symlink(&mut self, name: &Path, target: &Path) -> io::Result<()> {
        let name = self.make_way(name)?;
        symlink(target, self.root.join(name))
    }

    /// If `target` is a symbolic link, that link gets another name, and is not followed.
    pub fn hard_link(&mut self, name: &Path, target: &Path) -> io::Result<()> {
        let stray = || refusal(format!("{name:?} links to {target:?}, which is not a file in it"));
        let original = clean(target).map_err(|_| stray())?;
        let is_inside = original.parent().is_some_and(|parent| self.folders.contains(parent));
        let is_linkable = is_inside
            && fs::symlink_metadata(self.root.join(&original)).is_ok_and(|found| !found.is_dir());
        if !is_linkable {
            return Err(stray());
        }
        // GNU tar stores a file that it is given twice as a link to itself.
        if clean(name)? == original {
            return self.count();
        }
        let name = self.make_way(name)?;
        fs::hard_link(self.root.join(original), self.root.join(name))
    }

    /// Makes a name's folders, and removes an earlier entry of that name.
    fn make_way(&mut self, name: &Path) -> io::Result<PathBuf> {
        let name = clean(name)?;
        if self.folders.contains(&name) {
            return Err(refusal(format!("{name:?} is both a folder and a file")));
        }
        self.make_folders(name.parent().expect("it is not the root"), &name)?;
        self.count()?;
        match fs::remove_file(self.root.join(&name)) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(cause),
            _ => Ok(name),
        }
    }

    fn make_folders(&mut self, folder: &Path, entry: &Path) -> io::Result<()> {
        if self.folders.contains(folder) {
            return Ok(());
        }
        self.make_folders(folder.parent().expect("the root is known"), entry)?;
        self.count()?;
        fs::create_dir(self.root.join(folder)).map_err(|cause| match cause.kind() {
            ErrorKind::AlreadyExists => {
                refusal(format!("{entry:?} would be written through {folder:?}, a link or file"))
            }
            _ => cause,
        })?;
        self.folders.insert(folder.into());
        Ok(())
    }

    fn count(&mut self) -> io::Result<()> {
        self.expect(1, 0)?;
        self.entries += 1;
        self.check_room(BLOCK_BYTES)?;
        self.credit = self.credit.saturating_sub(BLOCK_BYTES);
        Ok(())
    }

    fn check_room(&mut self, bytes: u64) -> io::Result<()> {
        if bytes <= self.credit {
            return Ok(());
        }
        let disk = rustix::fs::statvfs(&self.root)?;
        let spare = SPARE_BYTES.min(disk.f_blocks.saturating_mul(disk.f_frsize) / 20);
        let room = disk.f_bavail.saturating_mul(disk.f_frsize).saturating_sub(spare);
        self.credit = room.min(STEP_BYTES);
        if bytes > room {
            return Err(io::Error::new(
                ErrorKind::StorageFull,
                "the node's disk has no room for it",
            ));
        }
        Ok(())
    }
}

fn clean(name: &Path) -> io::Result<PathBuf> {
    if name.components().nth(MAX_DEPTH).is_some() {
        return Err(refusal(format!("it has folders more than {MAX_DEPTH} deep")));
    }
    let parts = name.components().filter(|part| *part != Component::CurDir);
    let plain = parts.map(|part| matches!(part, Component::Normal(_)).then_some(part));
    let clean = plain.collect::<Option<PathBuf>>();
    clean.ok_or_else(|| refusal(format!("the entry {name:?} escapes its folder")))
}
