//! The loop, and what its futures can ask of it.

use super::channel::Readiness;
use super::crowd::Crowds;
use super::link::Inbox;
use super::tasks::Tasks;
use super::timers::Timers;
use super::turns::Lines;
use super::workers::Workers;
use super::{Link, Settings, connection};
use crate::master::Masters;
use creel_wire::guest::{Arrival, Door, Host};
use creel_wire::hub::{ConnId, Event, Hub};
use hashbrown::HashMap;
use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::task::Poll;
use std::time::{Duration, Instant};

const READ_BYTES: usize = 64 << 10;

/// A handle on the loop.
#[derive(Clone)]
pub struct Gateway(pub(super) Rc<Shared>);

pub(super) struct Shared {
    pub door: Door,
    pub settings: Settings,
    pub masters: Masters,
    pub hub: RefCell<Hub>,
    pub waker: Arc<mio::Waker>,
    pub inboxes: RefCell<HashMap<ConnId, Rc<Inbox>>>,
    /// For its own calls.
    pub own_link: RefCell<Option<Link>>,
    pub sockets: RefCell<HashMap<mio::Token, Rc<Readiness>>>,
    /// Sockets that may have more to read, of which the kernel will not speak again.
    pub unspent: RefCell<Vec<Rc<Readiness>>>,
    pub scratch: RefCell<Box<[u8]>>,
    pub crowds: Crowds,
    pub lines: Lines,
    pub tasks: Tasks,
    pub timers: Timers,
    pub workers: Workers,
}

impl Gateway {
    pub(super) fn new(door: Door, settings: Settings, hub: Hub, waker: Arc<mio::Waker>) -> Self {
        Self(Rc::new(Shared {
            door,
            settings,
            masters: Masters::default(),
            hub: hub.into(),
            waker,
            inboxes: RefCell::default(),
            own_link: RefCell::default(),
            sockets: RefCell::default(),
            unspent: RefCell::default(),
            scratch: RefCell::new(vec![0; READ_BYTES].into()),
            crowds: Crowds::default(),
            lines: Lines::default(),
            tasks: Tasks::default(),
            timers: Timers::default(),
            workers: Workers::default(),
        }))
    }

    /// Serves until the host stops.
    pub(super) fn run(self, arrivals: &Receiver<Arrival>) {
        loop {
            match arrivals.try_recv() {
                Ok(arrival) => {
                    let served = connection::serve(self.clone(), arrival);
                    // It fails only for a caller that has left already.
                    self.spawn(async { drop(served.await) });
                }
                Err(TryRecvError::Empty) => self.turn().expect("epoll works"),
                Err(TryRecvError::Disconnected) => break,
            }
        }
        // Each of these has a hold on the loop.
        self.0.tasks.clear();
        self.0.own_link.take();
        self.0.masters.clear();
    }

    fn turn(&self) -> std::io::Result<()> {
        let Shared { hub, inboxes, sockets, unspent, tasks, timers, workers, .. } = &*self.0;
        tasks.run();
        let unspent = unspent.take();
        let due = if unspent.is_empty() { timers.next() } else { Some(Instant::now()) };
        let mut hub = hub.borrow_mut();
        hub.wait(due.map(|due| due.saturating_duration_since(Instant::now())))?;
        unspent.iter().for_each(|socket| socket.on_ready());
        while let Some(event) = hub.next_event() {
            match event {
                Event::Ready(token) => {
                    sockets.borrow().get(&token).into_iter().for_each(|socket| socket.on_ready());
                }
                Event::Frame(id, frame) => {
                    if let Some(inbox) = inboxes.borrow().get(&id) {
                        inbox.on_frame(frame);
                    }
                }
                Event::Closed(id, why) => {
                    if let Some(inbox) = inboxes.borrow().get(&id) {
                        inbox.on_close(why);
                    }
                }
                _ => {}
            }
        }
        timers.ring(Instant::now());
        workers.look();
        Ok(())
    }

    /// What it is a guest of.
    pub fn host(&self) -> Host {
        self.0.door.host()
    }

    /// The manager's settings.
    pub fn config(&self) -> &creel_wire::guest::HadoopConfig {
        &self.0.settings.config
    }

    /// Runs a future until it ends or the host stops.
    pub fn spawn(&self, future: impl Future<Output = ()> + 'static) {
        self.0.tasks.spawn(Box::pin(future));
    }

    /// Gives up a future that takes longer than `time`.
    pub async fn timeout<T>(&self, time: Duration, future: impl Future<Output = T>) -> Option<T> {
        first(async { Some(future.await) }, async {
            self.0.timers.sleep_until(Instant::now() + time).await;
            None
        })
        .await
    }
}

/// Runs two futures until either ends.
pub async fn first<T>(one: impl Future<Output = T>, other: impl Future<Output = T>) -> T {
    let (mut one, mut other) = (pin!(one), pin!(other));
    poll_fn(|context| match one.as_mut().poll(context) {
        Poll::Pending => other.as_mut().poll(context),
        ready => ready,
    })
    .await
}
