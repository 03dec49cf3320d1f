//! One reader's place in a log.

use super::file::Log;
use crate::state::encode_notice;
use bytes::BytesMut;
use creel_wire::frame::{self, HEADER_BYTES, Kind};
use creel_wire::node::{NodeNotice, Output, ReadLogs};
use std::io;

/// The most that a reader is sent in one turn, and so the most that waits in memory for it. It
/// holds several of the largest frames, and is too little for the hub to count the reader stalled.
pub const STEP_BYTES: usize = 4 * crate::keeper::CHUNK_BYTES;

#[derive(Debug)]
pub struct Reader {
    task: Option<u64>,
    offset: u64,
    /// Where to stop, unless it follows.
    end: Option<u64>,
    warnings_sent: usize,
}

#[derive(Debug)]
pub enum Progress {
    Behind,
    CaughtUp,
    Done,
}

impl Reader {
    pub fn new(request: &ReadLogs, log: &Log) -> Self {
        let end = (!request.follow).then_some(log.length);
        Self { task: request.task, offset: 0, end, warnings_sent: 0 }
    }

    pub fn stop_following(&mut self, log: &Log) {
        self.end.get_or_insert(log.length);
    }

    pub fn send(&mut self, log: &Log, out: &mut Vec<u8>) -> io::Result<Progress> {
        for warning in &log.warnings[self.warnings_sent..] {
            encode_notice(out, &NodeNotice::Warning(warning.clone()));
        }
        self.warnings_sent = log.warnings.len();
        let end = self.end.unwrap_or(log.length);
        if self.offset < end {
            let mut step = BytesMut::zeroed((end - self.offset).min(STEP_BYTES as u64) as usize);
            log.read_at(&mut step, self.offset)?;
            self.copy_frames(step, out).map_err(|cause| {
                io::Error::other(format!("it is damaged at byte {}: {cause}", self.offset))
            })?;
        }
        if self.offset < end {
            return Ok(Progress::Behind);
        }
        if self.end.is_none() {
            return Ok(Progress::CaughtUp);
        }
        encode_notice(out, &NodeNotice::LogsEnd);
        Ok(Progress::Done)
    }

    fn copy_frames(
        &mut self,
        mut step: BytesMut,
        out: &mut Vec<u8>,
    ) -> Result<(), creel_wire::Error> {
        let start = self.offset;
        while let Some(record) = frame::decode(&mut step, STEP_BYTES)? {
            let (head, _) = Output::split(&record.body)?;
            if self.task.is_none_or(|task| task == head.task.get()) {
                frame::encode(out, Kind::Output, |out| out.extend_from_slice(&record.body))?;
            }
            self.offset += (HEADER_BYTES + record.body.len()) as u64;
        }
        if self.offset == start {
            return Err(creel_wire::Error::malformed("a frame is cut short"));
        }
        Ok(())
    }
}
