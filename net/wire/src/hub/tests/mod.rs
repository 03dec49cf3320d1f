//! A hub against plain sockets. They are Unix sockets, whose bytes arrive within the call that sends
//! them, so a turn that does not wait still sees all that was sent before it.

mod closing;
mod guests;
mod reading;
mod sharing;
mod slow_readers;

use super::*;
use crate::Code;
use crate::socket::MANAGER_SOCKET;
use bytes::BytesMut;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use tempfile::TempDir;

/// An event, in a form that can be compared.
#[derive(Clone, Debug, PartialEq)]
enum Seen {
    Accepted(ConnId),
    Frame(ConnId, Vec<u8>),
    Drained(ConnId),
    Closed(ConnId, Code),
}

fn framed(body: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    frame::encode(&mut out, Kind::Reply, |out| out.extend_from_slice(body)).unwrap();
    out
}

struct Server {
    hub: Hub,
    dir: TempDir,
}

impl Server {
    fn new() -> Self {
        let (mut hub, dir) = (Hub::new().unwrap(), TempDir::new().unwrap());
        hub.listen(&Address::Manager(dir.path().into())).unwrap();
        Self { hub, dir }
    }

    fn turn(&mut self) -> Vec<Seen> {
        self.hub.wait(Some(Duration::ZERO)).unwrap();
        let seen = |event| match event {
            Event::Accepted(id, _) => Seen::Accepted(id),
            Event::Frame(id, frame) => Seen::Frame(id, frame.body.into()),
            Event::Drained(id) => Seen::Drained(id),
            Event::Closed(id, why) => Seen::Closed(id, why.code),
            Event::Ready(token) => panic!("no source has {token:?}"),
        };
        std::iter::from_fn(|| self.hub.next_event()).map(seen).collect()
    }

    /// Takes turns for as long as the hub would not sleep.
    fn settle(&mut self) -> Vec<Seen> {
        let mut seen = self.turn();
        while !self.hub.next_readers.is_empty() {
            seen.extend(self.turn());
        }
        seen
    }

    fn stranger(&mut self) -> Caller {
        let stream = UnixStream::connect(self.dir.path().join(MANAGER_SOCKET)).unwrap();
        stream.set_nonblocking(true).unwrap();
        let [Seen::Accepted(id)] = self.settle()[..] else { panic!("one caller is accepted") };
        Caller { id, stream }
    }

    fn caller(&mut self) -> Caller {
        let caller = self.stranger();
        self.hub.trust(caller.id);
        caller
    }

    fn send(&mut self, to: &Caller, bytes: &[u8]) {
        self.hub.output(to.id).unwrap().extend_from_slice(bytes);
        self.hub.flush();
    }

    /// Acts as if `time` had gone by.
    fn pass(&mut self, time: Duration) -> Vec<Seen> {
        let deadlines = self.hub.slots.iter_mut().filter_map(|slot| slot.state.deadline.as_mut());
        deadlines.chain(&mut self.hub.next_sweep).for_each(|due| *due -= time);
        self.settle()
    }
}

struct Caller {
    id: ConnId,
    stream: UnixStream,
}

impl Caller {
    fn send(&self, bytes: &[u8]) {
        (&self.stream).write_all(bytes).unwrap();
    }

    /// What the hub gives when this caller sends a frame with `body`.
    fn said(&self, body: &[u8]) -> Seen {
        Seen::Frame(self.id, body.into())
    }

    /// All that has arrived, on a connection that is still open.
    fn read(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let end = (&self.stream).read_to_end(&mut bytes);
        assert_eq!(end.unwrap_err().kind(), ErrorKind::WouldBlock);
        bytes
    }

    /// The error in the one frame that came before the connection's end.
    fn fatal(&self) -> Error {
        let mut bytes = Vec::new();
        (&self.stream).read_to_end(&mut bytes).unwrap();
        let mut input = BytesMut::from(&bytes[..]);
        let frame = frame::decode(&mut input, frame::MAX_BODY_BYTES).unwrap().unwrap();
        assert_eq!((frame.kind, input.len()), (Kind::Fatal, 0));
        frame::read_cbor(&frame.body).unwrap()
    }
}
