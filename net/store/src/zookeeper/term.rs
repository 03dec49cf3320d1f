//! Being the active manager: the pulse that renews the lease, fenced writes, and handing over.

use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::Duration;

use super::fence::{Fence, NOBODY};
use super::lease::{self, Lease};
use super::session::{Outcome, Session, Step};
use super::{ACTIVE, CANDIDATES, Candidate, FENCE, Roster, roster};
use crate::Error;
use crate::changes::numbers;

const PULSES_PER_TIMEOUT: u32 = 10;
/// The part of the timeout for which a pulse vouches, counted from before it was sent. ZooKeeper's
/// leader can hear of a follower's sessions a quarter of the timeout and one pulse late.
const LEASE_SHARE: f64 = 0.6;
const ANY_VERSION: i32 = -1;

/// What `active` holds.
pub(super) fn pulse(session: &Session) -> Vec<u8> {
    numbers(&[session.timeout.as_millis() as u64])
}

/// What a term and its store share.
pub(super) struct Hold {
    pub session: Session,
    lease: Lease,
    epoch: u64,
    fence_version: i32,
}

impl Hold {
    /// Starts the lease of a session that has set the fence, unless it has lost it again.
    pub fn confirm(session: Session, epoch: u64, fence_version: i32) -> Option<Arc<Self>> {
        let hold = Self { session, lease: Lease::lapsed(), epoch, fence_version };
        hold.renew(hold.session.timeout).is_ok().then(|| Arc::new(hold))
    }

    /// Does `steps` only if the term has not ended.
    pub fn transact(&self, patience: Duration, steps: Vec<Step>) -> Result<Outcome, Error> {
        let checks = [Step::Check(FENCE, self.fence_version), Step::Check(ACTIVE, ANY_VERSION)];
        let count = checks.len();
        match self.session.transact(patience, &checks.into_iter().chain(steps).collect::<Vec<_>>())
        {
            Ok(Outcome::Refused { step, .. }) if step < count => {}
            Err(Error::Fenced { .. }) => {}
            result => return result,
        }
        self.lease.revoke();
        Err(self.session.fenced())
    }

    fn renew(&self, patience: Duration) -> Result<(), Error> {
        let sent = lease::now();
        self.transact(patience, vec![Step::Set(ACTIVE, pulse(&self.session), None)])?;
        self.lease.extend(sent + self.session.timeout.mul_f64(LEASE_SHARE));
        Ok(())
    }

    /// Renews the lease until it is revoked or cannot be renewed.
    fn keep(&self) {
        loop {
            thread::park_timeout(self.session.timeout / PULSES_PER_TIMEOUT);
            if self.lease.is_revoked() {
                return;
            }
            if let Err(error) = self.renew(self.session.timeout) {
                return tracing::warn!("{error}");
            }
        }
    }

    /// The lease goes first, since a standby takes over as soon as the session is closed.
    fn end(&self) {
        self.lease.revoke();
        self.session.close();
    }
}

/// This manager's time as the active one. Dropping it resigns, and a standby takes over at once.
pub struct Term {
    hold: Arc<Hold>,
    keeper: Thread,
}

impl Term {
    pub(super) fn begin(
        hold: Arc<Hold>,
        on_end: impl FnOnce() + Send + 'static,
    ) -> Result<Self, Error> {
        let kept = hold.clone();
        let keeper = thread::Builder::new().name("lease".into()).spawn(move || {
            kept.keep();
            kept.end();
            on_end();
        });
        let keeper =
            keeper.map_err(|error| hold.session.unavailable(error.to_string()))?.thread().clone();
        Ok(Self { hold, keeper })
    }

    /// The number of this term: 1 for the first, and greater than that of any earlier one.
    pub fn epoch(&self) -> u64 {
        self.hold.epoch
    }

    /// What to ask before each grant or answer.
    pub fn lease(&self) -> Lease {
        self.hold.lease.clone()
    }

    /// How long this manager may be silent: what was asked for, unless ZooKeeper allows less.
    pub fn timeout(&self) -> Duration {
        self.hold.session.timeout
    }

    /// Who is active and who stands by.
    pub fn roster(&self) -> Result<Roster, Error> {
        roster::read(&self.hold.session)
    }

    /// Stores the names of the cluster's managers, so that one that is down is not forgotten.
    pub fn remember(&self, names: &[String]) -> Result<(), Error> {
        let step = Step::Set(CANDIDATES, names.join("\n").into(), None);
        self.hold.transact(self.timeout(), vec![step]).map(drop)
    }

    /// Ends the term in favour of the standby called `name`, or else the one that has waited longest,
    /// and returns it. If there is no such standby, returns `None`, and the term goes on.
    pub fn hand_over(&self, name: Option<&str>) -> Result<Option<Candidate>, Error> {
        let session = &self.hold.session;
        let standbys = roster::standbys(&roster::candidates(session)?, Some(session.id));
        let chosen =
            standbys.into_iter().find(|(_, standby)| name.is_none_or(|name| name == standby.name));
        let Some((successor, candidate)) = chosen else { return Ok(None) };
        // Nobody acts on this until `active` goes, with the session.
        let fence = Fence { epoch: self.hold.epoch, holder: NOBODY, successor };
        let named =
            self.hold.transact(session.timeout, vec![Step::Set(FENCE, fence.encode(), None)]);
        self.resign();
        named.map(|_| Some(candidate))
    }

    /// Ends the term.
    pub fn resign(&self) {
        self.hold.end();
        self.keeper.unpark();
    }
}

impl Drop for Term {
    fn drop(&mut self) {
        self.resign();
    }
}
