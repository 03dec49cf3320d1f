//! Threads for what may block, such as checking a ticket.

use super::{Gateway, Signal};
use creel_wire::{Code, Error};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

/// More work waits on the loop, where it is dropped with whoever wanted it.
const MAX_THREADS: usize = 4;

#[derive(Default)]
pub struct Workers {
    started: Cell<usize>,
    ended: Arc<AtomicUsize>,
    /// How many had ended when the loop last looked.
    seen: Cell<usize>,
    changed: Signal,
}

impl Workers {
    /// Wakes those who wait, if a thread has ended.
    pub fn look(&self) {
        let ended = self.ended.load(SeqCst);
        if self.seen.replace(ended) != ended {
            self.changed.notify();
        }
    }
}

impl Gateway {
    /// Does slow work on another thread. It fails if the system has none to spare.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Error> {
        let workers = &self.0.workers;
        workers
            .changed
            .until(|| (workers.started.get() - workers.seen.get() < MAX_THREADS).then_some(()))
            .await;
        let (ended, waker) = (workers.ended.clone(), self.0.waker.clone());
        let (give, result) = mpsc::channel();
        let run = move || {
            // Whoever waited may have left, and the loop may have stopped.
            let _ = give.send(work());
            ended.fetch_add(1, SeqCst);
            let _ = waker.wake();
        };
        let thread = std::thread::Builder::new().name("creel-hadoop-work".into()).spawn(run);
        thread
            .map_err(|cause| Error::new(Code::Unavailable, format!("no thread starts: {cause}")))?;
        workers.started.update(|started| started + 1);
        Ok(workers.changed.until(|| result.try_recv().ok()).await)
    }
}
