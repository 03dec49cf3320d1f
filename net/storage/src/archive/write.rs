//! Writes an archive in one pass.

use super::{BLOCK_BYTES, Directory, MAGIC, PAGE_LOGS, Page, Record, Summary, VERSION};
use creel_wire::frame::write_cbor;
use creel_wire::logs::LogInfo;
use std::io::{Result, Write};
use zstd::bulk::Compressor;

/// Logs shrink nearly as much at this level as at the default, in half the time.
const LEVEL: i32 = 1;

/// Takes each log's bytes and then its description, in the order of the logs' names.
pub struct Writer<W> {
    out: W,
    compressor: Compressor<'static>,
    written: u64,
    block: Vec<u8>,
    blocks: Vec<u64>,
    records: Vec<Record>,
    /// Where the present log's bytes start.
    at: u64,
}

impl<W: Write> Writer<W> {
    /// Starts an archive.
    pub fn new(out: W) -> Result<Self> {
        let mut compressor = Compressor::new(LEVEL)?;
        compressor.include_checksum(true)?;
        let (block, blocks, records) = Default::default();
        Ok(Self { out, compressor, written: 0, block, blocks, records, at: 0 })
    }

    /// Adds to the present log's bytes.
    pub fn append(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let room = BLOCK_BYTES as usize - self.block.len();
            let (now, later) = bytes.split_at(room.min(bytes.len()));
            self.block.extend_from_slice(now);
            if now.len() == room {
                self.end_block()?;
            }
            bytes = later;
        }
        Ok(())
    }

    /// Says whose bytes have been appended since the last call.
    pub fn end_log(&mut self, log: LogInfo) {
        let end = self.blocks.len() as u64 * BLOCK_BYTES + self.block.len() as u64;
        self.records.push(Record { log, at: std::mem::replace(&mut self.at, end) });
    }

    /// Writes the index, and gives back the destination.
    pub fn finish(mut self, summary: Summary) -> Result<W> {
        if !self.block.is_empty() {
            self.end_block()?;
        }
        let mut pages = Vec::new();
        for records in std::mem::take(&mut self.records).chunks(PAGE_LOGS) {
            let [first, last] = [0, records.len() - 1].map(|at| records[at].log.name.role);
            let start = self.written;
            write_cbor(&mut self.block, records);
            pages.push(Page { first, last, start, end: self.frame()? });
        }
        let (start, blocks) = (self.written, std::mem::take(&mut self.blocks));
        write_cbor(&mut self.block, &Directory { summary, blocks, pages });
        let size = (self.frame()? - start) as u32;
        self.out.write_all(&[&size.to_le_bytes()[..], &VERSION.to_le_bytes(), &MAGIC].concat())?;
        Ok(self.out)
    }

    fn end_block(&mut self) -> Result<()> {
        let end = self.frame()?;
        self.blocks.push(end);
        Ok(())
    }

    /// Writes what is in `block` as a frame, and says where that ends.
    fn frame(&mut self) -> Result<u64> {
        let frame = self.compressor.compress(&self.block)?;
        self.out.write_all(&frame)?;
        self.block.clear();
        self.written += frame.len() as u64;
        Ok(self.written)
    }
}
