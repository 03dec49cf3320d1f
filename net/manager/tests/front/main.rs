//! A manager in this process, and peers that decide for themselves when to read.

mod lists;
mod names;
mod queues;
mod store;
mod topology;
mod watchers;

use creel_manager::{Config, Manager, Topology};
use creel_wire::agent::Join;
use creel_wire::call::{self, Call};
use creel_wire::frame::{HEADER_BYTES, Kind};
use creel_wire::hello::Hello;
use creel_wire::socket::MANAGER_SOCKET;
use creel_wire::{Error, Size};
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;
use tempfile::TempDir;

/// How long a read may take, on a machine that is busy with other things.
const PATIENCE: Option<Duration> = Some(Duration::from_secs(120));

fn join(name: &str) -> Join {
    let (address, capacity) = (([127, 0, 0, 1], 0).into(), Size::new(1024, 1000));
    Join::new(name.into(), 1, address, capacity)
}

/// No test sends heartbeats or starts containers, so nothing may expire for want of them.
fn config() -> Config {
    let never = Duration::from_secs(3600);
    let (node_expiry, master_expiry, container_expiry) = (never, never, never);
    Config { node_expiry, master_expiry, container_expiry, ..Config::new(Default::default()) }
}

struct Served {
    manager: Manager,
    dir: TempDir,
}

impl Served {
    fn new(topology: Topology) -> Self {
        Self::with(Config { topology, ..config() })
    }

    fn with(config: Config) -> Self {
        let dir = TempDir::new().unwrap();
        let config = Config { dir: dir.path().into(), ..config };
        Self { manager: Manager::start(config).unwrap(), dir }
    }

    fn connect(&self, hello: Hello) -> Peer<UnixStream> {
        let stream = UnixStream::connect(self.dir.path().join(MANAGER_SOCKET)).unwrap();
        stream.set_read_timeout(PATIENCE).unwrap();
        let mut peer = Peer(stream);
        peer.call(hello).unwrap();
        peer
    }
}

struct Peer<S>(S);

impl<S: Read + Write> Peer<S> {
    fn send(&mut self, call: impl Call) {
        let mut bytes = Vec::new();
        call::encode_call(&mut bytes, 1, call).unwrap();
        self.0.write_all(&bytes).unwrap();
    }

    /// Reads the next frame's header, and gives the length of its body.
    fn header(&mut self, kind: Kind) -> usize {
        let mut header = [0; HEADER_BYTES];
        self.0.read_exact(&mut header).unwrap();
        assert_eq!(header[5], kind as u8);
        u32::from_le_bytes(*header.first_chunk().unwrap()) as usize
    }

    fn body(&mut self, length: usize) -> Vec<u8> {
        let mut body = vec![0; length];
        self.0.read_exact(&mut body).unwrap();
        body
    }

    fn receive(&mut self, kind: Kind) -> Vec<u8> {
        let length = self.header(kind);
        self.body(length)
    }

    fn reply<C: Call>(&mut self) -> Result<C::Reply, Error> {
        call::decode_reply::<C>(call::split(&self.receive(Kind::Reply))?.1)
    }

    fn call<C: Call>(&mut self, call: C) -> Result<C::Reply, Error> {
        self.send(call);
        self.reply::<C>()
    }
}
