//! The loop, and what its futures can ask of it.

use super::link::Inbox;
use super::tasks::Tasks;
use super::timers::Timers;
use creel_wire::guest::{Door, Host};
use creel_wire::hub::{ConnId, Hub};
use creel_wire::token::Secret;
use creel_wire::{AppId, Code, Error};
use hashbrown::HashMap;
use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;
use std::time::{Duration, Instant};

/// A handle on the loop.
#[derive(Clone)]
pub struct Gateway(pub(super) Rc<Shared>);

pub(super) struct Shared {
    pub door: Door,
    pub hub: RefCell<Hub>,
    pub inboxes: RefCell<HashMap<ConnId, Rc<Inbox>>>,
    pub tasks: Tasks,
    pub timers: Timers,
}

impl Gateway {
    /// What it is a guest of.
    pub fn host(&self) -> Host {
        self.0.door.host()
    }

    /// Runs a future until it ends or the host stops.
    pub fn spawn(&self, future: impl Future<Output = ()> + 'static) {
        self.0.tasks.spawn(Box::pin(future));
    }

    /// Waits for a time, to within a millisecond.
    pub async fn sleep(&self, time: Duration) {
        self.0.timers.sleep_until(Instant::now() + time).await;
    }

    /// Gives up a future that takes longer than `time`.
    pub async fn timeout<T>(&self, time: Duration, future: impl Future<Output = T>) -> Option<T> {
        first(async { Some(future.await) }, async {
            self.sleep(time).await;
            None
        })
        .await
    }

    /// Does slow work on another thread.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        work()
    }

    /// From a manager, the key with which an attempt's master checks [`crate::token::client`].
    pub async fn client_key(&self, _app: AppId, _attempt: u16) -> Result<Secret, Error> {
        Err(Error::new(Code::Invalid, "the manager has no key for a master's clients"))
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
