//! The shuffle's connections, and the threads that take turns at them.
//!
//! Sockets never block, so a slow reducer holds no thread. Disks do, so the threads share one epoll
//! that gives each event to one of them, and another starts whenever all are busy.

use super::Jobs;
use super::index::Indexes;
use super::reply::Reply;
use super::request::{self, Refusal, Request};
use creel_wire::AppId;
use hashbrown::HashMap;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::event::{EventfdFlags, Timespec, eventfd};
use std::io::{self, ErrorKind, Read};
use std::mem::MaybeUninit;
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// The tests hold both ends of each, within the usual limit of 1,024 descriptors.
pub const MAX_CONNECTIONS: usize = if cfg!(test) { 64 } else { 2048 };
/// Those with a reply under way. The rest are for new callers, whose jobs are not yet known.
pub const MAX_SENDING: usize = MAX_CONNECTIONS / 4 * 3;
const MAX_THREADS: usize = 16;
const BACKLOG: i32 = 1024;
/// How long a caller has for its next request, and to take more of a reply.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const REPLY_TIMEOUT: Duration = Duration::from_secs(300);
/// How often those are checked, and how long a spare thread stays.
const TICK: Duration = Duration::from_secs(5);
/// The wait for a descriptor to come free.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Connections have the numbers after these.
const STOP: u64 = 0;
const LISTENER: u64 = 1;

/// Dropping it ends its threads.
pub struct Server(Arc<Shared>);

struct Shared {
    epoll: OwnedFd,
    stop: OwnedFd,
    listener: Arc<TcpListener>,
    port: u16,
    jobs: Jobs,
    indexes: Indexes,
    state: Mutex<State>,
}

struct State {
    /// Those that no thread is serving.
    waiting: HashMap<u64, Connection>,
    last_number: u64,
    threads: usize,
    busy: usize,
    swept: Instant,
}

impl State {
    /// Whether there is nothing to time out.
    fn is_quiet(&self) -> bool {
        self.threads == 1 && self.waiting.is_empty()
    }

    /// Closes the connection that has waited longest: of a job's replies, or of those with none.
    fn close_oldest(&mut self, app: Option<AppId>) {
        let chosen = self.waiting.iter().filter(|(_, connection)| connection.app() == app);
        if let Some((&oldest, _)) = chosen.min_by_key(|&(&number, it)| (it.deadline, number)) {
            self.waiting.remove(&oldest);
        }
    }

    /// At the limit, the job with the most replies under way gives one up, or is told to wait.
    fn make_room_for(&mut self, app: AppId) -> Result<(), Refusal> {
        if self.waiting.len() < MAX_SENDING {
            return Ok(());
        }
        let mut counts = HashMap::<AppId, usize>::new();
        for sending in self.waiting.values().filter_map(Connection::app) {
            *counts.entry(sending).or_default() += 1;
        }
        if counts.values().sum::<usize>() >= MAX_SENDING {
            let own = counts.get(&app).copied().unwrap_or(0);
            let most = counts.into_iter().max_by_key(|&(_, count)| count);
            let busy = || Refusal("429 Too Many Requests", "the shuffle is busy".into());
            let (greedy, _) = most.filter(|&(_, count)| count > own + 1).ok_or_else(busy)?;
            self.close_oldest(Some(greedy));
        }
        Ok(())
    }
}

struct Connection {
    socket: TcpStream,
    input: Vec<u8>,
    reply: Option<Reply>,
    deadline: Instant,
}

impl Connection {
    fn app(&self) -> Option<AppId> {
        self.reply.as_ref()?.app
    }
}

impl Server {
    pub fn start(listener: Arc<TcpListener>, port: u16, jobs: Jobs) -> io::Result<Self> {
        rustix::net::sockopt::set_socket_reuseaddr(&listener, true)?;
        rustix::net::listen(&listener, BACKLOG)?;
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let stop = eventfd(0, EventfdFlags::CLOEXEC)?;
        epoll::add(&epoll, &stop, EventData::new_u64(STOP), EventFlags::IN)?;
        epoll::add(&epoll, &listener, EventData::new_u64(LISTENER), once(EventFlags::IN))?;
        let (waiting, swept) = (HashMap::new(), Instant::now());
        let state = State { waiting, last_number: LISTENER, threads: 1, busy: 0, swept }.into();
        let indexes = Indexes::default();
        let shared = Arc::new(Shared { epoll, stop, listener, port, jobs, indexes, state });
        shared.spawn().map(|()| Self(shared))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // The port is free at once, though a thread may still wait for a disk.
        let _ = rustix::net::shutdown(&self.0.listener, rustix::net::Shutdown::Both);
        rustix::io::write(&self.0.stop, &1u64.to_ne_bytes()).expect("an eventfd can be written");
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }

    fn spawn(self: &Arc<Self>) -> io::Result<()> {
        let shared = self.clone();
        std::thread::Builder::new().name("shuffle".into()).spawn(move || shared.work()).map(drop)
    }

