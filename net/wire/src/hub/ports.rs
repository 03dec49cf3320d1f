//! Accepting callers, and the limit on those who have yet to say who they are.

use super::{ConnId, Connection, Event, Guard, HELLO_TIMEOUT, Hub, LISTENERS};
use crate::socket::{Address, Listener};
use crate::tls::Certificate;
use crate::{Code, Error};
use mio::{Interest, Token};
use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The most callers of one listener that may owe a hello. More wait in the kernel's queue.
pub const MAX_STRANGERS: usize = 1024;
/// While others wait, a stranger has only this long. So idle ones cannot keep anybody out.
pub const CROWDED_HELLO_TIMEOUT: Duration = Duration::from_secs(1);
/// How soon a crowded listener is looked at again.
const CROWDED_RETRY: Duration = Duration::from_millis(2);

/// A low limit on open files lowers that, since the server needs some for other things.
pub(super) fn most_strangers() -> usize {
    (super::shares::open_files() / 16).clamp(16, MAX_STRANGERS)
}

/// A listener.
#[derive(Debug)]
pub(super) struct Port {
    listener: Listener,
    tls: Option<Arc<rustls::ServerConfig>>,
    /// Oldest first, with when each came. Some may since have been trusted or closed.
    pub strangers: VecDeque<(ConnId, Instant)>,
}

impl Hub {
    /// Accepts callers at an address, which it returns with its port filled in. TCP must be on
    /// loopback, since nothing encrypts it.
    pub fn listen(&mut self, address: &Address) -> io::Result<Address> {
        address.check_plain()?;
        self.open_port(address, None)
    }

    /// Accepts TCP callers: anywhere with a certificate, and only on loopback without.
    pub fn listen_tcp(
        &mut self,
        address: SocketAddr,
        certificate: Option<&Certificate>,
    ) -> io::Result<SocketAddr> {
        let address = Address::Tcp(address);
        let bound = match certificate {
            Some(certificate) => self.open_port(&address, Some(certificate.config()?))?,
            None => self.listen(&address)?,
        };
        let Address::Tcp(bound) = bound else { unreachable!("a listener keeps its kind") };
        Ok(bound)
    }

    /// Lets a caller who is not yet trusted send a larger frame than a hello, such as a ticket.
    pub fn allow_body(&mut self, id: ConnId, bytes: usize) {
        if let Some((connection, _)) = self.open(id) {
            connection.stranger_body_bytes = bytes;
        }
    }

    /// Bytes that only the two ends of this TLS connection share. A proof that covers them is of no
    /// use on any other.
    pub fn binding(&mut self, id: ConnId) -> Option<[u8; 32]> {
        self.open(id)?.0.encryption.as_ref()?.binding()
    }

    /// Puts a connection under a guard, which goes with it to any other hub.
    pub fn guard(&mut self, id: ConnId, guard: Arc<dyn Guard>) {
        if let Some((connection, _)) = self.open(id) {
            connection.guard = Some(guard);
        }
    }

    /// Sends whole frames to every caller who is trusted.
    pub fn broadcast(&mut self, frames: &[u8]) {
        for index in 0..self.slots.len() {
            let id = self.slots[index].id;
            if self.open(id).is_some_and(|(peer, _)| peer.accepted && peer.trusted)
                && let Some(out) = self.output(id)
            {
                out.extend_from_slice(frames);
            }
        }
    }

    /// How many connections there are, and how many bytes wait to be written to them.
    pub fn census(&self) -> (usize, usize) {
        let open = self.slots.iter().filter_map(|slot| slot.connection.as_ref());
        open.fold((0, 0), |(count, bytes), connection| (count + 1, bytes + connection.backlog()))
    }

    /// Closes every listener. Those who have been accepted stay.
    pub fn stop_listening(&mut self) {
        self.ports.clear();
    }

    pub(super) fn open_port(
        &mut self,
        address: &Address,
        tls: Option<Arc<rustls::ServerConfig>>,
    ) -> io::Result<Address> {
        let (mut listener, bound) = Listener::bind(address)?;
        let token = Token(LISTENERS + self.ports.len());
        self.poll.registry().register(listener.source(), token, Interest::READABLE)?;
        self.ports.push(Port { listener, tls, strangers: VecDeque::new() });
        Ok(bound)
    }

    pub(super) fn accept(&mut self, port: usize) {
        while self.make_room(port) {
            match self.accept_one(port) {
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                // Out of descriptors, most likely. No new event will come for those who wait.
                Err(_) => return self.sweep_soon(),
            }
        }
        self.next_knock = Some(Instant::now() + CROWDED_RETRY);
    }

    fn accept_one(&mut self, port: usize) -> io::Result<()> {
        let Port { listener, tls, .. } = &self.ports[port];
        let socket = listener.accept()?;
        let session = tls.clone().map(rustls::ServerConnection::new).transpose();
        let (uid, session) = (socket.peer_uid(), session.map_err(io::Error::other)?);
        let mut connection = Connection::new(socket, session.map(Into::into), true);
        (connection.is_unsorted, connection.port_tls) = (self.hosting.is_some(), tls.clone());
        let id = self.attach(connection)?;
        self.set_deadline(id, HELLO_TIMEOUT);
        self.ports[port].strangers.push_back((id, Instant::now()));
        self.events.push_back(Event::Accepted(id, uid));
        Ok(())
    }

    /// Returns whether the port can take another stranger.
    fn make_room(&mut self, port: usize) -> bool {
        let most = most_strangers();
        if self.ports[port].strangers.len() < most {
            return true;
        }
        let mut strangers = std::mem::take(&mut self.ports[port].strangers);
        strangers
            .retain(|&(id, _)| self.open(id).is_some_and(|(connection, _)| !connection.trusted));
        let is_late =
            |&mut (_, since): &mut (ConnId, Instant)| since.elapsed() > CROWDED_HELLO_TIMEOUT;
        if strangers.len() >= most
            && let Some((id, _)) = strangers.pop_front_if(is_late)
        {
            self.reject(id, Error::new(Code::Unavailable, "no hello came, and other callers wait"));
        }
        self.ports[port].strangers = strangers;
        self.ports[port].strangers.len() < most
    }
}
