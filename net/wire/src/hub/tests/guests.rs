//! One port for several protocols.

use super::*;
use crate::guest::{Arrival, Door, Guest, Guests, Host, Protocol, Shown, Visitor};
use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};

#[derive(Debug)]
struct Witness(Sender<Arrival>);

impl Guest for Witness {
    fn speaks(&self, _: Protocol) -> bool {
        true
    }

    fn adopt(&mut self, arrival: Arrival) {
        self.0.send(arrival).unwrap();
    }
}

fn host() -> (Server, SocketAddr, Door, Receiver<Arrival>) {
    let (mut server, (arrive, arrivals), (open, doors)) =
        (Server::new(), mpsc::channel(), mpsc::channel());
    let guests = Guests::new(move |door| {
        open.send(door.clone()).unwrap();
        vec![Box::new(Witness(arrive.clone()))]
    });
    server.hub.host(Host::Agent, &guests).unwrap();
    let address = server.hub.listen_tcp("127.0.0.1:0".parse().unwrap(), None).unwrap();
    (server, address, doors.recv().unwrap(), arrivals)
}

/// Sends a byte at a time, and gives what the hub says after it has accepted the caller.
fn trickle(server: &mut Server, address: SocketAddr, bytes: &[u8]) -> (TcpStream, Seen) {
    let (mut stream, mut seen) = (TcpStream::connect(address).unwrap(), Vec::new());
    stream.set_nodelay(true).unwrap();
    for byte in bytes {
        seen.extend(server.settle());
        stream.write_all(&[*byte]).unwrap();
    }
    while seen.len() < 2 {
        seen.extend(server.settle());
    }
    (stream, seen.remove(1))
}

#[test]
fn a_guest_gets_its_callers_with_every_byte_and_the_host_keeps_its_own() {
    let (mut server, address, _, arrivals) = host();
    for (bytes, protocol) in [(&b"hrpc\x09"[..], Protocol::Hadoop), (b"GET / ", Protocol::Http)] {
        let (_caller, seen) = trickle(&mut server, address, bytes);
        assert!(matches!(seen, Seen::Closed(_, Code::Shutdown)), "{seen:?}");
        let (mut arrival, mut read) = (arrivals.try_recv().unwrap(), vec![0; bytes.len()]);
        arrival.stream.set_nonblocking(false).unwrap();
        arrival.stream.read_exact(&mut read).unwrap();
        assert_eq!((arrival.protocol, &read[..]), (protocol, bytes));
    }
    let (_caller, seen) = trickle(&mut server, address, &framed(b"hello"));
    assert!(matches!(seen, Seen::Frame(_, body) if body == b"hello"));
}

#[test]
fn only_a_connection_through_the_door_has_a_visitor() {
    let (mut server, address, door, _) = host();
    let visitor = Visitor { ends: Some([address; 2]), shown: Shown::Uid(7) };
    let _stream = door.open(visitor.clone()).unwrap();
    let [Seen::Accepted(id)] = server.settle()[..] else { panic!("one caller is accepted") };
    assert_eq!(server.hub.visitor(id), Some(&visitor));
    assert_eq!(server.hub.ends(id), visitor.ends);
    let stranger = server.stranger();
    assert_eq!(server.hub.visitor(stranger.id), None);
    drop(server);
    assert_eq!(door.open(visitor).unwrap_err().kind(), ErrorKind::ConnectionRefused);
}

#[test]
fn a_stale_event_of_a_close_does_not_take_a_caller_from_its_guest() {
    let (mut server, address, _, arrivals) = host();
    let mut stream = TcpStream::connect(address).unwrap();
    let id = loop {
        if let [Seen::Accepted(id)] = server.settle()[..] {
            break id;
        }
    };
    server.hub.on_ready(Token(CONNECTIONS + id.index()), true, true);
    assert_eq!(server.settle(), []);
    stream.write_all(b"GET / HTTP/1.1").unwrap();
    while server.settle().is_empty() {}
    assert_eq!(arrivals.try_recv().unwrap().protocol, Protocol::Http);
}