    fn work(self: Arc<Self>) {
        let tick = Timespec::try_from(TICK).expect("it is short");
        loop {
            let timeout = Some(&tick).filter(|_| !self.state().is_quiet());
            let mut events = [MaybeUninit::uninit()];
            let events = epoll::wait(&self.epoll, &mut events, timeout);
            let number = events.ok().and_then(|(events, _)| Some(events.first()?.data.u64()));
            let (mut state, now) = (self.state(), Instant::now());
            if now - state.swept >= TICK {
                state.waiting.retain(|_, connection| now < connection.deadline);
                state.swept = now;
            }
            match number {
                Some(STOP) => return,
                Some(LISTENER) => {
                    drop(state);
                    self.accept();
                }
                Some(number) if let Some(connection) = state.waiting.remove(&number) => {
                    state.busy += 1;
                    if state.busy == state.threads && state.threads < MAX_THREADS {
                        state.threads += usize::from(self.spawn().is_ok());
                    }
                    drop(state);
                    self.take_turn(number, connection);
                }
                None if state.threads > state.busy + 1 => return state.threads -= 1,
                _ => {}
            }
        }
    }

    fn accept(&self) {
        match self.listener.accept() {
            // A failure costs that connection alone.
            Ok((socket, _)) => drop(self.admit(socket)),
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => {}
            Err(_) => std::thread::sleep(ACCEPT_PAUSE),
        }
        epoll::modify(
            &self.epoll,
            &self.listener,
            EventData::new_u64(LISTENER),
            once(EventFlags::IN),
        )
        .expect("it is registered");
    }

    fn admit(&self, socket: TcpStream) -> io::Result<()> {
        socket.set_nonblocking(true)?;
        socket.set_nodelay(true)?;
        let mut state = self.state();
        if state.waiting.len() + state.busy >= MAX_CONNECTIONS {
            // Callers who say nothing must not keep reducers out.
            state.close_oldest(None);
        }
        state.last_number += 1;
        let (number, deadline) = (state.last_number, Instant::now() + REQUEST_TIMEOUT);
        epoll::add(&self.epoll, &socket, EventData::new_u64(number), once(EventFlags::IN))?;
        state
            .waiting
            .insert(number, Connection { socket, input: Vec::new(), reply: None, deadline });
        Ok(())
    }

    fn take_turn(&self, number: u64, mut connection: Connection) {
        let awaited = self.advance(&mut connection);
        // Its next event must find it waiting, so the lock is held across both.
        let mut state = self.state();
        state.busy -= 1;
        if let Some(flags) = awaited.map(once)
            && epoll::modify(&self.epoll, &connection.socket, EventData::new_u64(number), flags)
                .is_ok()
        {
            state.waiting.insert(number, connection);
        }
    }

    /// Gives what the connection waits for next, unless it is over.
    fn advance(&self, connection: &mut Connection) -> Option<EventFlags> {
        let Connection { socket, input, reply, deadline } = connection;
        while reply.is_none() {
            match Request::read(input) {
                Ok(Some((request, length))) => {
                    input.drain(..length);
                    *reply = Some(self.answer(request).unwrap_or_else(Reply::refuse));
                }
                Err(refusal) => *reply = Some(Reply::refuse(refusal)),
                Ok(None) => {
                    let mut buffer = [0; 4 << 10];
                    match socket.read(&mut buffer) {
                        Err(cause) if cause.kind() == ErrorKind::WouldBlock => {
                            return Some(EventFlags::IN);
                        }
                        Ok(0) | Err(_) => return None,
                        Ok(length) => input.extend_from_slice(&buffer[..length]),
                    }
                }
            }
        }
        match reply.as_mut()?.send(socket) {
            Ok(()) if reply.take()?.keep_alive => {
                *deadline = Instant::now() + REQUEST_TIMEOUT;
                // A request that has been read already would bring no event.
                Some(if input.is_empty() { EventFlags::IN } else { EventFlags::OUT })
            }
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => {
                *deadline = Instant::now() + REPLY_TIMEOUT;
                Some(EventFlags::OUT)
            }
            _ => None,
        }
    }

    fn answer(&self, request: Request) -> Result<Reply, Refusal> {
        let (app, jobs) = (request.app, self.jobs.read().expect("no holder panics"));
        let job = jobs.get(&app).cloned().ok_or_else(request::unauthorized)?;
        drop(jobs);
        let hash = request.verify(&job.key, self.port)?;
        self.state().make_room_for(app)?;
        // A fetcher reports only the status.
        Reply::new(request, &hash, &job, &self.indexes).inspect_err(|Refusal(_, why)| {
            job.warning.call_once(|| tracing::warn!("the shuffle of {app} cannot send {why}"));
        })
    }
}

fn once(flags: EventFlags) -> EventFlags {
    flags | EventFlags::ONESHOT
}
