//! Threads for what may block, such as checking a ticket.

use super::{Gateway, Signal};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

/// More work waits on the loop, where it is dropped with whoever wanted it.
const MAX_THREADS: usize = 4;

#[derive(Default)]
pub struct Workers {
    busy: Arc<AtomicUsize>,
    /// How many were busy when the loop last looked, with those that it has started since.
    known: std::cell::Cell<usize>,
    changed: Signal,
}

impl Workers {
    /// Wakes those who wait, if a thread has ended.
    pub fn look(&self) {
        let busy = self.busy.load(SeqCst);
        if self.known.replace(busy) != busy {
            self.changed.notify();
        }
    }
}

impl Gateway {
    /// Does slow work on another thread.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let workers = &self.0.workers;
        workers.changed.until(|| (workers.known.get() < MAX_THREADS).then_some(())).await;
        workers.known.set(workers.known.get() + 1);
        workers.busy.fetch_add(1, SeqCst);
        let (busy, waker) = (workers.busy.clone(), self.0.waker.clone());
        let ((give, result), (hand, job)) = (mpsc::channel(), mpsc::channel());
        let run = move || {
            // Whoever waited may have left, and the loop may have stopped.
            let _ = give.send(work());
            busy.fetch_sub(1, SeqCst);
            let _ = waker.wake();
        };
        let thread = std::thread::Builder::new().name("creel-hadoop-work".into());
        let _ = thread.spawn(move || job.recv().map(|run: Box<dyn FnOnce() + Send>| run()));
        // A system that has no thread to spare gets a slow loop.
        if let Err(mpsc::SendError(run)) = hand.send(Box::new(run)) {
            run();
        }
        workers.changed.until(|| result.try_recv().ok()).await
    }
}
