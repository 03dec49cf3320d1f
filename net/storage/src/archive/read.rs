//! Reads the parts of an archive that are wanted, and no others.

use super::{BLOCK_BYTES, Directory, MAGIC, Record, Summary, TRAILER_BYTES, VERSION};
use crate::Store;
use creel_wire::frame::read_cbor;
use creel_wire::logs::Role;
use std::io::{Error, ErrorKind, Read, Result};
use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;

/// The first read takes this much from the end, which is usually the whole directory.
const END_BYTES: u64 = 8 << 10;
/// The most that a page or the directory may hold, packed or not.
const MAX_INDEX_BYTES: u64 = 64 << 20;

/// An archive whose directory has been read.
#[derive(Debug)]
pub struct Reader {
    path: PathBuf,
    directory: Directory,
}

impl Reader {
    /// Opens the archive of `size` bytes at `path`.
    pub fn open(store: &dyn Store, path: PathBuf, size: u64) -> Result<Self> {
        let mut end = Vec::new();
        store.read(&path, size.saturating_sub(END_BYTES)..size)?.read_to_end(&mut end)?;
        let (rest, trailer) = end
            .split_last_chunk::<TRAILER_BYTES>()
            .filter(|(_, trailer)| trailer.ends_with(&MAGIC))
            .ok_or_else(|| damaged("its end is missing"))?;
        let [length, version] = [0, 4]
            .map(|at| u32::from_le_bytes(trailer[at..at + 4].try_into().expect("four bytes")));
        if version != VERSION {
            let message = format!("it has version {version}, and this creel reads {VERSION}");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let bytes = match rest.len().checked_sub(length as usize) {
            Some(start) => unpack(&rest[start..], MAX_INDEX_BYTES)?,
            None => {
                let end = size.saturating_sub(TRAILER_BYTES as u64);
                frame(store, &path, end.saturating_sub(length.into())..end, MAX_INDEX_BYTES)?
            }
        };
        Ok(Self { path, directory: read_cbor(&bytes).map_err(damaged)? })
    }

    /// What it says beside its logs.
    pub fn summary(&self) -> &Summary {
        &self.directory.summary
    }

    /// Its logs of these roles, in order.
    pub fn records(&self, store: &dyn Store, roles: RangeInclusive<Role>) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        for page in &self.directory.pages {
            if page.first <= *roles.end() && *roles.start() <= page.last {
                let bytes = frame(store, &self.path, page.start..page.end, MAX_INDEX_BYTES)?;
                let all: Vec<Record> = read_cbor(&bytes).map_err(damaged)?;
                records.extend(all.into_iter().filter(|one| roles.contains(&one.log.name.role)));
            }
        }
        Ok(records)
    }

    /// The logs' bytes from `index` times [`BLOCK_BYTES`].
    pub fn block(&self, store: &dyn Store, index: usize) -> Result<Vec<u8>> {
        let ends = &self.directory.blocks;
        let end = *ends.get(index).ok_or_else(|| damaged("a block is missing"))?;
        let start = index.checked_sub(1).map_or(0, |before| ends[before]);
        frame(store, &self.path, start..end, BLOCK_BYTES)
    }
}

fn frame(
    store: &dyn Store,
    path: &std::path::Path,
    range: Range<u64>,
    most: u64,
) -> Result<Vec<u8>> {
    if range.is_empty() || range.end - range.start > MAX_INDEX_BYTES {
        return Err(damaged("a frame has an impossible size"));
    }
    let mut packed = Vec::with_capacity((range.end - range.start) as usize);
    store.read(path, range)?.read_to_end(&mut packed)?;
    unpack(&packed, most)
}

fn unpack(packed: &[u8], most: u64) -> Result<Vec<u8>> {
    let size = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten();
    let size = size.filter(|&size| size <= most).ok_or_else(|| damaged("a frame has no head"))?;
    zstd::bulk::decompress(packed, size as usize).map_err(damaged)
}

fn damaged(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidData, format!("it is damaged: {why}"))
}
