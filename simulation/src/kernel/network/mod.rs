//! Streams as TCP gives them: in order, late, held up by a partition, or cut short.

mod calls;

pub use calls::Sockets;

use super::{Due, HOSTS, Host, Kernel, ThreadId, some_time};
use fastrand::Rng;
use mio::Token;
use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::time::Duration;

const LATENCY: Duration = Duration::from_millis(3);

/// A TCP address, or else the socket in the cluster's folder.
type Port = Option<SocketAddr>;

#[derive(Debug)]
enum Packet {
    Call(Port),
    Bytes(Vec<u8>),
    End,
}

/// What becomes of the sockets that are closed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    #[default]
    Orderly,
    /// Their process was killed, perhaps before its last writes.
    Killed,
    /// Their machine lost power, so peers learn of it only when they next write.
    Silent,
}

#[derive(Debug)]
struct Socket {
    host: Host,
    peer: usize,
    rng: Rng,
    owner: Option<(ThreadId, Token)>,
    /// What is on its way here, and when each is due.
    coming: VecDeque<(Duration, Packet)>,
    arrived: VecDeque<u8>,
    /// For a listener.
    callers: VecDeque<usize>,
    is_local: bool,
    has_ended: bool,
    /// Whether bytes that come are answered with an end.
    is_gone: bool,
}

#[derive(Debug, Default)]
pub struct Network {
    sockets: Vec<Socket>,
    listeners: BTreeMap<Port, usize>,
    /// Until when nothing passes from one machine to another.
    pub parted: [[Duration; HOSTS]; HOSTS],
    /// The longest delay that is added to what each machine sends or is sent.
    pub slowness: [Duration; HOSTS],
    pub ending: Ending,
}

/// The address of a machine, on a network that Creel takes for loopback.
pub fn address(host: Host, port: u16) -> SocketAddr {
    ([127, 0, 0, host as u8 + 1], port).into()
}

impl Kernel {
    /// Breaks one open connection, and loses some of what is on its way. Unless `both` ends are told,
    /// one finds out when it next writes.
    pub fn cut(&mut self, rng: &mut Rng, both: bool) {
        let sockets = &self.network.sockets;
        let is_open = |&id: &usize| id != sockets[id].peer && !sockets[id].is_gone;
        let open = Vec::from_iter((0..sockets.len()).filter(is_open));
        let busy = Vec::from_iter(open.iter().filter(|&&id| !sockets[id].coming.is_empty()));
        let Some(&near) = rng.choice(busy).or_else(|| rng.choice(&open)) else { return };
        let (far, both) = (sockets[near].peer, both || sockets[near].is_local);
        let told = if rng.bool() { near } else { far };
        self.note(format_args!("cut #{}", near.min(far)));
        for id in [near, far] {
            self.network.sockets[id].is_gone = true;
        }
        // What is lost would be sent again, and answered with a reset.
        let has_lost = [self.lose_some(far), self.lose_some(near)];
        for (id, has_lost) in [near, far].into_iter().zip(has_lost) {
            if both || has_lost || id == told {
                self.post(id, Packet::End);
            }
        }
    }

    /// Returns whether it has lost any.
    fn lose_some(&mut self, to: usize) -> bool {
        let Socket { coming, rng, .. } = &mut self.network.sockets[to];
        coming.drain(rng.usize(..=coming.len())..).count() > 0
    }

    fn open(&mut self, host: Host, peer: usize, is_local: bool) -> usize {
        let (rng, (owner, coming, arrived, callers, has_ended, is_gone)) =
            (self.fork(), Default::default());
        let socket = Socket {
            host,
            peer,
            rng,
            owner,
            coming,
            arrived,
            callers,
            is_local,
            has_ended,
            is_gone,
        };
        self.network.sockets.push(socket);
        self.network.sockets.len() - 1
    }

    fn post(&mut self, to: usize, packet: Packet) {
        let Network { sockets, slowness, .. } = &mut self.network;
        let most =
            LATENCY + slowness[sockets[to].host].max(slowness[sockets[sockets[to].peer].host]);
        let due = self.now + some_time(&mut sockets[to].rng, most);
        sockets[to].coming.push_back((due, packet));
        self.agenda.push(Reverse((due, Due::Packet(to))));
    }

    pub(super) fn deliver(&mut self, to: usize) {
        let Network { sockets, parted, .. } = &self.network;
        let peer = sockets[to].peer;
        let mended = parted[sockets[peer].host][sockets[to].host];
        if mended > self.now {
            return self.agenda.push(Reverse((mended, Due::Packet(to))));
        }
        let now = self.now;
        while let Some((_, packet)) =
            self.network.sockets[to].coming.pop_front_if(|(due, _)| *due <= now)
        {
            let socket = &mut self.network.sockets[to];
            match packet {
                Packet::Call(port) => match self.network.listeners.get(&port) {
                    Some(&listener) => {
                        self.network.sockets[listener].callers.push_back(to);
                        self.signal(listener);
                    }
                    None => self.close(to),
                },
                Packet::Bytes(bytes) if socket.owner.is_some() || !socket.is_gone => {
                    socket.arrived.extend(bytes);
                }
                Packet::Bytes(_) => self.post(peer, Packet::End),
                Packet::End => socket.has_ended = true,
            }
        }
        self.signal(to);
    }

    fn signal(&mut self, id: usize) {
        let Socket { owner, arrived, callers, has_ended, .. } = &self.network.sockets[id];
        if let Some((thread, token)) = *owner
            && (*has_ended || !arrived.is_empty() || !callers.is_empty())
        {
            self.threads[thread.0].ready.push((token, *has_ended));
            self.wake(thread, Duration::ZERO);
        }
    }

    fn close(&mut self, id: usize) {
        self.unregister(id);
        let socket = &mut self.network.sockets[id];
        let (peer, was_gone) = (socket.peer, std::mem::replace(&mut socket.is_gone, true));
        if peer == id {
            std::mem::take(&mut socket.callers).into_iter().for_each(|caller| self.close(caller));
            return self.network.listeners.retain(|_, listener| *listener != id);
        }
        if self.network.ending != Ending::Orderly && !was_gone {
            self.lose_some(peer);
        }
        if self.network.ending != Ending::Silent && !was_gone {
            self.post(peer, Packet::End);
        }
    }

    fn unregister(&mut self, id: usize) {
        if let Some((thread, token)) = self.network.sockets[id].owner.take() {
            self.threads[thread.0].ready.retain(|ready| ready.0 != token);
        }
    }

    fn host(&self) -> Host {
        self.threads[self.current].host
    }
}
