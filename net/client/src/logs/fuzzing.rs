//! The reader of archives with no cluster around it, for the fuzz targets.

use super::log::Place;
use super::{Archives, Catalog, Chunk};
use creel_storage::Store;
use creel_storage::archive::Reader;
use creel_wire::logs::Role;
use std::io;

/// All the logs in the archive of `size` bytes that `store` names, or the last lines of each.
pub fn read_archive(store: &dyn Store, size: u64, tail: Option<u64>) -> io::Result<Vec<Chunk>> {
    let (mut archives, mut catalog) = (Archives::default(), Catalog::new(false));
    let reader = Reader::open(store, "".into(), size)?;
    for record in reader.records(store, Role::Task(0)..=Role::Master)? {
        catalog.hear_archive(0, 0, record);
    }
    archives.readers.push(reader);
    catalog.start(tail);
    let mut chunks = Vec::new();
    loop {
        let mut round = catalog.plan(|_| true);
        if round.is_empty() {
            return Ok(chunks);
        }
        for step in &mut round {
            if let Place::Archive(archive, at) = step.place {
                let length = step.range.end - step.range.start;
                step.bytes = Some(archives.read(store, archive, at, length)?);
            }
        }
        catalog.settle(round, |chunk| chunks.push(chunk));
    }
}
