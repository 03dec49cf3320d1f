//! Archives of logs: some of one application's on one node, compressed and indexed.
//!
//! An archive is blocks of the logs' bytes, pages of the index, a directory of both, and a trailer.
//! All but the trailer are zstd frames with checksums. `docs/logs.md` has the layout.

mod read;
#[cfg(test)]
mod tests;
mod write;

pub use read::Reader;
pub use write::Writer;

use crate::depot::LOG_SUFFIX;
use creel_wire::logs::{LogInfo, Part, Role};
use serde::{Deserialize, Serialize};

/// How many of the logs' bytes each block but the last holds.
pub const BLOCK_BYTES: u64 = 1 << 20;
/// How many logs each page but the last describes.
const PAGE_LOGS: usize = 512;
const VERSION: u32 = 1;
const MAGIC: [u8; 8] = *b"creellog";
/// The directory's size and the version, as little-endian `u32`s, and then [`MAGIC`].
const TRAILER_BYTES: usize = 16;
/// How much of a node's name fits in a file's, beside the rest.
const NODE_BYTES: usize = 200;

/// Why an archive was written, which tells whether another should follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The application was running.
    Rolling,
    /// The agent was stopping, and had no container left.
    Stopped,
    /// The application was over.
    Closed,
}

/// What an archive says beside its logs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// Why it was written.
    pub ending: Ending,
    /// What the node had to tell the readers of masters' logs, or of the others'.
    pub warnings: Vec<(Role, String)>,
}

/// A log in an archive.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// Which of its bytes are here.
    pub log: LogInfo,
    /// Where among the blocks' bytes those start. They follow each other with no gap.
    pub at: u64,
}

#[derive(Debug, Serialize, Deserialize)]
struct Directory {
    summary: Summary,
    /// Where in the file each block ends. The first starts it.
    blocks: Vec<u64>,
    pages: Vec<Page>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Page {
    /// The roles of its first and last logs.
    first: Role,
    last: Role,
    start: u64,
    end: u64,
}

/// What stands for a node in its archives' names.
pub fn stem(node: &str) -> &str {
    &node[..node.floor_char_boundary(NODE_BYTES)]
}

/// An archive's name in its application's folder.
pub fn name(node: &str, Part { series, number }: Part) -> String {
    format!("{}.{series}.{number}{LOG_SUFFIX}", stem(node))
}

/// The [`stem`] and the part that a name was made from.
pub fn parse_name(name: &str) -> Option<(&str, Part)> {
    let (rest, number) = name.strip_suffix(LOG_SUFFIX)?.rsplit_once('.')?;
    let (stem, series) = rest.rsplit_once('.')?;
    Some((stem, Part { series: series.parse().ok()?, number: number.parse().ok()? }))
}
