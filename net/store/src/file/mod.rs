//! The embedded store.

mod header;
mod log;
mod record;
mod room;

use std::fs::{File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use self::header::{FIRST, Header};
use self::log::{Fault, Log};
use self::room::Room;
use crate::{Batch, Contents, Error, Store, batch, changes};

/// The least room that new work must leave for the outcomes of running work, and for deletions.
const RESERVE: u64 = 256 << 10;

/// A store in one file of mode 0600: a log with checksums, which costs one `fdatasync` a commit.
///
/// # Format 1
///
/// Numbers are little-endian, and have 8 bytes unless a size is given.
///
/// | Part | Contents |
/// |---|---|
/// | header, at 0 | `creel state file`, the format, a salt, the log's start, its end, and a CRC-32 of those |
/// | record, from the start | the length of its changes, 4 bytes of CRC-32 (of salt, offset, length and changes), the changes |
/// | change | the key's length, the value's length (all ones for a deletion), the key, the value |
/// | the rest | room that is held in reserve, whatever bytes it has |
///
/// # Crashes and damage
///
/// A commit writes a record, waits for the disk, and moves the header's end past it. Anything wrong
/// before that end is [damage](Error::Damaged). Past it, intact records count, and the first that is
/// not is a torn write.
///
/// # Room
///
/// New work is stored only if the file can then still hold a copy of the live data, half as much
/// again, and 256 KiB. Other batches may use all of that. Compaction copies the live data past the
/// log's end and then back to byte 4096, switching the header each time, so deletions make room
/// even while the disk stays full.
pub struct FileStore {
    path: PathBuf,
    log: Log,
    room: Room,
    /// What opening read, so that the first load need not read it again.
    opened: Option<Contents>,
    failed: Option<Error>,
}

impl FileStore {
    /// Opens the file, or makes it in a folder that exists. Only one store has it at a time.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref().to_owned();
        let (log, contents) = open(&path).map_err(|fault| name(&path, fault))?;
        let room = Room { held: log.header.end, limit: u64::MAX };
        Ok(Self { path, log, room, opened: Some(contents), failed: None })
    }

    /// Lets the file grow to `bytes` at most, as if the disk ended there.
    pub fn set_limit(&mut self, bytes: u64) {
        self.room.limit = bytes;
    }

    fn reserve(&self) -> u64 {
        RESERVE + self.log.ledger.live() / 2
    }

    /// How far the file should reach before it takes a record of `size` bytes, which may all be live.
    fn wanted(&self, size: u64) -> u64 {
        self.log.header.end + 2 * size + self.log.compact_size() + self.reserve()
    }

    fn hold(&mut self, end: u64) -> io::Result<()> {
        self.room.hold(&self.log.file, end)
    }

    fn make_room(&mut self, size: u64, new_work: bool) -> Result<(), Fault> {
        let short = self.hold(self.wanted(size)).is_err();
        let dead = self.log.size().saturating_sub(self.log.compact_size());
        let due =
            self.log.ledger.is_wasteful(self.log.size()) || (short && dead >= self.reserve() / 4);
        if due && self.hold(self.log.header.end + self.log.compact_size()).is_ok() {
            self.log.compact()?;
            // Room given up on a full disk might never come back.
            if !short {
                self.room.release(&self.log.file, self.wanted(size))?;
            }
        }
        Ok(self.hold(if new_work { self.wanted(size) } else { self.log.header.end + size })?)
    }
}

impl Store for FileStore {
    fn load(&mut self) -> Result<Contents, Error> {
        if let Some(contents) = self.opened.take() {
            return Ok(contents);
        }
        let mut contents = Contents::new();
        let replayed = self.log.replay(|_, (key, value)| {
            batch::apply(&mut contents, key, value);
            Ok(())
        });
        replayed.map(|()| contents).map_err(|fault| name(&self.path, fault))
    }

    fn commit(&mut self, batch: &Batch) -> Result<(), Error> {
        if let Some(error) = &self.failed {
            return Err(error.clone());
        }
        if batch.is_empty() {
            return Ok(());
        }
        self.opened = None;
        let bytes = changes::encode(batch);
        let room = self.make_room((record::FRAME + bytes.len()) as u64, batch.is_new_work());
        let result = room
            .and_then(|()| self.log.append(batch, &bytes))
            .map_err(|fault| name(&self.path, fault));
        self.failed = result.clone().err().filter(|error| !matches!(error, Error::Full { .. }));
        result
    }
}

fn open(path: &Path) -> Result<(Log, Contents), Fault> {
    if !path.try_exists()? {
        create(path)?;
    }
    let file = File::options().read(true).write(true).open(path)?;
    file.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => io::Error::other("another manager is using it"),
        TryLockError::Error(error) => error,
    })?;
    let (log, contents) = Log::open(file)?;
    // A copy from a backup may have come with a wider mode.
    if log.file.metadata()?.permissions().mode() & 0o077 != 0 {
        log.file.set_permissions(Permissions::from_mode(0o600))?;
    }
    Ok((log, contents))
}

/// The file gets its name only once it is whole, so an empty one is always damage.
fn create(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    let mut page = Header::fresh(FIRST)?.encode();
    page.resize(FIRST as usize, 0);
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&page)?;
    file.as_file().sync_data()?;
    match file.persist_noclobber(&path) {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error),
        _ => File::open(folder)?.sync_all(),
    }
}

fn name(path: &Path, fault: Fault) -> Error {
    let place = path.display().to_string();
    match fault {
        Fault::System(error) if room::ran_out(&error) => {
            Error::Full { place, cause: error.to_string() }
        }
        Fault::System(error) | Fault::Unknown(error) => {
            Error::Unavailable { place, cause: error.to_string() }
        }
        Fault::Damage(cause) => Error::Damaged { place, cause },
    }
}
