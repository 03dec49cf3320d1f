//! Time, threads and sockets, as the shipped code sees them.
//!
//! A thread's turn takes no time, and nothing else runs during it. Each thread and each socket draws
//! its delays from a generator of its own, so the order in which one turn serves them does not matter.

mod interpose;
mod network;
mod program;
mod trace;

pub use network::{Ending, address};
pub use program::{Program, sleep};

use creel_wire::socket::simulated::SYSTEM;
use fastrand::Rng;
use mio::Token;
use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::RandomState;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

/// Where the wall clocks start: later than any real file's time, and within tokens' 32 bits.
const UNIX_START: Duration = Duration::from_secs(3_800_000_000);

/// A machine: the manager's, the clients', and then the nodes'.
pub type Host = usize;
pub const MANAGER_HOST: Host = 0;
pub const CLIENT_HOST: Host = 1;
pub const HOSTS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ThreadId(usize);

#[derive(Debug)]
struct Thread {
    name: String,
    host: Host,
    rng: Rng,
    /// When its next turn is.
    due: Option<Duration>,
    /// What its last wait allowed.
    timeout: Option<Duration>,
    ready: Vec<(Token, bool)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    Packet(usize),
    Turn(ThreadId),
}

#[derive(Debug, Default)]
pub struct Kernel {
    now: Duration,
    seed: u64,
    agenda: BinaryHeap<Reverse<(Duration, Due)>>,
    threads: Vec<Thread>,
    current: usize,
    pub network: network::Network,
    /// How far each machine's wall clock is ahead, in milliseconds.
    pub skews: [i64; HOSTS],
    /// Until when no thread of each machine runs.
    pub frozen: [Duration; HOSTS],
    pub digest: u64,
    is_tracing: bool,
}

thread_local! {
    static KERNEL: RefCell<Kernel> = RefCell::default();
}

/// Gives this thread back its real clock and sockets when it is dropped.
pub struct Boot;

pub fn boot(mut rng: Rng, is_tracing: bool) -> Boot {
    // A thread's first table draws its keys, which would shift what one run draws.
    let _ = RandomState::new();
    KERNEL.set(Kernel { seed: rng.u64(..), is_tracing, ..Kernel::default() });
    interpose::ENTROPY.set(Some(rng.u64(..)));
    SYSTEM.set(Some(&network::Sockets));
    Boot
}

impl Drop for Boot {
    fn drop(&mut self) {
        SYSTEM.set(None);
        interpose::CLOCKS.set(None);
        interpose::ENTROPY.set(None);
    }
}

pub fn with<T>(act: impl FnOnce(&mut Kernel) -> T) -> T {
    KERNEL.with_borrow_mut(act)
}

pub fn now() -> Duration {
    with(|kernel| kernel.now)
}

/// Adds a line to the trace, if there is one.
pub fn note(line: std::fmt::Arguments) {
    with(|kernel| kernel.note(line));
}

/// Makes a thread, whose first turn comes soon.
pub fn spawn(host: Host, name: String) -> ThreadId {
    with(|kernel| {
        let (id, rng) = (ThreadId(kernel.threads.len()), kernel.fork());
        kernel.threads.push(Thread {
            name,
            host,
            rng,
            due: None,
            timeout: None,
            ready: Vec::new(),
        });
        kernel.wake(id, Duration::ZERO);
        id
    })
}

pub fn name(thread: ThreadId) -> String {
    with(|kernel| kernel.threads[thread.0].name.clone())
}

/// Gives a thread a turn within a little more than `delay`.
pub fn wake(thread: ThreadId, delay: Duration) {
    with(|kernel| kernel.wake(thread, delay));
}

/// Runs code as a thread, with its machine's clocks. Its last wait says when it runs again.
pub fn enter<T>(id: ThreadId, turn: impl FnOnce() -> T) -> T {
    let outer = with(|kernel| kernel.switch(id.0));
    let outcome = turn();
    with(|kernel| {
        if let Some(timeout) = kernel.threads[id.0].timeout.take() {
            kernel.wake(id, timeout);
        }
        kernel.switch(outer);
    });
    outcome
}

/// Moves time on to the next thread's turn.
pub fn next_turn() -> Option<ThreadId> {
    with(|kernel| {
        loop {
            let Reverse((time, due)) = kernel.agenda.pop()?;
            kernel.now = time;
            match due {
                Due::Packet(socket) => kernel.deliver(socket),
                Due::Turn(id) => {
                    let thread = &mut kernel.threads[id.0];
                    if thread.due.take_if(|due| *due == time).is_some() {
                        match kernel.frozen[thread.host].checked_sub(time) {
                            Some(left) => kernel.wake(id, left),
                            None => return Some(id),
                        }
                    }
                }
            }
        }
    })
}

/// Drops a process, whose sockets then close in this way.
pub fn end<T>(how: Ending, process: T) {
    with(|kernel| kernel.network.ending = how);
    drop(process);
    with(|kernel| kernel.network.ending = Ending::Orderly);
}

struct Bell(ThreadId);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        wake(self.0, Duration::ZERO);
    }
}

pub fn waker(thread: ThreadId) -> Waker {
    Arc::new(Bell(thread)).into()
}

/// A time up to `most`, of which short ones are likelier.
pub fn some_time(rng: &mut Rng, most: Duration) -> Duration {
    most.mul_f64(rng.f64().powi(3))
}

impl Kernel {
    fn fork(&mut self) -> Rng {
        self.seed += 1;
        Rng::with_seed(self.seed).fork()
    }

    fn switch(&mut self, to: usize) -> usize {
        let skew = self.skews[self.threads[to].host];
        let unix = (UNIX_START + self.now).as_micros() as i64 + skew * 1000;
        interpose::CLOCKS.set(Some([self.now, Duration::from_micros(unix as u64)]));
        std::mem::replace(&mut self.current, to)
    }

    /// A thread is always a little late, so that two which are woken together run in either order.
    fn wake(&mut self, id: ThreadId, delay: Duration) {
        let thread = &mut self.threads[id.0];
        let most = if thread.rng.u8(..32) == 0 { 20_000 } else { 300 };
        let lag = Duration::from_micros(thread.rng.u64(1..most));
        let time = self.now.saturating_add(delay).saturating_add(lag);
        if thread.due.is_none_or(|due| time < due) {
            thread.due = Some(time);
            self.agenda.push(Reverse((time, Due::Turn(id))));
        }
    }

    fn note(&self, line: std::fmt::Arguments) {
        if self.is_tracing {
            println!("{:10.6} {}: {line}", self.now.as_secs_f64(), self.threads[self.current].name);
        }
    }
}
