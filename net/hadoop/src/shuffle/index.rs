//! A map's index: three big-endian numbers for each reducer, and then their CRC-32 as a fourth.

use hashbrown::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Mutex;

const PART_BYTES: usize = 24;
const SUM_BYTES: u64 = 8;
const MAX_REDUCERS: u64 = 1 << 20;
/// How many indexes are remembered as checked.
const MAX_CHECKED: usize = 16 << 10;

/// Where one reducer's records are in a map's output.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// The offset of its first byte.
    pub start: u64,
    /// Before compression.
    pub raw_length: u64,
    /// As it is stored.
    pub length: u64,
}

impl Part {
    /// From its entry in the index.
    pub fn read(bytes: &[u8; PART_BYTES]) -> io::Result<Self> {
        let number = |at: usize| u64::try_from(i64::from_be_bytes(bytes.as_chunks().0[at]));
        match [0, 1, 2].map(number) {
            [Ok(start), Ok(raw_length), Ok(length)] => Ok(Self { start, raw_length, length }),
            _ => Err(io::Error::other("its index holds a negative number")),
        }
    }
}

/// The files whose sums were right, by device, inode and time of change. Without this, every
/// reducer would cost a reading of the whole index.
#[derive(Default)]
pub struct Indexes(Mutex<HashSet<(u64, u64, i64, i64)>>);

impl Indexes {
    pub fn part(&self, index: &File, reducer: u32) -> io::Result<Part> {
        let found = index.metadata()?;
        let identity = (found.dev(), found.ino(), found.ctime(), found.ctime_nsec());
        let checked = || self.0.lock().expect("no holder panics");
        if !checked().contains(&identity) {
            check(index, found.len())?;
            let mut checked = checked();
            if checked.len() >= MAX_CHECKED {
                checked.clear();
            }
            checked.insert(identity);
        }
        if u64::from(reducer) >= found.len() / PART_BYTES as u64 {
            return Err(io::Error::other(format!("its index has no reducer {reducer}")));
        }
        let mut bytes = [0; PART_BYTES];
        index.read_exact_at(&mut bytes, u64::from(reducer) * PART_BYTES as u64)?;
        Part::read(&bytes)
    }
}

/// Checks the length and the sum of a whole index.
pub fn check(index: impl Read, length: u64) -> io::Result<()> {
    if length % PART_BYTES as u64 != SUM_BYTES || length / PART_BYTES as u64 > MAX_REDUCERS {
        return Err(io::Error::other(format!("its index cannot have {length} bytes")));
    }
    let (mut parts, mut sum) =
        (BufReader::new(index).take(length - SUM_BYTES), crc32fast::Hasher::new());
    while let chunk @ [_, ..] = parts.fill_buf()? {
        sum.update(chunk);
        let read = chunk.len();
        parts.consume(read);
    }
    let mut stated = [0; SUM_BYTES as usize];
    parts.into_inner().read_exact(&mut stated)?;
    let is_right = u64::from_be_bytes(stated) == u64::from(sum.finalize());
    is_right.then_some(()).ok_or_else(|| io::Error::other("its index has a wrong checksum"))
}
