//! The parsers that the fuzz targets reach.

pub use crate::journal::{Journal, Past};

use crate::folder::Layout;
use crate::keeper::message::{Notice, Request, decode};
use crate::logs::disk::Shelf;
use bytes::BytesMut;
use creel_wire::AppId;
use creel_wire::logs::LogInfo;
use serde::de::DeserializeOwned;
use std::fmt::Debug;
use std::io;
use std::path::Path;

/// The bytes of each range of a log that is held, unless they cannot be read.
pub type Reads = Vec<Option<Vec<u8>>>;

/// The logs that a new agent finds in an application's folder, which `make` makes.
pub fn stored_logs(node: &Path, make: impl FnOnce(&Path)) -> io::Result<Vec<(LogInfo, Reads)>> {
    let shelf = Shelf::new(&Layout(node.into()), AppId { cluster: 1, number: 1 });
    make(&shelf.folder());
    let read = |log: LogInfo| {
        let each = log.held.iter().map(|range| {
            let mut bytes = Vec::new();
            shelf.read(&log.name, range.clone(), &mut bytes).ok().map(|()| bytes)
        });
        let each = each.collect();
        (log, each)
    };
    Ok(shelf.scan()?.streams.into_values().map(read).collect())
}

/// What these reads give a keeper, and what they give an agent.
pub fn keeper_messages<'a>(reads: impl IntoIterator<Item = &'a [u8]> + Clone) -> [Vec<String>; 2] {
    fn all<'a, T: DeserializeOwned + Debug>(
        reads: impl IntoIterator<Item = &'a [u8]>,
    ) -> Vec<String> {
        let (mut input, mut messages) = (BytesMut::new(), Vec::new());
        for read in reads {
            input.extend_from_slice(read);
            messages
                .extend(std::iter::from_fn(|| decode::<T>(&mut input)).map(|it| format!("{it:?}")));
        }
        messages
    }
    [all::<Request>(reads.clone()), all::<Notice>(reads)]
}
