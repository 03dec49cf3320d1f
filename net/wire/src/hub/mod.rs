//! The mio loop that the manager, the agent and the SDK share: sockets in, frames out.
//!
//! A turn is [`Hub::wait`], then [`Hub::next_event`] until it gives `None`. What is appended to
//! [`Hub::output`] is written at the next `wait` or [`Hub::flush`], in one system call per peer.
//!
//! Each connection gets one read per turn, so none can starve another. A caller that does not read
//! its answers is first no longer read from, and then dropped. [`Hub::admit`] bounds what all the
//! connections of one user take together.

mod connection;
mod deadlines;
mod encryption;
mod files;
mod guests;
mod ports;
mod shares;
#[cfg(test)]
mod tests;
mod transfer;

pub use connection::{Connection, Guard};
pub use deadlines::{HELLO_TIMEOUT, STALL_TIMEOUT};
pub use ports::{CROWDED_HELLO_TIMEOUT, MAX_STRANGERS};
pub use shares::Holder;
pub use transfer::{MAX_BACKLOG_BYTES, SLOW_BACKLOG_BYTES};

use crate::Error;
use crate::frame::{self, Frame, Kind};
use crate::socket::{Address, Socket, simulated};
use mio::{Events, Poll, Registry, Token, Waker};
use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

const READ_BYTES: usize = 256 << 10;
/// One read may bring thousands of calls. A hub that listens also has timers and heartbeats to tend,
/// so it deals about this many frames a turn among its connections, and a few at least to each.
const FRAMES_PER_TURN: usize = 4096;
const LEAST_FRAMES: usize = 4;

/// Tokens below this are the caller's own, for sources that it adds to [`Hub::registry`].
pub const OWN_TOKENS: usize = 1 << 30;
const WAKER: usize = OWN_TOKENS;
const GUESTS_BELL: usize = WAKER + 1;
const LISTENERS: usize = WAKER + 2;
const CONNECTIONS: usize = WAKER + 64;

/// A connection of one hub. An id is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnId(pub u64);

impl ConnId {
    /// A small number that no other open connection has, for dense tables.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as u32 as usize
    }
}

/// Something that happened in a turn.
#[derive(Debug)]
pub enum Event {
    /// Someone has called, with this user id if the kernel can name one. Unless [`Hub::trust`] is
    /// called in time, the connection is closed.
    Accepted(ConnId, Option<u32>),
    /// A frame has arrived.
    Frame(ConnId, Frame),
    /// A connection that was backed up has written everything.
    Drained(ConnId),
    /// A connection is gone, whichever side ended it. This is its last event.
    Closed(ConnId, Error),
    /// One of the caller's own sources is ready.
    Ready(Token),
}

#[derive(Debug)]
struct Slot {
    id: ConnId,
    connection: Option<Connection>,
    state: State,
}

#[derive(Debug, Default)]
struct State {
    /// In `Hub::readers` or `Hub::next_readers`.
    queued: bool,
    /// In `Hub::writers`.
    dirty: bool,
    has_read: bool,
    paused: bool,
    backed_up: bool,
    /// When it is dropped for silence before its hello, or for reading nothing.
    deadline: Option<Instant>,
}

/// A set of connections and listeners on one thread.
#[derive(Debug)]
pub struct Hub {
    poll: Poll,
    ready: Events,
    ports: Vec<ports::Port>,
    slots: Vec<Slot>,
    vacant: Vec<usize>,
    events: VecDeque<Event>,
    readers: VecDeque<ConnId>,
    next_readers: Vec<ConnId>,
    /// How many frames each reader may have in this turn, and how many the first has had.
    ration: usize,
    taken: usize,
    writers: Vec<ConnId>,
    /// The last connection whose output was given out, and so may have grown uncounted.
    last_output: ConnId,
    shares: shares::Shares,
    scratch: Box<[u8]>,
    /// Set only while a deadline or a failed accept needs it, so that an idle hub sleeps.
    next_sweep: Option<Instant>,
    /// When to accept again, while a listener is crowded.
    next_knock: Option<Instant>,
    /// After the connections, which are then closed before the guests wait for their threads.
    hosting: Option<guests::Hosting>,
}

