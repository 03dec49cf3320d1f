//! Moving bytes between a connection's socket and its buffers, and holding back a peer that does not read.

use super::{CONNECTIONS, ConnId, Event, Hub, STALL_TIMEOUT};
use crate::frame::Frame;
use crate::{Code, Error};
use mio::Token;
use std::io;

/// A caller with this many bytes of unread answers is not read from.
pub const SLOW_BACKLOG_BYTES: usize = 1 << 20;
/// A peer with this many unread bytes is dropped.
pub const MAX_BACKLOG_BYTES: usize = 512 << 20;

impl Hub {
    /// The connection's next frame in this turn.
    pub(super) fn read(&mut self, id: ConnId) -> Option<Frame> {
        loop {
            let slot = &mut self.slots[id.index()];
            let connection = slot.connection.as_mut().filter(|_| slot.id == id)?;
            let state = &mut slot.state;
            let held =
                state.paused || connection.accepted && connection.backlog() > SLOW_BACKLOG_BYTES;
            match if held { Ok(None) } else { connection.next_frame() } {
                Ok(Some(frame)) => return Some(frame),
                Ok(None) => {}
                Err(error) => {
                    self.reject(id, error);
                    return None;
                }
            }
            if held || state.has_read || !connection.readable {
                state.has_read = false;
                state.queued = !held && connection.readable;
                if state.queued {
                    self.next_readers.push(id);
                }
                connection.trim_input();
                self.settle(id);
                return None;
            }
            if connection.is_unsorted {
                self.sort(id);
                continue;
            }
            state.has_read = true;
            if let Err(cause) = connection.fill(&mut self.scratch) {
                self.close(id, ended(cause));
            } else if connection.is_encrypted() && connection.backlog() > 0 {
                // A handshake has its answer to send, or has just let the output go.
                self.output(id);
            }
            self.settle(id);
        }
    }

    pub(super) fn write(&mut self, id: ConnId) {
        let Some((connection, state)) = self.open(id) else { return };
        state.dirty = false;
        let was_slow = connection.backlog() > SLOW_BACKLOG_BYTES;
        let moved = match connection.drain() {
            Ok(moved) => moved,
            Err(cause) => {
                // Reading ends the connection, after any fatal frame in which the peer said why.
                connection.discard_output(cause);
                (connection.readable, connection.peer_closed) = (true, true);
                return self.queue_reader(id);
            }
        };
        let backlog = connection.backlog();
        let can_stall = connection.accepted && backlog > SLOW_BACKLOG_BYTES;
        if moved && connection.trusted {
            state.deadline = None;
        }
        if std::mem::replace(&mut state.backed_up, backlog > 0) && backlog == 0 {
            self.events.push_back(Event::Drained(id));
        }
        if let Err(cause) = self.update_interest(id) {
            self.close(id, ended(cause));
        } else if backlog > MAX_BACKLOG_BYTES {
            self.close(
                id,
                Error::new(Code::Limit, format!("the peer left {backlog} bytes unread")),
            );
        } else if can_stall {
            self.set_deadline(id, STALL_TIMEOUT);
        } else if was_slow {
            self.queue_reader(id);
        }
        self.settle(id);
    }

    fn update_interest(&mut self, id: ConnId) -> io::Result<()> {
        let Some(connection) = &mut self.slots[id.index()].connection else { return Ok(()) };
        let (token, interest) = (Token(CONNECTIONS + id.index()), connection.interest());
        if std::mem::replace(&mut connection.registered, interest) == interest {
            return Ok(());
        }
        self.poll.registry().reregister(connection.socket.source(), token, interest)
    }
}

fn ended(cause: io::Error) -> Error {
    Error::new(Code::Unavailable, format!("the connection ended: {cause}"))
}
