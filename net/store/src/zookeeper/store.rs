//! The store of one term.

use std::sync::Arc;
use std::time::Duration;

use super::log::Log;
use super::term::Hold;
use crate::{Batch, Contents, Error, Store};

/// The state in ZooKeeper. Once its [`Term`](super::Term) has ended, every call is [fenced](Error::Fenced).
pub struct ZooKeeperStore {
    hold: Arc<Hold>,
    limit: u64,
    /// `None` before the first load, and after an error.
    log: Option<Log>,
}

impl ZooKeeperStore {
    pub(super) fn new(hold: Arc<Hold>, limit: u64) -> Self {
        Self { hold, limit, log: None }
    }

    /// Reads are not fenced, so to a deposed manager its successor's work looks like damage.
    fn explain(&self, error: Error) -> Error {
        match error {
            Error::Damaged { .. } => {
                self.hold.transact(Duration::MAX, vec![]).err().unwrap_or(error)
            }
            error => error,
        }
    }

    fn try_commit(&mut self, batch: &Batch) -> Result<(), Error> {
        let mut log = match self.log.take() {
            Some(log) => log,
            None => Log::load(&self.hold)?.0,
        };
        let size = batch.size() as u64;
        if batch.is_new_work() && log.ledger.live() + size > self.limit {
            self.log = Some(log);
            let cause = format!("it has reached its limit of {} bytes", self.limit);
            return Err(Error::Full { place: self.hold.session.place.clone(), cause });
        }
        log.clean(&self.hold, size)?;
        log.commit(&self.hold, batch)?;
        self.log = Some(log);
        Ok(())
    }
}

impl Store for ZooKeeperStore {
    fn load(&mut self) -> Result<Contents, Error> {
        self.log = None;
        let (log, contents) = Log::load(&self.hold).map_err(|error| self.explain(error))?;
        self.log = Some(log);
        Ok(contents)
    }

    fn commit(&mut self, batch: &Batch) -> Result<(), Error> {
        self.try_commit(batch).map_err(|error| self.explain(error))
    }
}
