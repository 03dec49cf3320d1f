//! One commit in the file: a length, a checksum and changes.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// The bytes that come before a record's changes.
pub const FRAME: usize = size_of::<u64>() + size_of::<u32>();

fn checksum(salt: u64, offset: u64, changes: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    [salt, offset, changes.len() as u64]
        .iter()
        .for_each(|number| hasher.update(&number.to_le_bytes()));
    hasher.update(changes);
    hasher.finalize().to_le_bytes()
}

/// Writes a record at `offset`, and returns the offset that follows it.
pub fn write(file: &File, salt: u64, offset: u64, changes: &[u8]) -> io::Result<u64> {
    let record =
        [&(changes.len() as u64).to_le_bytes()[..], &checksum(salt, offset, changes), changes]
            .concat();
    file.write_all_at(&record, offset)?;
    Ok(offset + record.len() as u64)
}

/// Reads the record at `offset` into `changes`. Returns the offset that follows it, or `None` if no
/// intact record is there that ends by `limit`.
pub fn read(
    file: &File,
    salt: u64,
    offset: u64,
    limit: u64,
    changes: &mut Vec<u8>,
) -> io::Result<Option<u64>> {
    let body = offset + FRAME as u64;
    let Some(room) = limit.checked_sub(body) else { return Ok(None) };
    let mut frame = [0; FRAME];
    file.read_exact_at(&mut frame, offset)?;
    let [length @ .., a, b, c, d] = frame;
    let length = u64::from_le_bytes(length);
    if length == 0 || length > room {
        return Ok(None);
    }
    changes.resize(length as usize, 0);
    file.read_exact_at(changes, body)?;
    Ok((checksum(salt, offset, changes) == [a, b, c, d]).then_some(body + length))
}
