//! What a connection counts against: its address, until one of its requests has named a user.

use crate::quota::Permit;
use crate::{Failure, Site};
use creel_wire::guest::{Crowd, Place};
use creel_wire::hub::MAX_STRANGERS;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use tokio::sync::Notify;

/// The connections that have named nobody, each with what ends it.
#[derive(Clone, Debug)]
pub(super) struct Strangers(Arc<Mutex<Crowd<IpAddr, Arc<Notify>>>>);

/// A connection's place. Work that may outlast the connection keeps a hold on it, so that hanging
/// up earns no more.
#[derive(Debug)]
pub(crate) struct Seat {
    strangers: Strangers,
    place: Place<IpAddr>,
    ousted: Arc<Notify>,
    permit: OnceLock<Permit>,
}

impl Strangers {
    pub fn new() -> Self {
        Self(Arc::new(Crowd::new(MAX_STRANGERS).into()))
    }

    pub fn enter(self, from: IpAddr) -> Seat {
        let ousted = Arc::new(Notify::new());
        let (place, other) = self.lock().enter(from, ousted.clone());
        other.iter().for_each(|other| other.notify_one());
        Seat { strangers: self, place, ousted, permit: OnceLock::new() }
    }

    fn lock(&self) -> MutexGuard<'_, Crowd<IpAddr, Arc<Notify>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Seat {
    /// Makes it one of this user's, unless it is some user's already.
    pub fn name(&self, site: &Site, user: &str) -> Result<(), Failure> {
        if self.permit.get().is_none() {
            let permit = site.quotas().connections.take(user)?;
            self.permit.get_or_init(|| permit);
            self.strangers.lock().leave(&self.place);
        }
        Ok(())
    }

    /// Waits until it has had to make way for another stranger.
    pub(super) async fn ousted(&self) {
        self.ousted.notified().await;
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.strangers.lock().leave(&self.place);
    }
}
