//! One connection's socket and buffers.

use super::encryption::Encryption;
use super::shares::Share;
use crate::Error;
use crate::frame::{self, Frame, MAX_BODY_BYTES, MAX_HELLO_BYTES};
use crate::socket::Socket;
use bytes::BytesMut;
use mio::Interest;
use std::io::{self, ErrorKind, Write};

/// An idle connection keeps no buffer larger than this.
const IDLE_BUFFER_BYTES: usize = 1 << 20;
/// The most that a caller may send before it is trusted: a handshake, a hello, and a read beyond.
const MAX_STRANGER_BYTES: usize = 128 << 10;

/// Asked before every write to a connection. While it says no, what would be written is dropped.
pub trait Guard: std::fmt::Debug + Send + Sync {
    /// Whether bytes may leave now.
    fn allows(&self) -> bool;
}

/// A socket with what has been read from it and what waits to be written. It can move between hubs.
#[derive(Debug)]
pub struct Connection {
    pub(super) socket: Socket,
    pub(super) encryption: Option<Encryption>,
    pub(super) guard: Option<std::sync::Arc<dyn Guard>>,
    /// Whether it has yet to show which protocol it speaks.
    pub(super) is_unsorted: bool,
    /// The certificate of the port that it has called.
    pub(super) port_tls: Option<std::sync::Arc<rustls::ServerConfig>>,
    pub(super) visitor: Option<Box<crate::guest::Visitor>>,
    /// What it has sent while untrusted.
    stranger_bytes: usize,
    /// The largest body that it may send until then.
    pub(super) stranger_body_bytes: usize,
    pub(super) share: Option<Share>,
    /// What the server keeps for it elsewhere.
    pub(super) kept_back: usize,
    input: BytesMut,
    /// The most that `input` has held. Its room outlasts the frames that are taken from it.
    input_bytes: usize,
    pub(super) output: Vec<u8>,
    written: usize,
    /// Whether the peer is known. Until it is, only a small frame is read.
    pub(super) trusted: bool,
    /// Whether the peer called us. Only such a side stops reading when it cannot write, since two
    /// sides that both did could wait for each other for ever.
    pub(super) accepted: bool,
    /// Readiness is edge-triggered, so it is remembered until a read shows that it is spent.
    pub(super) readable: bool,
    pub(super) peer_closed: bool,
    /// What its hub has asked to be woken for.
    pub(super) registered: Interest,
    /// Why a call never connected. The system says so only once, and it may have said it to a write.
    failure: Option<io::Error>,
}

impl Connection {
    pub(super) fn new(socket: Socket, session: Option<rustls::Connection>, accepted: bool) -> Self {
        Self {
            socket,
            encryption: session.map(Encryption::new),
            guard: None,
            is_unsorted: false,
            port_tls: None,
            visitor: None,
            stranger_bytes: 0,
            stranger_body_bytes: MAX_HELLO_BYTES,
            share: None,
            kept_back: 0,
            input: BytesMut::new(),
            input_bytes: 0,
            output: Vec::new(),
            written: 0,
            trusted: !accepted,
            accepted,
            readable: false,
            peer_closed: false,
            registered: Interest::READABLE,
            failure: None,
        }
    }

    /// A Unix socket, unlike TCP's, becomes writable anew whenever its peer reads. That would wake
    /// both sides once more in every exchange.
    pub(super) fn interest(&self) -> Interest {
        match self.socket {
            Socket::Unix(_) if self.backlog() == 0 => Interest::READABLE,
            _ => Interest::READABLE | Interest::WRITABLE,
        }
    }

    pub(super) fn next_frame(&mut self) -> Result<Option<Frame>, Error> {
        let most = if self.trusted { MAX_BODY_BYTES } else { self.stranger_body_bytes };
        frame::decode(&mut self.input, most)
    }

    /// Reads once. The end of the stream is an error.
    pub(super) fn fill(&mut self, scratch: &mut [u8]) -> io::Result<()> {
        let scratch = if self.trusted { scratch } else { &mut scratch[..MAX_HELLO_BYTES] };
        match self.socket.read(scratch) {
            Ok(0) => {
                let closed = || io::Error::new(ErrorKind::UnexpectedEof, "the peer closed it");
                return Err(self.failure.take().unwrap_or_else(closed));
            }
            Ok(length) => {
                self.stranger_bytes += if self.trusted { 0 } else { length };
                if self.stranger_bytes > MAX_STRANGER_BYTES {
                    return Err(io::Error::other("it sent too much before its hello was accepted"));
                }
                match &mut self.encryption {
                    Some(encryption) => encryption.decrypt(&scratch[..length], &mut self.input)?,
                    None => self.input.extend_from_slice(&scratch[..length]),
                }
                self.input_bytes = self.input_bytes.max(self.input.len());
                // A short read has emptied a stream socket (epoll(7)), which saves a system call
                // per request. A close that came with the data raises no second event.
                self.readable = length == scratch.len() || self.peer_closed;
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => self.readable = false,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Writes until done or the socket is full. Returns whether anything went.
    pub(super) fn drain(&mut self) -> io::Result<bool> {
        let before = self.written;
        while self.backlog() > 0 {
            if self.guard.as_ref().is_some_and(|guard| !guard.allows()) {
                return Err(ErrorKind::PermissionDenied.into());
            }
            let bytes = &self.output[self.written..];
            let written = match &mut self.encryption {
                Some(encryption) => encryption.write(bytes, &mut self.socket),
                None => self.socket.write(bytes),
            };
            match written {
                Ok(length) => self.written += length,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        let moved = self.written > before;
        // Closing the gap only once it is the larger part keeps the copying linear.
        if self.written >= self.output.len() - self.written {
            self.output.drain(..self.written);
            self.written = 0;
            if self.output.is_empty() {
                self.output.shrink_to(self.idle_bytes());
            }
        }
        Ok(moved)
    }

    /// Gives up the room that a large frame has left.
    #[inline]
    pub(super) fn trim_input(&mut self) {
        if self.input_bytes > self.idle_bytes() && self.input.len() < self.input_bytes / 4 {
            (self.input, self.input_bytes) = (self.input[..].into(), self.input.len());
        }
    }

    #[inline]
    fn idle_bytes(&self) -> usize {
        if self.share.as_ref().is_some_and(Share::is_scarce) { 0 } else { IDLE_BUFFER_BYTES }
    }

    /// Counts its buffers against its share.
    #[inline]
    pub(super) fn settle(&mut self) -> Result<(), Error> {
        let bytes = self.input_bytes + self.output.capacity() + self.kept_back;
        self.share.as_mut().map_or(Ok(()), |share| share.hold(bytes))
    }

    /// Gives up writing, after this error.
    pub(super) fn discard_output(&mut self, cause: io::Error) {
        use ErrorKind::{ConnectionRefused, HostUnreachable, NetworkUnreachable, TimedOut};
        if matches!(
            cause.kind(),
            ConnectionRefused | HostUnreachable | NetworkUnreachable | TimedOut
        ) {
            self.failure = Some(cause);
        }
        self.output.clear();
        self.written = 0;
    }

    pub(super) fn is_encrypted(&self) -> bool {
        self.encryption.is_some()
    }

    /// What is encrypted and unsent counts as one byte.
    pub(super) fn backlog(&self) -> usize {
        let is_behind = self.encryption.as_ref().is_some_and(Encryption::is_behind);
        self.output.len() - self.written + usize::from(is_behind)
    }
}
