//! The agent's hold on one keeper.

use crate::keeper::message::{self, Request};
use bytes::BytesMut;
use creel_wire::{ContainerId, Launch};
use mio::net::UnixStream;
use mio::{Interest, Registry, Token};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::de::DeserializeOwned;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::rc::Rc;
use std::time::Instant;

/// What a read has found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    More,
    Drained,
    Closed,
}

#[derive(Debug)]
pub struct Handle {
    socket: UnixStream,
    token: Token,
    input: BytesMut,
    output: Vec<u8>,
    pub loaded: Option<Rc<Launch>>,
    pub container: Option<ContainerId>,
    /// False for an earlier agent's keeper, which has that one's settings, and for a dead one.
    pub reusable: bool,
    /// Whether it has been told to exit.
    pub dismissed: bool,
    /// When it must have taken up an order to stop or exit.
    pub answer_due: Option<Instant>,
}

impl Handle {
    /// Calls the keeper of this number, which is also its token.
    pub fn call(registry: &Registry, number: u32, path: &Path) -> io::Result<Self> {
        let (mut socket, token) = (UnixStream::connect(path)?, Token(number as usize));
        registry.register(&mut socket, token, Interest::READABLE)?;
        let (input, output, loaded, container, reusable, dismissed, answer_due) =
            Default::default();
        Ok(Self {
            socket,
            token,
            input,
            output,
            loaded,
            container,
            reusable,
            dismissed,
            answer_due,
        })
    }

    /// Queues a request for the next [`Handle::flush`].
    pub fn send(&mut self, request: &Request) {
        message::encode(&mut self.output, request);
    }

    /// Writes what the socket has room for. Only a huge launch leaves any, so only then does the
    /// agent ask to be woken when the keeper reads.
    pub fn flush(&mut self, registry: &Registry) {
        while !self.output.is_empty() {
            match self.socket.write(&self.output) {
                Ok(length) => drop(self.output.drain(..length)),
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => {
                    let both = Interest::READABLE | Interest::WRITABLE;
                    let socket = &mut self.socket;
                    return registry
                        .reregister(socket, self.token, both)
                        .expect("it is registered");
                }
                // The keeper has died, which a read will tell.
                Err(_) => break,
            }
        }
        self.output = Vec::new();
    }

    /// Reads a bounded amount. A short read proves nothing, since a hang-up may lie behind it.
    pub fn fill(&mut self, scratch: &mut [u8]) -> Flow {
        for _ in 0..2 {
            match self.socket.read(scratch) {
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => return Flow::Drained,
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => return Flow::Closed,
                Ok(length) => self.input.extend_from_slice(&scratch[..length]),
            }
        }
        Flow::More
    }

    /// The next message that has been read already.
    pub fn next<T: DeserializeOwned>(&mut self) -> Option<T> {
        message::decode(&mut self.input)
    }

    /// Sleeps until there is something to read or flush. Returns false at the deadline.
    pub fn wait(&self, deadline: Option<Instant>) -> bool {
        let mut events = PollFlags::IN;
        events.set(PollFlags::OUT, !self.output.is_empty());
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let timeout = left.and_then(|left| Timespec::try_from(left).ok());
        poll(&mut [PollFd::new(&self.socket, events)], timeout.as_ref()) != Ok(0)
    }
}
