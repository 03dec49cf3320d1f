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
    sender: Option<Sender<Numbered>>,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    /// Starts the thread, which calls `report`.
    pub fn spawn(
        store: Box<dyn Store>,
        report: impl FnMut(Report) + Send + 'static,
    ) -> std::io::Result<Self> {
        let (mut writer, mut work) = Self::without_thread(store, report);
        writer.thread = Some(thread::Builder::new().name("store".into()).spawn(move || {
            if let Err(error) = work.run() {
                (work.report)(Report::Stopped(error));
            }
        })?);
        Ok(writer)
    }

    /// For a simulation, which does the thread's work when it chooses.
    #[doc(hidden)]
    pub fn without_thread(
        store: Box<dyn Store>,
        report: impl FnMut(Report) + Send + 'static,
    ) -> (Self, Work) {
        let (sender, inbox) = mpsc::channel();
        let work = Work { store, report: Box::new(report), inbox, waiting: VecDeque::new() };
        (Self { sender: Some(sender), thread: None }, work)
    }

    /// Queues `batch` without blocking. Numbers must rise. An empty batch serves as a barrier.
    pub fn send(&self, number: u64, batch: Batch) {
        if let Some(sender) = &self.sender {
            // A thread that has gone has reported why.
            let _ = sender.send((number, batch));
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.sender = None;
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

/// What a [`Writer`]'s thread does.
#[doc(hidden)]
pub struct Work {
    store: Box<dyn Store>,
    report: Box<dyn FnMut(Report) + Send>,
    inbox: Receiver<Numbered>,
    waiting: VecDeque<Numbered>,
}

impl Work {
    fn run(&mut self) -> Result<(), Error> {
        loop {
            if self.waiting.is_empty() {
                let Ok(first) = self.inbox.recv() else { return Ok(()) };
                self.waiting.push_back(first);
            }
            self.gather();
            match self.commit() {
                Err(full @ Error::Full { .. }) => self.await_room(full)?,
                other => other?,
            }
        }
    }

    /// Takes in what has been sent, and returns whether anything waits.
    pub fn gather(&mut self) -> bool {
        self.waiting.extend(self.inbox.try_iter());
        !self.waiting.is_empty()
    }

    /// Commits one group. After [`Error::Full`], what may not be refused still waits.
    pub fn commit(&mut self) -> Result<(), Error> {
        let (count, last, group) = self.group();
        match self.store.commit(&group) {
            Ok(()) => {
                self.waiting.drain(..count);
                (self.report)(Report::Durable(last));
            }
            Err(full @ Error::Full { .. }) if group.is_new_work() => self.refuse(count, &full),
            Err(full @ Error::Full { .. }) => {
                self.refuse(usize::MAX, &full);
                return Err(full);
            }
            Err(error) => return Err(error),
        }
        Ok(())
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
