//! MPI jobs. The master serves their [`exchange`] on a thread of its own, and each rank runs
//! under a wrapper that connects it there.

pub mod exchange;

use anyhow::{Context, Result};
use creel_wire::node::TaskKey;
use creel_wire::socket::listen_tcp;
use creel_wire::token::{Key, Secret};
use creel_wire::{Launch, NodeId, OsText};
use exchange::Exchange;
use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};
use std::collections::{BTreeSet, HashMap};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, UdpSocket};
use std::sync::mpsc::{self, Receiver, Sender};

/// The argument with which this program is a rank's wrapper.
pub const ARGUMENT: &str = "mpi-rank";
/// Holds the master's address and, after a space, the line that the wrapper is to say first.
pub const PASS: &str = "CREEL_MPI_PASS";
pub const MAX_RANKS: u32 = 16_384;
pub const MAX_LINE_BYTES: usize = 4 << 10;
/// How many callers, beyond one for each rank, may have yet to show a pass.
const MAX_STRANGERS: usize = 64;
const LISTENER: Token = Token(0);

type Round = (u32, Vec<NodeId>);

pub struct Server {
    address: SocketAddr,
    secret: u128,
    rounds: Sender<Round>,
}

impl Server {
    /// Listens where the master's own node reaches the manager, and wraps the job's command.
    pub(super) fn start(launch: &mut Launch, managers: &[SocketAddr]) -> Result<Self> {
        launch.command.insert(0, ARGUMENT.into());
        launch.bundled = true;
        launch.env.retain(|(name, _)| name.0 != PASS);
        let manager = *managers.first().context("the master knows no manager")?;
        Self::listen(manager).context("cannot listen for the ranks")
    }

    fn listen(manager: SocketAddr) -> io::Result<Self> {
        let any = if manager.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" };
        // Connecting only picks a route, and sends nothing.
        let own = UdpSocket::bind(any).and_then(|it| it.connect(manager).and(it.local_addr()))?;
        let (mut listener, poll) = (listen_tcp((own.ip(), 0).into())?, Poll::new()?);
        poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
        let (address, secret, (rounds, news)) =
            (listener.local_addr()?, Key::generate()?.0, mpsc::channel());
        let (round, exchange, callers, strangers, ranks) = Default::default();
        let desk =
            Desk { listener, secret, news, round, exchange, callers, strangers, ranks, last: 0 };
        std::thread::Builder::new().spawn(move || {
            let error = desk.serve(poll);
            eprintln!("the master cannot serve its ranks: {error}");
            std::process::exit(1)
        })?;
        Ok(Self { address, secret: u128::from_be_bytes(secret.0), rounds })
    }

    /// Starts afresh, for ranks on these nodes.
    pub(super) fn begin(&self, round: u32, nodes: impl Iterator<Item = NodeId>) {
        self.rounds.send((round, nodes.collect())).expect("its thread ends only with the process");
    }

    pub(super) fn pass(&self, TaskKey { index, run }: TaskKey) -> (OsText, OsText) {
        let Self { address, secret, .. } = self;
        (PASS.into(), format!("{address} secret={secret:x} round={run} rank={index}").into())
    }
}

struct Caller {
    stream: TcpStream,
    input: Vec<u8>,
    rank: Option<usize>,
}

struct Desk {
    listener: TcpListener,
    secret: Secret,
    news: Receiver<Round>,
    round: u32,
    exchange: Exchange,
    callers: HashMap<Token, Caller>,
    /// Oldest first.
    strangers: BTreeSet<Token>,
    ranks: HashMap<usize, Token>,
    last: usize,
}

impl Desk {
    fn serve(mut self, mut poll: Poll) -> io::Error {
        let mut events = Events::with_capacity(256);
        loop {
            match poll.poll(&mut events, None) {
                Err(error) if error.kind() != ErrorKind::Interrupted => return error,
                _ => self.take_news(),
            }
            for token in events.iter().map(|event| event.token()) {
                if token != LISTENER {
                    self.hear(token);
                } else if let Err(error) = self.accept(&poll) {
                    return error;
                }
            }
        }
    }

    /// A round is announced before its ranks start, so before any of them can call.
    fn take_news(&mut self) {
        if let Some((round, nodes)) = self.news.try_iter().last() {
            let name = format!("creel_{}_{round}", std::process::id());
            (self.round, self.exchange) = (round, Exchange::new(name, &nodes));
            self.ranks.drain().for_each(|(_, token)| drop(self.callers.remove(&token)));
        }
    }

    fn accept(&mut self, poll: &Poll) -> io::Result<()> {
        loop {
            let mut stream = match self.listener.accept() {
                Ok((stream, _)) => stream,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
                Err(error) => return Err(error),
            };
            self.last += 1;
            let token = Token(self.last);
            stream.set_nodelay(true)?;
            poll.registry().register(&mut stream, token, Interest::READABLE)?;
            self.callers.insert(token, Caller { stream, input: Vec::new(), rank: None });
            self.strangers.insert(token);
            if self.strangers.len() > MAX_STRANGERS + self.exchange.ranks() - self.ranks.len() {
                let oldest = self.strangers.pop_first().expect("there are many");
                self.callers.remove(&oldest);
            }
        }
    }

    fn hear(&mut self, token: Token) {
        if self.read(token).is_none() {
            self.callers.remove(&token);
            self.strangers.remove(&token);
        }
    }

    /// Gives `None` if the connection is to end.
    fn read(&mut self, token: Token) -> Option<()> {
        let mut buffer = [0; MAX_LINE_BYTES];
        loop {
            let Caller { stream, input, rank } = self.callers.get_mut(&token)?;
            let Some(end) = input.iter().position(|&byte| byte == b'\n') else {
                match stream.read(&mut buffer[input.len()..]) {
                    Ok(length @ 1..) => input.extend_from_slice(&buffer[..length]),
                    Err(error) if error.kind() == ErrorKind::WouldBlock => return Some(()),
                    _ => return None,
                }
                continue;
            };
            let line = String::from_utf8(input.drain(..=end).take(end).collect()).ok()?;
            match *rank {
                Some(rank) => self.answer(rank, &line),
                None => self.admit(token, &line)?,
            }
        }
    }

    fn admit(&mut self, token: Token, pass: &str) -> Option<()> {
        self.take_news();
        let secret = u128::from_str_radix(exchange::field(pass, "secret")?, 16).ok()?;
        let round: u32 = exchange::field(pass, "round")?.parse().ok()?;
        let rank: usize = exchange::field(pass, "rank")?.parse().ok()?;
        let is_new = rank < self.exchange.ranks() && !self.ranks.contains_key(&rank);
        (Secret(secret.to_be_bytes()) == self.secret && round == self.round && is_new)
            .then_some(())?;
        self.strangers.remove(&token);
        self.ranks.insert(rank, token);
        self.callers.get_mut(&token)?.rank = Some(rank);
        Some(())
    }

    fn answer(&mut self, rank: usize, line: &str) {
        for (rank, reply) in self.exchange.handle(rank, line) {
            let token = self.ranks[&rank];
            // A rank reads each reply before it asks again, so a full socket is a broken one.
            let caller = self.callers.get_mut(&token);
            if caller.is_some_and(|it| it.stream.write_all((reply + "\n").as_bytes()).is_err()) {
                self.callers.remove(&token);
            }
        }
    }
}
