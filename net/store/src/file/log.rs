//! The file as a log: replaying it, appending to it and rewriting it, each safe at any crash.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use super::header::{self, FIRST, Header};
use super::record::{self, FRAME};
use crate::changes::{self, Change, Ledger};
use crate::{Batch, Contents, batch};

/// Compaction ends a record once it has this many bytes.
const RECORD_BYTES: usize = 1 << 20;

/// A failure, before it is given the file's name.
pub enum Fault {
    /// The system refused, and the log is as it was.
    System(io::Error),
    /// The system refused, and what the disk now holds is not known.
    Unknown(io::Error),
    Damage(String),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::System(error)
    }
}

pub struct Log {
    pub file: File,
    pub header: Header,
    pub ledger: Ledger,
}

impl Log {
    /// Checks the whole of `file`, and changes it only if it is sound.
    pub fn open(file: File) -> Result<(Self, Contents), Fault> {
        let length = file.metadata()?.len();
        let mut bytes = Vec::new();
        (&file).take(header::SIZE as u64).read_to_end(&mut bytes)?;
        let header = Header::decode(&bytes, length).map_err(Fault::Damage)?;
        let mut log = Self { file, header, ledger: Ledger::default() };

        // A crash can come between a record and the header that counts it. What follows the last
        // intact one is a torn write, which nobody was told of.
        while let Some(end) =
            record::read(&log.file, header.salt, log.header.end, length, &mut bytes)?
        {
            log.header.end = end;
        }
        let (mut contents, mut ledger) = (Contents::new(), Ledger::default());
        log.replay(|place, change| {
            ledger.note(place, change);
            batch::apply(&mut contents, change.0, change.1);
            Ok(())
        })?;
        log.ledger = ledger;
        if log.header.end != header.end {
            log.file.sync_data()?;
            log.file.write_all_at(&log.header.encode(), 0)?;
        }
        Ok((log, contents))
    }

    /// Shows every change to `visit`, oldest first, with the offset of its record.
    pub fn replay(
        &self,
        mut visit: impl FnMut(u64, Change) -> io::Result<()>,
    ) -> Result<(), Fault> {
        let (mut offset, mut bytes) = (self.header.start, Vec::new());
        while offset < self.header.end {
            let damage = || Fault::Damage(format!("the record at byte {offset} is damaged"));
            let next =
                record::read(&self.file, self.header.salt, offset, self.header.end, &mut bytes)?;
            let next = next.ok_or_else(damage)?;
            changes::decode(&bytes)
                .ok_or_else(damage)?
                .into_iter()
                .try_for_each(|change| visit(offset, change))?;
            offset = next;
        }
        Ok(())
    }

    /// Makes `batch`, whose encoding is `bytes`, durable.
    pub fn append(&mut self, batch: &Batch, bytes: &[u8]) -> Result<(), Fault> {
        let offset = self.header.end;
        let written = record::write(&self.file, self.header.salt, offset, bytes);
        match written.and_then(|end| self.file.sync_data().map(|()| end)) {
            Ok(end) => self.header.end = end,
            Err(error) => {
                // The record may be whole, and must not come to life at the next start.
                let erased = self
                    .file
                    .write_all_at(&[0; FRAME], offset)
                    .and_then(|()| self.file.sync_data());
                return Err(if erased.is_ok() {
                    Fault::System(error)
                } else {
                    Fault::Unknown(error)
                });
            }
        }
        batch.changes().for_each(|change| self.ledger.note(offset, change));
        // From here on, harm to the record is damage and not a torn write. The record is found
        // without this, so it can reach the disk with the next one.
        self.file.write_all_at(&self.header.encode(), 0).map_err(Fault::Unknown)
    }

    /// The bytes from the first record's usual place to the end of the log.
    pub fn size(&self) -> u64 {
        self.header.end - FIRST
    }

    /// The most that [`size`](Self::size) can be after compaction, which needs as much past the end.
    pub fn compact_size(&self) -> u64 {
        let live = self.ledger.live();
        live + (live / RECORD_BYTES as u64 + 1) * FRAME as u64
    }

    /// Drops what is dead. It works within the file, so it works on a full disk.
    pub fn compact(&mut self) -> Result<(), Fault> {
        assert!(self.compact_size() <= self.size(), "the second copy would overwrite the first");
        self.copy_to(self.header.end)?;
        self.copy_to(FIRST)
    }

    /// Writes the live values at `start`, clear of the log, and then makes them the log.
    fn copy_to(&mut self, start: u64) -> Result<(), Fault> {
        let (mut header, mut ledger, mut bytes) =
            (Header::fresh(start)?, Ledger::default(), Vec::new());
        self.replay(|place, change| {
            if self.ledger.is_at(place, change.0) {
                ledger.note(header.end, change);
                changes::write(&mut bytes, change);
            }
            if bytes.len() >= RECORD_BYTES {
                header.end = record::write(&self.file, header.salt, header.end, &bytes)?;
                bytes.clear();
            }
            Ok(())
        })?;
        if !bytes.is_empty() {
            header.end = record::write(&self.file, header.salt, header.end, &bytes)?;
        }
        self.file.sync_data()?;
        self.file
            .write_all_at(&header.encode(), 0)
            .and_then(|()| self.file.sync_data())
            .map_err(Fault::Unknown)?;
        (self.header, self.ledger) = (header, ledger);
        Ok(())
    }
}
