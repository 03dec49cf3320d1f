//! How one future waits for what another changes.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::task::{Poll, Waker};

/// A condition variable for futures on one thread.
#[derive(Debug, Default)]
pub struct Signal {
    waiting: RefCell<BTreeMap<u64, Waker>>,
    next: Cell<u64>,
}

/// Stops waiting when it is dropped.
struct Waiter<'a>(&'a Signal, u64);

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.0.waiting.borrow_mut().remove(&self.1);
    }
}

impl Signal {
    /// Has everybody who waits look again.
    pub fn notify(&self) {
        while let Some((_, waker)) = self.waiting.borrow_mut().pop_first() {
            waker.wake();
        }
    }

    /// Waits until `look` finds something. It looks now, and after each [`Signal::notify`].
    pub async fn until<T>(&self, mut look: impl FnMut() -> Option<T>) -> T {
        let waiter = Waiter(self, self.next.replace(self.next.get() + 1));
        poll_fn(|context| {
            if let Some(found) = look() {
                return Poll::Ready(found);
            }
            self.waiting.borrow_mut().insert(waiter.1, context.waker().clone());
            Poll::Pending
        })
        .await
    }
}
