//! The start of the file, which says what it is and how far its commits reach.

use crate::changes::{numbers, take_number};

const MAGIC: &[u8; 16] = b"creel state file";
const VERSION: u64 = 1;

/// Where records begin. The header has a page to itself, so that no torn record can harm it.
pub const FIRST: u64 = 4096;
/// The bytes of a header. They are within one sector, which a disk writes whole or not at all.
pub const SIZE: usize = MAGIC.len() + 5 * size_of::<u64>();

#[derive(Clone, Copy)]
pub struct Header {
    /// Goes into each record's checksum, so that no leftover bytes can pass for a record.
    pub salt: u64,
    /// The offset of the first record.
    pub start: u64,
    /// The offset up to which records are known to be durable.
    pub end: u64,
}

impl Header {
    /// The header of a log that begins at `start` and has no record yet.
    pub fn fresh(start: u64) -> std::io::Result<Self> {
        let salt = getrandom::u64().map_err(|error| std::io::Error::other(error.to_string()))?;
        Ok(Self { salt, start, end: start })
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        bytes.extend(numbers(&[VERSION, self.salt, self.start, self.end]));
        bytes.extend(u64::from(crc32fast::hash(&bytes)).to_le_bytes());
        bytes
    }

    /// Reads the first [`SIZE`] bytes of a file of `length` bytes, or says what is wrong with it.
    pub fn decode(bytes: &[u8], length: u64) -> Result<Self, String> {
        if bytes.is_empty() {
            return Err("the file is empty".into());
        }
        let mut rest =
            bytes.strip_prefix(MAGIC).ok_or("it does not begin as a state file of Creel does")?;
        let mut number = || take_number(&mut rest).ok_or("the file is cut short in its header");
        let version = number()?;
        if version != VERSION {
            return Err(format!("it has format {version}, and this Creel reads format {VERSION}"));
        }
        let header = Self { salt: number()?, start: number()?, end: number()? };
        if header.encode() != bytes || header.start < FIRST || header.end < header.start {
            return Err("its header is damaged".into());
        }
        if length < header.end {
            return Err(format!("the file is cut short: it has {length} bytes of {}", header.end));
        }
        Ok(header)
    }
}
