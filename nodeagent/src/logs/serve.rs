//! Readers' calls.

use super::app::Hold;
use super::disk::{self, SEGMENT_BYTES, Shelf};
use super::reader::Reader;
use super::{Logs, Now};
use crate::keeper::output::Taken;
use crate::state::encode_notice;
use creel_wire::frame::{self, Kind};
use creel_wire::hub::{ConnId, Hub};
use creel_wire::logs::{FetchLogs, Listed, LogName, ReadLogs, Stream};
use creel_wire::node::NodeNotice;
use creel_wire::{AppId, Code, ContainerId, Error};
use std::io;
use std::ops::Range;
use std::time::Duration;

/// How often `LOG_DIRS` are looked at for a reader that follows files.
pub const FILE_POLL: Duration = Duration::from_millis(250);
/// A keeper hears of its reader's progress in steps of this size, which is less than any window.
pub const TAKEN_STEP: u64 = 32 << 10;
/// Smaller ranges are copied, so that many share one write.
const LARGE_RANGE: u64 = 32 << 10;

impl Logs {
    /// Starts to list, in place of whatever the connection was reading. `open` says that the
    /// application has had a container here, and is not closed.
    pub fn read(
        &mut self,
        conn: ConnId,
        id: AppId,
        open: bool,
        request: ReadLogs,
        out: &mut Vec<u8>,
        now: Now,
    ) {
        self.drop_reader(conn, now);
        let last = !request.follow;
        if !open && !self.apps.contains_key(&id) {
            let listed = Listed { series: None, last: true, leaving: self.leaving };
            return encode_notice(out, &NodeNotice::Listed(listed));
        }
        let (half, leaving) = (self.settings.half_log(), self.leaving);
        if request.wants_files() && request.follow {
            self.wake_at(now.instant + FILE_POLL);
        }
        let app = self.app(id, now);
        if request.wants_files() {
            app.scan_writers(|role| request.roles().contains(&role), half);
        }
        if request.attached {
            app.hold = Hold::For(conn);
        }
        let mut reader = Reader::new(request, &app.containers);
        reader.listed = Some(Listed { series: Some(app.next.series), last, leaving });
        reader.archived = app.sole_copy;
        app.readers.insert(conn, reader);
        self.readers.insert(conn, id);
        self.due.insert(conn);
    }

    /// Lets a reader end at what has been written so far.
    pub fn stop_following(&mut self, conn: ConnId) {
        let Some(app) = self.readers.get(&conn).and_then(|id| self.apps.get_mut(id)) else {
            return;
        };
        let reader = app.readers.get_mut(&conn).expect("a reader is its application's");
        reader.request.follow = false;
        let series = Some(app.next.series);
        reader.listed = Some(Listed { series, last: true, leaving: self.leaving });
        self.due.insert(conn);
    }

    /// Sends the bytes that a reader asks for.
    pub fn fetch(&mut self, conn: ConnId, fetch: FetchLogs, hub: &mut Hub) {
        fetch.taken.into_iter().for_each(|(name, taken)| self.note_taken(conn, &name, taken));
        let Some(app) = self.readers.get(&conn).and_then(|id| self.apps.get_mut(id)) else {
            let why = Error::new(Code::NotFound, "nothing is listed on this connection");
            return fetch.ranges.first().map_or((), |_| hub.reject(conn, why));
        };
        // Before it can take what has been deleted for a cut.
        if let (Some(reader), Some(out)) = (app.readers.get_mut(&conn), hub.output(conn)) {
            reader.send_archived(out);
        }
        for (name, range) in fetch.ranges {
            let mut held = app.info(&name).into_iter().flat_map(|info| &info.held);
            let end = held.find(|held| held.contains(&range.start)).map_or(0, |held| held.end);
            let range = range.start..range.end.min(end).max(range.start);
            if let Err(cause) = send_range(&app.shelf, &name, range.clone(), hub, conn) {
                let why = Error::new(Code::Unavailable, cause.to_string());
                if disk::is_shortage(&cause) {
                    tracing::warn!("a log cannot be read for now: {cause}");
                    return hub.close(conn, why);
                }
                app.change((name.role, name.container), |container| {
                    let info = &mut container.log((name.role, name.container), name.stream).info;
                    // Segments go whole, so that the rest are still counted by their starts.
                    let start = range.start / SEGMENT_BYTES * SEGMENT_BYTES;
                    info.cut(&(start..range.end.next_multiple_of(SEGMENT_BYTES)));
                    info.loss = Some(cause.to_string());
                });
                // The reader calls again, and is then told of the loss.
                return hub.close(conn, why);
            }
        }
    }

