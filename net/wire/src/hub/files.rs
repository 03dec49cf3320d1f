//! Sends part of a file without bringing it into this process, as far as the socket has room.

use super::{ConnId, Hub};
use crate::socket::Socket;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

impl Hub {
    /// Adds bytes that will not change to a connection's output. After an error the frame that
    /// they belong to cannot be finished, so the connection must be closed.
    pub fn send_file(&mut self, id: ConnId, file: &File, range: Range<u64>) -> io::Result<()> {
        // Its share is checked once the frame is whole, or a refusal would pass for the file's bytes.
        let share = self.open(id).and_then(|(connection, _)| connection.share.take());
        let sent = self.send_range(id, file, range);
        if let Some((connection, _)) = self.open(id) {
            connection.share = share;
        }
        sent
    }

    fn send_range(&mut self, id: ConnId, file: &File, mut range: Range<u64>) -> io::Result<()> {
        self.write(id);
        if let Some((connection, _)) = self.open(id)
            && connection.backlog() == 0
            && !connection.is_encrypted()
            && let Socket::Tcp(socket) = &connection.socket
        {
            let length = (range.end - range.start) as usize;
            // What it leaves, for whatever reason, goes the usual way.
            let _ = rustix::fs::sendfile(socket, file, Some(&mut range.start), length);
        }
        let Some(out) = self.output(id) else { return Ok(()) };
        let start = out.len();
        out.resize(start + (range.end - range.start) as usize, 0);
        file.read_exact_at(&mut out[start..], range.start).inspect_err(|_| out.truncate(start))
    }
}
