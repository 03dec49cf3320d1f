//! Futures that wait for a time.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::time::Instant;

#[derive(Default)]
pub struct Timers {
    set: RefCell<BTreeMap<(Instant, u64), Waker>>,
    last: Cell<u64>,
}

/// Unsets its timer when it is dropped.
struct Timer<'a>(&'a Timers, (Instant, u64));

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        self.0.set.borrow_mut().remove(&self.1);
    }
}

impl Timers {
    pub async fn sleep_until(&self, due: Instant) {
        self.last.set(self.last.get() + 1);
        let timer = Timer(self, (due, self.last.get()));
        poll_fn(|context| {
            if due <= Instant::now() {
                return Poll::Ready(());
            }
            self.set.borrow_mut().insert(timer.1, context.waker().clone());
            Poll::Pending
        })
        .await;
    }

    pub fn next(&self) -> Option<Instant> {
        self.set.borrow().first_key_value().map(|(&(due, _), _)| due)
    }

    pub fn ring(&self, now: Instant) {
        let mut set = self.set.borrow_mut();
        while let Some(first) = set.first_entry().filter(|first| first.key().0 <= now) {
            first.remove().wake();
        }
    }
}