    fn note_taken(&mut self, conn: ConnId, name: &LogName, taken: u64) {
        let Some(&id) = self.readers.get(&conn) else { return };
        let app = self.apps.get_mut(&id).expect("an application outlasts its readers");
        let key = (name.role, name.container);
        let container = app.containers.get_mut(&key).filter(|_| app.hold == Hold::For(conn));
        let Some(container) = container else { return };
        let Ok(at) = container.find(&name.stream) else { return };
        let before = std::mem::replace(&mut container.logs[at].taken, taken);
        if !container.ended && before / TAKEN_STEP < taken / TAKEN_STEP {
            let taken = |stream| container.find(&stream).map_or(0, |at| container.logs[at].taken);
            let writer = ContainerId { app: id, number: name.container };
            self.for_keepers.push((writer, Taken(Stream::STANDARD.map(taken))));
        }
    }

    pub fn drop_reader(&mut self, conn: ConnId, now: Now) {
        self.due.remove(&conn);
        let Some(id) = self.readers.remove(&conn) else { return };
        let app = self.apps.get_mut(&id).expect("an application outlasts its readers");
        let follows = app.readers.remove(&conn).is_some_and(|reader| reader.request.follow);
        if app.hold == Hold::For(conn) {
            // It may be back, unless there is nothing more to come.
            let wait = if follows { self.settings.attach_wait } else { Duration::ZERO };
            app.hold = Hold::Until(now.instant + wait);
            self.wake_at(now.instant + wait);
        }
        self.sweep(id, false);
    }

    /// A reader's connection can take more.
    pub fn wake(&mut self, conn: ConnId) {
        self.due.extend(self.readers.contains_key(&conn).then_some(conn));
    }

    /// The readers to [`Logs::send`] to. One that is passed over waits for [`Logs::wake`].
    pub fn take_due(&mut self) -> Vec<ConnId> {
        self.due.drain().collect()
    }

    /// Appends a reader's next notices, a bounded amount.
    pub fn send(&mut self, conn: ConnId, out: &mut Vec<u8>) {
        if let Some(app) = self.readers.get(&conn).and_then(|id| self.apps.get_mut(id))
            && let Some(reader) = app.readers.get_mut(&conn)
            && reader.send(&app.containers, &app.warnings, out)
        {
            self.due.insert(conn);
        }
    }

    /// Whether an application's output is still held for an attached reader.
    pub fn is_held(&self, id: AppId) -> bool {
        self.apps.get(&id).is_some_and(|app| app.hold.is_on())
    }

    pub fn has_readers(&self) -> bool {
        !self.readers.is_empty()
    }
}

/// Sends one frame, with as much of the start of `range` as is on the disk.
fn send_range(
    shelf: &Shelf,
    name: &LogName,
    range: Range<u64>,
    hub: &mut Hub,
    conn: ConnId,
) -> io::Result<()> {
    let Some(out) = hub.output(conn) else { return Ok(()) };
    if range.end - range.start < LARGE_RANGE || name.stream.is_file() {
        let mut read = Ok(());
        let body = |out: &mut Vec<u8>| {
            if !range.is_empty() {
                read = shelf.read(name, range, out);
            }
        };
        let start = out.len();
        frame::encode(out, Kind::Output, body).expect("a fetch is far smaller than a frame");
        return read.inspect_err(|_| out.truncate(start));
    }
    let pieces = shelf.pieces(name, range)?;
    let length: u64 = pieces.iter().map(|(_, range)| range.end - range.start).sum();
    out.extend_from_slice(&frame::header(Kind::Output, length as u32));
    pieces.into_iter().try_for_each(|(file, range)| hub.send_file(conn, &file, range))
}
