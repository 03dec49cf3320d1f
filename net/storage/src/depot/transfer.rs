//! A file on its way from or to the depot. Dropping one midway closes its connection.

use super::line::{CHUNK_BYTES, Line, reply};
use super::{Spare, keep, refused};
use crate::Draft;
use bytes::{Buf, Bytes};
use creel_wire::depot::{EndFile, ReadFile};
use creel_wire::frame::Kind;
use std::io::{Read, Result, Write};

pub(super) struct Download {
    /// Until the reply has come.
    line: Option<Line>,
    spare: Spare,
    unread: Bytes,
    /// How many more bytes were asked for.
    wanted: u64,
    failure: Option<creel_wire::Error>,
}

impl Download {
    /// Waits for the first frame, so that a missing file fails here.
    pub fn start(mut line: Line, spare: Spare, call: ReadFile) -> Result<Self> {
        let wanted = call.end - call.start;
        line.send(call).map_err(refused)?;
        let mut download =
            Self { line: Some(line), spare, unread: Bytes::new(), wanted, failure: None };
        download.fill()?;
        Ok(download)
    }

    /// A reader that stops at its range's end never asks again, so the reply is taken with the last
    /// bytes, which frees the connection for the next call.
    fn fill(&mut self) -> Result<()> {
        while self.unread.is_empty() || self.wanted == 0 {
            let Some(mut line) = self.line.take() else { break };
            match line.receive() {
                Ok(frame) if frame.kind == Kind::Data && self.unread.is_empty() => {
                    self.wanted = self.wanted.saturating_sub(frame.body.len() as u64);
                    (self.unread, self.line) = (frame.body, Some(line));
                }
                last => match last.and_then(|frame| reply::<ReadFile>(&frame)) {
                    Ok(()) => drop(keep(&self.spare, Some(line))),
                    Err(error) => self.failure = Some(error),
                },
            }
        }
        self.failure.clone().map_or(Ok(()), |error| Err(refused(error)))
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.fill()?;
        (&mut self.unread).reader().read(buffer)
    }
}

pub(super) struct Upload {
    line: Line,
    spare: Spare,
    unsent: Vec<u8>,
}

impl Upload {
    pub fn new(line: Line, spare: Spare) -> Self {
        Self { line, spare, unsent: Vec::new() }
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        if self.unsent.len() == CHUNK_BYTES {
            self.flush()?;
        }
        self.unsent.write(&bytes[..bytes.len().min(CHUNK_BYTES - self.unsent.len())])
    }

    fn flush(&mut self) -> Result<()> {
        self.line.send_data(&self.unsent).map_err(refused)?;
        self.unsent.clear();
        Ok(())
    }
}

impl Draft for Upload {
    fn finish(mut self: Box<Self>) -> Result<()> {
        self.flush()?;
        self.line.call(EndFile {}).map_err(refused)?;
        keep(&self.spare, Some(self.line));
        Ok(())
    }
}