impl Hub {
    /// A hub with nothing on it.
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            poll: Poll::new()?,
            ready: Events::with_capacity(1024),
            ports: Vec::new(),
            slots: Vec::new(),
            vacant: Vec::new(),
            events: VecDeque::new(),
            readers: VecDeque::new(),
            next_readers: Vec::new(),
            ration: usize::MAX,
            taken: 0,
            writers: Vec::new(),
            last_output: ConnId(0),
            shares: Default::default(),
            scratch: vec![0; READ_BYTES].into(),
            next_sweep: None,
            next_knock: None,
            hosting: None,
        })
    }

    /// Lets other threads end a [`Hub::wait`]. A hub can have only one.
    pub fn waker(&self) -> io::Result<Waker> {
        Waker::new(self.poll.registry(), Token(WAKER))
    }

    /// Where to add other sources, with tokens below [`OWN_TOKENS`].
    pub fn registry(&self) -> &Registry {
        self.poll.registry()
    }

    /// Calls a server. Output may be appended at once.
    pub fn connect(&mut self, address: &Address) -> io::Result<ConnId> {
        address.check_plain()?;
        let session =
            if let Address::Tls(_, server) = address { Some(server.call()) } else { None };
        let session = session.transpose().map_err(io::Error::other)?;
        self.attach(Connection::new(Socket::connect(address)?, session, false))
    }

    /// The addresses of this end and of the peer, on a TCP connection or that of a guest's visitor.
    pub fn ends(&mut self, id: ConnId) -> Option<[std::net::SocketAddr; 2]> {
        let connection = self.open(id)?.0;
        let Socket::Tcp(stream) = &connection.socket else {
            return connection.visitor.as_ref()?.ends;
        };
        Some([stream.local_addr().ok()?, stream.peer_addr().ok()?])
    }

    /// Takes in a connection that another hub gave up.
    pub fn attach(&mut self, mut connection: Connection) -> io::Result<ConnId> {
        let index = self.vacant.last().copied().unwrap_or(self.slots.len());
        let (token, interest) = (Token(CONNECTIONS + index), connection.interest());
        self.poll.registry().register(connection.socket.source(), token, interest)?;
        connection.registered = interest;
        if self.vacant.pop().is_none() {
            self.slots.push(Slot {
                id: ConnId(index as u64),
                connection: None,
                state: State::default(),
            });
        }
        let id = ConnId(self.slots[index].id.0.wrapping_add(1 << 32));
        self.slots[index] = Slot { id, connection: Some(connection), state: State::default() };
        self.queue_reader(id);
        Ok(id)
    }

    /// Gives up a connection, with its buffers. No further event names it.
    pub fn detach(&mut self, id: ConnId) -> Option<Connection> {
        self.open(id)?;
        let mut connection = self.slots[id.index()].connection.take()?;
        self.vacant.push(id.index());
        // This fails only for a socket that is not registered, which is the aim.
        let _ = self.poll.registry().deregister(connection.socket.source());
        Some(connection)
    }

    /// Records that a caller has shown who it is, and so may stay and send frames of full size.
    pub fn trust(&mut self, id: ConnId) {
        if let Some((connection, state)) = self.open(id) {
            connection.trusted = true;
            state.deadline = None;
        }
    }

    /// Stops or resumes reading from a connection.
    pub fn pause(&mut self, id: ConnId, paused: bool) {
        if let Some((_, state)) = self.open(id) {
            state.paused = paused;
            self.queue_reader(id);
        }
    }

    /// The buffer to append whole frames to, or `None` if the connection is gone.
    #[inline]
    pub fn output(&mut self, id: ConnId) -> Option<&mut Vec<u8>> {
        let last = std::mem::replace(&mut self.last_output, id);
        self.settle(last);
        if !std::mem::replace(&mut self.open(id)?.1.dirty, true) {
            self.writers.push(id);
        }
        Some(&mut self.open(id)?.0.output)
    }

    /// How many bytes wait to be written to a connection.
    pub fn backlog(&mut self, id: ConnId) -> usize {
        self.open(id).map_or(0, |(connection, _)| connection.backlog())
    }

    /// Closes a connection with a fatal frame that tells the peer why, if its socket has room.
    pub fn reject(&mut self, id: ConnId, error: Error) {
        if let Some((Connection { output: out, .. }, _)) = self.open(id) {
            // An error too large to send still closes the connection.
            let _ = frame::encode(out, Kind::Fatal, |out| frame::write_cbor(out, &error));
        }
        self.close(id, error);
    }

    /// Closes a connection, after writing what its socket has room for.
    pub fn close(&mut self, id: ConnId, why: Error) {
        if let Some(mut connection) = self.detach(id) {
            let _ = connection.drain();
            self.events.push_back(Event::Closed(id, why));
        }
    }

    /// Writes what has been appended.
    pub fn flush(&mut self) {
        while let Some(id) = self.writers.pop() {
            self.write(id);
        }
    }

    /// Flushes, then sleeps until something happens or `timeout` passes.
    pub fn wait(&mut self, mut timeout: Option<Duration>) -> io::Result<()> {
        self.flush();
        if !(self.events.is_empty() && self.readers.is_empty() && self.next_readers.is_empty()) {
            timeout = Some(Duration::ZERO);
        } else if let Some(due) = self.next_sweep.into_iter().chain(self.next_knock).min() {
            let until = due.saturating_duration_since(Instant::now());
            timeout = Some(timeout.map_or(until, |timeout| timeout.min(until)));
        }
        let polled = self.poll(timeout);
        if self.next_sweep.is_some_and(|sweep| sweep <= Instant::now()) {
            self.sweep();
        }
        if self.next_knock.take_if(|knock| *knock <= Instant::now()).is_some() {
            self.accept_all();
        }
        self.readers.extend(self.next_readers.drain(..));
        if !self.ports.is_empty() {
            self.ration = (FRAMES_PER_TURN / self.readers.len().max(1)).max(LEAST_FRAMES);
        }
        polled.or_else(
            |error| if error.kind() == ErrorKind::Interrupted { Ok(()) } else { Err(error) },
        )
    }

    /// The turn's next event.
    pub fn next_event(&mut self) -> Option<Event> {
        loop {
            if let Some(event) = self.events.pop_front() {
                return Some(event);
            }
            let id = *self.readers.front()?;
            match self.read(id) {
                Some(frame) if frame.kind == Kind::Fatal => {
                    self.close(id, frame::read_cbor(&frame.body).unwrap_or_else(|error| error));
                }
                Some(frame) => {
                    self.taken += 1;
                    if self.taken >= self.ration {
                        self.slots[id.index()].state.has_read = false;
                        self.next_readers.push(id);
                        self.pass_turn();
                    }
                    return Some(Event::Frame(id, frame));
                }
                None => self.pass_turn(),
            }
        }
    }

    fn pass_turn(&mut self) {
        self.readers.pop_front();
        self.taken = 0;
    }

    #[inline]
    fn open(&mut self, id: ConnId) -> Option<(&mut Connection, &mut State)> {
        let slot = self.slots.get_mut(id.index()).filter(|slot| slot.id == id)?;
        Some((slot.connection.as_mut()?, &mut slot.state))
    }

    fn queue_reader(&mut self, id: ConnId) {
        if self.open(id).is_some_and(|(_, state)| !std::mem::replace(&mut state.queued, true)) {
            self.next_readers.push(id);
        }
    }

    fn poll(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        if let Some(system) = simulated::SYSTEM.get() {
            for (token, is_closed) in system.wait(timeout) {
                self.on_ready(token, true, is_closed);
            }
            return Ok(());
        }
        let mut ready = std::mem::replace(&mut self.ready, Events::with_capacity(0));
        let polled = self.poll.poll(&mut ready, timeout);
        for event in &ready {
            let is_closed = event.is_read_closed() || event.is_error();
            self.on_ready(event.token(), event.is_readable(), is_closed);
        }
        self.ready = ready;
        polled
    }

    fn on_ready(&mut self, token: Token, is_readable: bool, is_closed: bool) {
        match token.0 {
            ..OWN_TOKENS => self.events.push_back(Event::Ready(token)),
            WAKER => {}
            GUESTS_BELL => self.let_in(),
            token @ LISTENERS..CONNECTIONS => self.accept(token - LISTENERS),
            token => {
                let id = self.slots[token - CONNECTIONS].id;
                let Some((connection, _)) = self.open(id) else { return };
                connection.peer_closed |= is_closed;
                connection.readable |= is_readable || connection.peer_closed;
                if connection.readable {
                    self.queue_reader(id);
                }
                if self.backlog(id) > 0 {
                    self.write(id);
                }
            }
        }
    }

    fn accept_all(&mut self) {
        (0..self.ports.len()).for_each(|port| self.accept(port));
    }
}
