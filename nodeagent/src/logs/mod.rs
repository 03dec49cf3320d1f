//! Containers' output: stored as it arrives, and sent to readers at their own pace.
//!
//! An application has one log for its tasks and one for its masters. A silent container so costs no
//! file, and a reader is one offset, however many containers there were or however far it lags.

mod file;
mod reader;
mod settings;
#[cfg(test)]
mod tests;

pub use settings::Settings;

use crate::folder::Layout;
use creel_wire::hub::ConnId;
use creel_wire::node::{Output, ReadLogs, Stream};
use creel_wire::{AppId, Cause, ContainerId, Exit};
use file::Log;
use hashbrown::{HashMap, HashSet};
use reader::Reader;
use std::io;

/// The code of a container that would have succeeded, had its output been stored: `EX_IOERR`.
const OUTPUT_LOST: i32 = 74;

/// An application, and whether the log is its masters'.
type LogId = (AppId, bool);

/// A container that has not ended.
#[derive(Debug)]
struct Writer {
    log: LogId,
    task: Option<u64>,
    /// The streams that have had output.
    streams: Vec<Stream>,
    /// Why some of its output was not stored.
    failure: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Logs {
    layout: Layout,
    max_bytes: u64,
    logs: HashMap<LogId, Log>,
    writers: HashMap<ContainerId, Writer>,
    readers: HashMap<ConnId, (LogId, Reader)>,
    /// Readers that may have something to be sent.
    due: HashSet<ConnId>,
}

impl Logs {
    pub fn open(
        config: &crate::Config,
        folder: &crate::folder::Folder,
        _waker: std::sync::Arc<mio::Waker>,
    ) -> io::Result<Self> {
        Ok(Self::new(folder.layout.clone(), config.max_output_mib.saturating_mul(1 << 20)))
    }

    fn new(layout: Layout, max_bytes: u64) -> Self {
        let (logs, writers, readers, due) = Default::default();
        Self { layout, max_bytes, logs, writers, readers, due }
    }

    pub fn begin(&mut self, container: ContainerId, task: Option<u64>, master: bool) {
        let log = (container.app, master);
        self.writers.insert(container, Writer { log, task, streams: Vec::new(), failure: None });
    }

    /// Returns false if the output cannot be stored, and so the container must be stopped.
    pub fn append(&mut self, container: ContainerId, stream: Stream, bytes: &[u8]) -> bool {
        let Some(writer) = self.writers.get_mut(&container) else { return true };
        // Output with a hole in it would mislead more than output that stops.
        if writer.failure.is_some() {
            return true;
        }
        let (id, head) = (writer.log, head(container, writer.task, stream, false));
        let log = self.logs.entry(id).or_insert_with(|| Log::new(&self.layout, id));
        let stored = log.append(&head, bytes, self.max_bytes);
        match &stored {
            Ok(()) if writer.streams.contains(&stream) => {}
            Ok(()) => writer.streams.push(stream),
            Err(cause) => {
                let failure = format!("output cannot be stored: {cause}");
                log.warn(failure.clone());
                writer.failure = Some(failure);
            }
        }
        self.due.extend(&log.readers);
        stored.is_ok()
    }

    pub fn warn(&mut self, container: ContainerId, warning: String) {
        let Some(&Writer { log: id, .. }) = self.writers.get(&container) else { return };
        let log = self.logs.entry(id).or_insert_with(|| Log::new(&self.layout, id));
        log.warn(warning);
        self.due.extend(&log.readers);
    }

    /// Ends a container's streams. One that lost output has failed, whatever its program said.
    pub fn end(&mut self, container: ContainerId, exit: &mut Exit) {
        let Some(writer) = self.writers.remove(&container) else { return };
        if let Some(log) = self.logs.get_mut(&writer.log) {
            for &stream in &writer.streams {
                // Without the mark a reader has every byte still, and ends the stream with the log.
                let _ = log.append(&head(container, writer.task, stream, true), &[], u64::MAX);
                self.due.extend(&log.readers);
            }
        }
        if let Some(note) = writer.failure {
            *exit = Exit { cause: Cause::Exited, code: OUTPUT_LOST, note };
        }
    }

    /// Starts to read, in place of whatever the connection was reading.
    pub fn read(&mut self, conn: ConnId, app: AppId, request: &ReadLogs) {
        self.drop_reader(conn);
        let id = (app, request.masters);
        let log = self.logs.entry(id).or_insert_with(|| Log::new(&self.layout, id));
        log.readers.push(conn);
        self.readers.insert(conn, (id, Reader::new(request, log)));
        self.due.insert(conn);
    }

    /// Lets a reader end at what has been written so far.
    pub fn stop_following(&mut self, conn: ConnId) {
        if let Some((id, reader)) = self.readers.get_mut(&conn) {
            reader.stop_following(&self.logs[id]);
            self.due.insert(conn);
        }
    }

    pub fn drop_reader(&mut self, conn: ConnId) {
        self.due.remove(&conn);
        let Some((id, _)) = self.readers.remove(&conn) else { return };
        let log = self.logs.get_mut(&id).expect("a log outlasts its readers");
        log.readers.retain(|&reader| reader != conn);
        if log.is_unused() {
            self.logs.remove(&id);
        }
    }

    /// Forgets an application's logs. Its folder is the caller's to delete.
    pub fn forget(&mut self, app: AppId) {
        let logs = [false, true].map(|masters| self.logs.remove(&(app, masters)));
        for conn in logs.into_iter().flatten().flat_map(|log| log.readers) {
            self.readers.remove(&conn);
            self.due.remove(&conn);
        }
    }

    pub fn readers(&self) -> Vec<ConnId> {
        self.readers.keys().copied().collect()
    }

    /// A reader's connection can take more.
    pub fn wake(&mut self, conn: ConnId) {
        self.due.extend(self.readers.contains_key(&conn).then_some(conn));
    }

    pub fn any_due(&self) -> bool {
        !self.due.is_empty()
    }

    /// The readers to [`Logs::send`] to. One that is passed over waits for [`Logs::wake`].
    pub fn take_due(&mut self) -> Vec<ConnId> {
        self.due.drain().collect()
    }

    /// Appends a reader's next frames, a bounded amount.
    pub fn send(&mut self, conn: ConnId, out: &mut Vec<u8>) -> io::Result<()> {
        let Some((id, reader)) = self.readers.get_mut(&conn) else { return Ok(()) };
        match reader.send(&self.logs[id], out)? {
            reader::Progress::Behind => drop(self.due.insert(conn)),
            reader::Progress::CaughtUp => {}
            reader::Progress::Done => self.drop_reader(conn),
        }
        Ok(())
    }
}

fn head(container: ContainerId, task: Option<u64>, stream: Stream, last: bool) -> Output {
    let task = task.unwrap_or(u64::MAX).into();
    Output { container: container.number.0.into(), task, stream, last }
}
