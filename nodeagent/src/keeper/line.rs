//! A keeper's end of its socket to the agent.

use super::message::{self, Notice};
use bytes::BytesMut;
use serde::de::DeserializeOwned;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

/// A blocking socket: a container that writes faster than the agent stores is slowed.
#[derive(Debug)]
pub struct Line {
    socket: UnixStream,
    input: BytesMut,
    output: Vec<u8>,
    /// Whether the agent has hung up or died.
    pub closed: bool,
}

impl Line {
    pub fn new(socket: UnixStream) -> Self {
        Self { socket, input: BytesMut::new(), output: Vec::new(), closed: false }
    }

    /// Waits for the next message, or for the agent to go.
    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        while !self.closed {
            match self.buffered()? {
                Some(message) => return Ok(Some(message)),
                None => self.fill(),
            }
        }
        Ok(None)
    }

    /// The next message that has been read already.
    pub fn buffered<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        message::decode(&mut self.input)
    }

    /// Reads once.
    pub fn fill(&mut self) {
        let mut buffer = [0; 16 << 10];
        match self.socket.read(&mut buffer) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => self.closed = true,
            Ok(length) => self.input.extend_from_slice(&buffer[..length]),
        }
    }

    /// Queues a notice for the next [`Line::flush`].
    pub fn send(&mut self, notice: &Notice) {
        message::encode(&mut self.output, notice);
    }

    pub fn flush(&mut self) {
        self.closed |= self.socket.write_all(&self.output).is_err();
        self.output.clear();
    }
}

impl AsFd for Line {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
