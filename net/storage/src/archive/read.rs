//! Reads the parts of an archive that are wanted, and no others.

use super::{BLOCK_BYTES, Directory, MAGIC, Record, Summary, TRAILER_BYTES, VERSION};
use crate::Store;
use creel_wire::frame::read_cbor;
use creel_wire::logs::Role;
use serde::de::DeserializeOwned;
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
        let directory = match rest.len().checked_sub(length as usize) {
            Some(start) => index(&rest[start..])?,
            None => {
                let end = size.saturating_sub(TRAILER_BYTES as u64);
                index(&frame(store, &path, end.saturating_sub(length.into())..end)?)?
            }
        };
        Ok(Self { path, directory })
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
                let all: Vec<Record> = index(&frame(store, &self.path, page.start..page.end)?)?;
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
        let packed = frame(store, &self.path, start..end)?;
        zstd::bulk::decompress(&packed, unpacked_size(&packed, BLOCK_BYTES)? as usize)
            .map_err(damaged)
    }
}

fn frame(store: &dyn Store, path: &std::path::Path, range: Range<u64>) -> Result<Vec<u8>> {
    if range.is_empty() || range.end - range.start > MAX_INDEX_BYTES {
        return Err(damaged("a frame has an impossible size"));
    }
    let mut packed = Vec::with_capacity((range.end - range.start).min(BLOCK_BYTES) as usize);
    store.read(path, range)?.read_to_end(&mut packed)?;
    Ok(packed)
}

/// Reads a page or the directory. Memory goes to what the frame holds, whatever its head claims.
fn index<T: DeserializeOwned>(packed: &[u8]) -> Result<T> {
    let (size, mut bytes) = (unpacked_size(packed, MAX_INDEX_BYTES)?, Vec::new());
    // The byte more takes the decoder on to the checksum.
    zstd::Decoder::with_buffer(packed)?.take(size + 1).read_to_end(&mut bytes).map_err(damaged)?;
    read_cbor(&bytes).map_err(damaged)
}

fn unpacked_size(packed: &[u8], most: u64) -> Result<u64> {
    let size = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten();
    size.filter(|&size| size <= most).ok_or_else(|| damaged("a frame has no head"))
}

fn damaged(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidData, format!("it is damaged: {why}"))
}
