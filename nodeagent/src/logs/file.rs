//! One log: a file of the very frames that readers are sent, each with its version.

use super::LogId;
use crate::folder::Layout;
use creel_wire::frame::{self, Kind};
use creel_wire::hub::ConnId;
use creel_wire::node::Output;
use creel_wire::units;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use zerocopy::IntoBytes;

const MAX_WARNINGS: usize = 16;
const MAX_WARNING_BYTES: usize = 8 << 10;

/// The file is opened for each use, so a thousand applications hold no descriptor.
#[derive(Debug)]
pub struct Log {
    path: PathBuf,
    /// Where the last whole frame ends. What a failed write left beyond it is written over.
    pub length: u64,
    /// Kept in memory, since one of them may be that the disk is full.
    pub warnings: Vec<String>,
    pub readers: Vec<ConnId>,
}

impl Log {
    pub fn new(layout: &Layout, (app, masters): LogId) -> Self {
        let path =
            layout.app_logs(app).join(if masters { "masters.frames" } else { "tasks.frames" });
        Self { path, length: 0, warnings: Vec::new(), readers: Vec::new() }
    }

    pub fn is_unused(&self) -> bool {
        self.length == 0 && self.warnings.is_empty() && self.readers.is_empty()
    }

    pub fn append(&mut self, head: &Output, bytes: &[u8], max_bytes: u64) -> io::Result<()> {
        let mut record =
            Vec::with_capacity(frame::HEADER_BYTES + size_of::<Output>() + bytes.len());
        let body = |out: &mut Vec<u8>| [head.as_bytes(), bytes].iter().for_each(|b| out.extend(*b));
        frame::encode(&mut record, Kind::Output, body).map_err(io::Error::other)?;
        let length = self.length + record.len() as u64;
        if length > max_bytes {
            return Err(io::Error::other(format!(
                "the application has written {} on this node, its agent's `max_output`",
                units::memory(max_bytes >> 20)
            )));
        }
        let mut options = OpenOptions::new();
        // Were it made again after someone deleted it, it would start with a hole.
        let file = options.write(true).create(self.length == 0).mode(0o600).open(&self.path)?;
        file.write_all_at(&record, self.length)?;
        self.length = length;
        Ok(())
    }

    /// Every task of a job meets the same trouble, and a reader needs to hear of it once.
    pub fn warn(&mut self, mut warning: String) {
        warning.truncate(warning.floor_char_boundary(MAX_WARNING_BYTES));
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        File::open(&self.path)?.read_exact_at(buffer, offset)
    }
}
