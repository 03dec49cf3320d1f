//! The thread that commits, so that no event loop waits for a disk.
//!
//! Whatever arrives during one commit forms the next, so many callers share each wait.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::{Batch, Error, Store};

/// A group takes no more batches once it has this many bytes.
const GROUP_BYTES: usize = 4 << 20;
/// How often a batch that may not be refused is tried again while it does not fit.
const RETRY: Duration = Duration::from_millis(200);

type Numbered = (u64, Batch);

/// What became of the batches that were sent to a [`Writer`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Report {
    /// This batch is durable, and so is every earlier one that was not refused.
    Durable(u64),
    /// This batch of new work found no room, and nothing of it was stored. Later ones go on.
    /// Other batches are never refused: they wait, in order, until there is room.
    Refused(u64, Error),
    /// The store has failed for good. This is the last report.
    Stopped(Error),
}

/// Commits batches in order on a thread of its own. Dropping it waits for those already sent.
///
/// Its queue has no bound: the caller knows how many batches are unanswered, and limits them.
pub struct Writer {
    running: Option<(Sender<Numbered>, JoinHandle<()>)>,
}

impl Writer {
    /// Starts the thread, which calls `report`.
    pub fn spawn(
        mut store: Box<dyn Store>,
        mut report: impl FnMut(Report) + Send + 'static,
    ) -> std::io::Result<Self> {
        let (sender, inbox) = mpsc::channel();
        let thread = thread::Builder::new().name("store".into()).spawn(move || {
            let mut work =
                Work { store: &mut *store, report: &mut report, inbox, waiting: VecDeque::new() };
            if let Err(error) = work.run() {
                report(Report::Stopped(error));
            }
        })?;
        Ok(Self { running: Some((sender, thread)) })
    }

    /// Queues `batch` without blocking. Numbers must rise. An empty batch serves as a barrier.
    pub fn send(&self, number: u64, batch: Batch) {
        if let Some((sender, _)) = &self.running {
            // A thread that has gone has reported why.
            let _ = sender.send((number, batch));
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.running.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

struct Work<'a> {
    store: &'a mut dyn Store,
    report: &'a mut dyn FnMut(Report),
    inbox: Receiver<Numbered>,
    waiting: VecDeque<Numbered>,
}

impl Work<'_> {
    fn run(&mut self) -> Result<(), Error> {
        loop {
            if self.waiting.is_empty() {
                let Ok(first) = self.inbox.recv() else { return Ok(()) };
                self.waiting.push_back(first);
            }
            self.waiting.extend(self.inbox.try_iter());
            let (count, last, group) = self.group();
            match self.store.commit(&group) {
                Ok(()) => {
                    self.waiting.drain(..count);
                    (self.report)(Report::Durable(last));
                }
                Err(full @ Error::Full { .. }) if group.is_new_work() => self.refuse(count, &full),
                Err(full @ Error::Full { .. }) => self.await_room(full)?,
                Err(error) => return Err(error),
            }
        }
    }

    /// The first batches as one, with how many they are and the last one's number.
    fn group(&self) -> (usize, u64, Batch) {
        let (mut count, mut last, mut size, mut group) = (0, 0, 0, Batch::new());
        for (number, batch) in &self.waiting {
            if count > 0 && size + batch.size() > GROUP_BYTES {
                break;
            }
            (count, last, size) = (count + 1, *number, size + batch.size());
            group.merge(batch.clone());
        }
        (count, last, group)
    }

    /// Refuses the new work among the first `count` batches.
    fn refuse(&mut self, count: usize, full: &Error) {
        let mut seen = 0;
        self.waiting.retain(|(number, batch)| {
            seen += 1;
            let refused = seen <= count && batch.is_new_work();
            if refused {
                (self.report)(Report::Refused(*number, full.clone()));
            }
            !refused
        });
    }

    /// Waits until the next try. New work cannot pass what waits, so it is refused meanwhile.
    fn await_room(&mut self, full: Error) -> Result<(), Error> {
        let until = Instant::now() + RETRY;
        self.refuse(usize::MAX, &full);
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            match self.inbox.recv_timeout(left) {
                Ok((number, batch)) if batch.is_new_work() => {
                    (self.report)(Report::Refused(number, full.clone()))
                }
                Ok(other) => self.waiting.push_back(other),
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => return Err(full),
            }
        }
        Ok(())
    }
}
