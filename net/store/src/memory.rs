//! A store for tests and simulations.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{Batch, Contents, Error, Store, batch};

const PLACE: &str = "memory";

/// A store with no disk. Clones share its contents, so one can outlast a simulated crash.
#[derive(Clone, Default)]
pub struct MemoryStore {
    shared: Arc<Mutex<Shared>>,
    epoch: u64,
}

#[derive(Default)]
struct Shared {
    contents: Contents,
    epoch: u64,
    full: bool,
    fault: Option<Error>,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    /// A handle to the same contents that fences all earlier ones, as a new active manager does.
    pub fn take_over(&self) -> Self {
        let mut shared = self.shared();
        shared.epoch += 1;
        Self { shared: self.shared.clone(), epoch: shared.epoch }
    }

    /// While `full`, new work is refused and other batches are stored.
    pub fn set_full(&self, full: bool) {
        self.shared().full = full;
    }

    /// While there is a `fault`, every commit fails with it.
    pub fn set_fault(&self, fault: Option<Error>) {
        self.shared().fault = fault;
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store for MemoryStore {
    fn load(&mut self) -> Result<Contents, Error> {
        Ok(self.shared().contents.clone())
    }

    fn commit(&mut self, batch: &Batch) -> Result<(), Error> {
        let mut shared = self.shared();
        if shared.epoch != self.epoch {
            return Err(Error::Fenced { place: PLACE.into() });
        }
        if let Some(fault) = &shared.fault {
            return Err(fault.clone());
        }
        if shared.full && batch.is_new_work() {
            return Err(Error::Full { place: PLACE.into(), cause: "it was set to be full".into() });
        }
        batch.changes().for_each(|(key, value)| batch::apply(&mut shared.contents, key, value));
        Ok(())
    }
}
