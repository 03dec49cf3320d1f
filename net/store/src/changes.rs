//! Changes as bytes, which both durable stores keep in a log, and the ledger of which still count.

use std::collections::HashMap;

use crate::Batch;

/// Stands for the length of the value when a key is deleted.
const DELETED: u64 = u64::MAX;

/// A key, and its new value or `None`.
pub type Change<'a> = (&'a [u8], Option<&'a [u8]>);

/// Appends `change` to `bytes`.
pub fn write(bytes: &mut Vec<u8>, (key, value): Change) {
    bytes.extend((key.len() as u64).to_le_bytes());
    bytes.extend(value.map_or(DELETED, |value| value.len() as u64).to_le_bytes());
    bytes.extend_from_slice(key);
    bytes.extend_from_slice(value.unwrap_or_default());
}

/// All the changes of `batch`.
pub fn encode(batch: &Batch) -> Vec<u8> {
    let mut bytes = Vec::new();
    batch.changes().for_each(|change| write(&mut bytes, change));
    bytes
}

/// The changes in `bytes`, or `None` if it holds anything else.
pub fn decode(mut bytes: &[u8]) -> Option<Vec<Change<'_>>> {
    let mut changes = Vec::new();
    while !bytes.is_empty() {
        let (key, value) = (take_number(&mut bytes)?, take_number(&mut bytes)?);
        let key = bytes.split_off(..usize::try_from(key).ok()?)?;
        let value = if value == DELETED {
            None
        } else {
            Some(bytes.split_off(..usize::try_from(value).ok()?)?)
        };
        changes.push((key, value));
    }
    Some(changes)
}

/// `values` as little-endian numbers.
pub fn numbers(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// Takes a little-endian number off the front of `bytes`.
pub fn take_number(bytes: &mut &[u8]) -> Option<u64> {
    let (number, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(u64::from_le_bytes(*number))
}

/// Where in a log each key's latest value is. Compaction keeps those, and drops the rest.
#[derive(Default)]
pub struct Ledger {
    latest: HashMap<Vec<u8>, Latest>,
    live: u64,
}

struct Latest {
    place: u64,
    size: u64,
}

impl Ledger {
    /// Notes that the log's newest change is at `place`.
    pub fn note(&mut self, place: u64, (key, value): Change) {
        let old = match value {
            Some(value) => {
                let size = (2 * size_of::<u64>() + key.len() + value.len()) as u64;
                self.live += size;
                self.latest.insert(key.to_vec(), Latest { place, size })
            }
            None => self.latest.remove(key),
        };
        self.live -= old.map_or(0, |old| old.size);
    }

    /// Whether the latest value of `key` is at `place`.
    pub fn is_at(&self, place: u64, key: &[u8]) -> bool {
        self.latest.get(key).is_some_and(|latest| latest.place == place)
    }

    /// The encoded size of all the latest values.
    pub fn live(&self) -> u64 {
        self.live
    }

    /// Whether enough of a log of `size` bytes is dead that compacting it repays the copying.
    pub fn is_wasteful(&self, size: u64) -> bool {
        size > 2 * self.live + (4 << 20)
    }
}
