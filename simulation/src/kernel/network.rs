//! Streams as TCP gives them: in order, late, held up by a partition, or cut short.

use super::{Due, HOSTS, Host, Kernel, MANAGER_HOST, ThreadId, program, some_time, trace, with};
use creel_wire::socket::Address;
use creel_wire::socket::simulated::System;
use fastrand::Rng;
use mio::Token;
use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind, Read};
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

fn port(address: &Address) -> Port {
    match address {
        Address::Tcp(address) | Address::Tls(address, _) => Some(*address),
        Address::Manager(_) => None,
    }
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

/// The kernel, as hubs call it.
pub struct Sockets;

impl System for Sockets {
    fn listen(&self, address: &Address) -> io::Result<usize> {
        with(|kernel| {
            let id = kernel.open(kernel.host(), kernel.network.sockets.len(), false);
            kernel.network.listeners.insert(port(address), id);
            Ok(id)
        })
    }

    fn accept(&self, listener: usize) -> io::Result<usize> {
        let caller = with(|kernel| kernel.network.sockets[listener].callers.pop_front());
        caller.ok_or(ErrorKind::WouldBlock.into())
    }

    fn connect(&self, address: &Address) -> io::Result<usize> {
        with(|kernel| {
            let (port, near) = (port(address), kernel.network.sockets.len());
            if port.is_none() && !kernel.network.listeners.contains_key(&port) {
                return Err(ErrorKind::ConnectionRefused.into());
            }
            let is_at = |to: SocketAddr| (0..HOSTS).find(|&at| self::address(at, to.port()) == to);
            let host = port.map_or(Some(MANAGER_HOST), is_at).ok_or(ErrorKind::HostUnreachable)?;
            kernel.open(kernel.host(), near + 1, port.is_none());
            let far = kernel.open(host, near, port.is_none());
            kernel.note(format_args!(
                "calls {} as #{near}",
                port.map_or("the manager".into(), |to| to.to_string())
            ));
            kernel.post(far, Packet::Call(port));
            Ok(near)
        })
    }

    fn peer_uid(&self, socket: usize) -> Option<u32> {
        with(|kernel| kernel.network.sockets[socket].is_local.then_some(0))
    }

    fn read(&self, socket: usize, buffer: &mut [u8]) -> io::Result<usize> {
        with(|kernel| {
            let Socket { arrived, has_ended, .. } = &mut kernel.network.sockets[socket];
            if arrived.is_empty() && !*has_ended {
                return Err(ErrorKind::WouldBlock.into());
            }
            arrived.make_contiguous();
            arrived.read(buffer)
        })
    }

    fn write(&self, socket: usize, bytes: &[u8]) {
        with(|kernel| {
            let mut hasher = DefaultHasher::new();
            (kernel.now, socket, bytes).hash(&mut hasher);
            kernel.digest = kernel.digest.wrapping_add(hasher.finish());
            let peer = kernel.network.sockets[socket].peer;
            if kernel.is_tracing {
                for frame in trace::frames(bytes) {
                    kernel.note(format_args!("#{} {frame}", socket.min(peer)));
                }
            }
            match kernel.network.sockets[peer].is_gone {
                true => kernel.post(socket, Packet::End),
                false => kernel.post(peer, Packet::Bytes(bytes.into())),
            }
        })
    }

    fn close(&self, socket: usize) {
        with(|kernel| kernel.close(socket));
    }

    fn register(&self, socket: usize, token: Option<Token>) {
        with(|kernel| {
            kernel.unregister(socket);
            kernel.network.sockets[socket].owner = token.map(|to| (ThreadId(kernel.current), to));
            kernel.signal(socket);
        })
    }

    fn wait(&self, timeout: Option<Duration>) -> Vec<(Token, bool)> {
        let is_ready = with(|kernel| !kernel.threads[kernel.current].ready.is_empty());
        program::block(if is_ready { Some(Duration::ZERO) } else { timeout });
        with(|kernel| std::mem::take(&mut kernel.threads[kernel.current].ready))
    }
}
