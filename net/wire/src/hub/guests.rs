//! Sharing a port with [guests](crate::guest): handing them their callers, and letting them in.

use super::{ConnId, Connection, Event, GUESTS_BELL, HELLO_TIMEOUT, Hub};
use crate::guest::{Arrival, Door, Guest, Guests, Host, Protocol, Visitor};
use crate::socket::{Address, Socket};
use crate::tls::Certificate;
use crate::{Code, Error};
use mio::{Interest, Token};
use std::io::{self, ErrorKind, Read};
use std::net::SocketAddr;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, mpsc};

/// Enough for any first TLS record.
const PEEK_BYTES: usize = (16 << 10) + 5;
const TLS_HANDSHAKE: u8 = 0x16;

#[derive(Debug)]
pub(super) struct Hosting {
    /// Whether the host takes no caller of its own.
    is_exclusive: bool,
    guests: Vec<Box<dyn Guest>>,
    entrants: mpsc::Receiver<(UnixStream, Visitor)>,
    bell: mio::net::UnixStream,
}

#[derive(Debug, PartialEq)]
enum Opening {
    Native,
    Foreign(Protocol),
    /// More bytes must come first.
    Unclear,
}

/// No hello is long enough for its length to start as any other protocol does.
fn classify(bytes: &[u8], has_tls: bool) -> Opening {
    match bytes {
        [b'h', b'r', b'p', b'c', ..] => Opening::Foreign(Protocol::Hadoop),
        [b'A'..=b'Z', b'A'..=b'Z', b'A'..=b'Z', _, ..] => Opening::Foreign(Protocol::Http),
        [TLS_HANDSHAKE, _, _, _, ..] if has_tls => classify_tls(bytes),
        [_, _, _, _, ..] => Opening::Native,
        _ => Opening::Unclear,
    }
}

fn classify_tls(bytes: &[u8]) -> Opening {
    let (mut acceptor, mut rest) = (rustls::server::Acceptor::default(), bytes);
    while !rest.is_empty() && acceptor.read_tls(&mut rest).is_ok() {}
    match acceptor.accept() {
        Ok(None) if bytes.len() < PEEK_BYTES => Opening::Unclear,
        Ok(Some(accepted))
            if !accepted
                .client_hello()
                .alpn()
                .into_iter()
                .flatten()
                .any(|p| p == crate::tls::ALPN) =>
        {
            Opening::Foreign(Protocol::Https)
        }
        _ => Opening::Native,
    }
}

impl Hub {
    /// Makes the guests, who from now on get the TCP callers that speak their protocols.
    pub fn host(&mut self, host: Host, guests: &Guests) -> io::Result<()> {
        let Some(invite) = guests.invite() else { return Ok(()) };
        let (rope, mut bell) = mio::net::UnixStream::pair()?;
        self.registry().register(&mut bell, Token(GUESTS_BELL), Interest::READABLE)?;
        let (sender, entrants) = mpsc::channel();
        let guests = invite(&Door { host, entrants: sender, bell: Arc::new(rope.into()) });
        self.hosting = Some(Hosting { is_exclusive: false, guests, entrants, bell });
        Ok(())
    }

    /// Listens for the guests alone, if there are any. Every other caller is hung up on at its first
    /// bytes, so nothing native is said in the clear, even with no certificate.
    pub fn listen_for_guests(
        &mut self,
        address: SocketAddr,
        certificate: Option<&Certificate>,
    ) -> io::Result<()> {
        let Some(hosting) = &mut self.hosting else { return Ok(()) };
        hosting.is_exclusive = true;
        let tls = certificate.map(Certificate::config).transpose()?;
        self.open_port(&Address::Tcp(address), tls).map(drop)
    }

    /// The caller for whom a guest has opened this connection, if one has.
    pub fn visitor(&mut self, id: ConnId) -> Option<&Visitor> {
        self.open(id)?.0.visitor.as_deref()
    }

    /// Takes in the connections that guests have opened.
    pub(super) fn let_in(&mut self) {
        let Some(Hosting { entrants, bell, .. }) = &mut self.hosting else { return };
        while bell.read(&mut self.scratch).is_ok_and(|length| length > 0) {}
        for (stream, visitor) in Vec::from_iter(entrants.try_iter()) {
            let socket = Socket::Unix(mio::net::UnixStream::from_std(stream));
            let mut connection = Connection::new(socket, None, true);
            connection.visitor = Some(visitor.into());
            // If this fails, the guest finds its connection closed.
            if let Ok(id) = self.attach(connection) {
                self.set_deadline(id, HELLO_TIMEOUT);
                self.events.push_back(Event::Accepted(id, None));
            }
        }
    }

    /// Looks at a new caller's first bytes without taking them, and hands it to a guest if it is one's.
    pub(super) fn sort(&mut self, id: ConnId) {
        let Some(connection) = &mut self.slots[id.index()].connection else { return };
        let (Socket::Tcp(stream), Some(hosting)) = (&connection.socket, &self.hosting) else {
            connection.is_unsorted = false;
            return;
        };
        let opening = match stream.peek(&mut self.scratch[..PEEK_BYTES]) {
            Ok(length @ 1..) => classify(&self.scratch[..length], connection.port_tls.is_some()),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                // Any event that said otherwise was for the last connection in its slot.
                connection.peer_closed = false;
                Opening::Unclear
            }
            _ => Opening::Native,
        };
        if opening == Opening::Unclear && !connection.peer_closed {
            connection.readable = false;
            return;
        }
        connection.is_unsorted = false;
        if let Opening::Foreign(protocol) = opening
            && let Some(guest) = hosting.guests.iter().position(|guest| guest.speaks(protocol))
        {
            self.hand_to(guest, protocol, id);
        } else if hosting.is_exclusive {
            self.close(id, Error::new(Code::Unavailable, "only guests are served here"));
        }
    }

    fn hand_to(&mut self, guest: usize, protocol: Protocol, id: ConnId) {
        let Some(Connection { socket: Socket::Tcp(stream), port_tls: tls, guard, .. }) =
            self.detach(id)
        else {
            unreachable!("it has just been read over TCP")
        };
        let guest = &mut self.hosting.as_mut().expect("it has a guest").guests[guest];
        guest.adopt(Arrival { protocol, stream: stream.into(), tls, guard });
        self.events
            .push_back(Event::Closed(id, Error::new(Code::Shutdown, "a guest has taken it")));
    }
}
