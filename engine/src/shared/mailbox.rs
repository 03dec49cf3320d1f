//! A lock-free queue to one thread, which wakes that thread only if it is going to sleep.

use super::atomic::{AtomicBool, Ordering::AcqRel};
use crossbeam_queue::SegQueue;
use std::sync::OnceLock;
use std::task::Waker;

/// Many send, one receives. What one thread sent before another could have known of it arrives first.
#[derive(Debug)]
pub struct Mailbox<T> {
    queue: SegQueue<T>,
    bell: Doorbell,
    waker: OnceLock<Waker>,
}

impl<T> Default for Mailbox<T> {
    fn default() -> Self {
        Self { queue: SegQueue::new(), bell: Doorbell::default(), waker: OnceLock::new() }
    }
}

impl<T> Mailbox<T> {
    /// Says how to wake the receiver. Only the first call counts.
    pub fn set_waker(&self, waker: Waker) {
        self.waker.get_or_init(|| waker);
    }

    /// Delivers an item.
    pub fn send(&self, item: T) {
        self.queue.push(item);
        if self.bell.ring()
            && let Some(waker) = self.waker.get()
        {
            waker.wake_by_ref();
        }
    }

    /// For the receiver: the items that are here now. Later ones wait for the next call, so that
    /// busy senders cannot hold the receiver in one turn.
    pub fn receive(&self) -> impl Iterator<Item = T> {
        self.bell.set(false);
        std::iter::from_fn(|| self.queue.pop()).take(self.queue.len())
    }

    /// For the receiver: whether it may sleep, in which case the next item wakes it.
    pub fn may_sleep(&self) -> bool {
        self.bell.set(true);
        self.is_empty()
    }

    /// How many items wait.
    pub fn len(&self) -> usize {
        self.queue.len()
    }

    /// Whether nothing waits.
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }
}

/// Both sides only swap one flag, so one of them is first: either the sender finds it armed, or
/// the receiver, once it has armed it, sees what was sent.
#[derive(Debug, Default)]
pub(super) struct Doorbell(AtomicBool);

impl Doorbell {
    pub fn set(&self, armed: bool) {
        self.0.swap(armed, AcqRel);
    }

    /// Returns whether the receiver must be woken.
    pub fn ring(&self) -> bool {
        self.0.swap(false, AcqRel)
    }
}
