//! Whether this manager may still act, cheaply enough to ask before every grant.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

const REVOKED: u64 = u64::MAX;

/// The time for which no other manager can have become active. Clones share it.
///
/// It can lapse while ZooKeeper is out of reach, and hold again if no takeover has come between.
#[derive(Clone, Debug)]
pub struct Lease {
    /// When it lapses, in nanoseconds of [`now`]. It guards no other memory, so `Relaxed` will do.
    until: Arc<AtomicU64>,
}

impl Lease {
    pub(super) fn lapsed() -> Self {
        Self { until: Arc::default() }
    }

    /// Whether this manager may act now. It takes no lock, and reads the clock.
    pub fn holds(&self) -> bool {
        let until = self.until.load(Relaxed);
        until != REVOKED && now() < Duration::from_nanos(until)
    }

    pub(super) fn extend(&self, until: Duration) {
        self.until.fetch_max(until.as_nanos() as u64, Relaxed);
    }

    pub(super) fn revoke(&self) {
        self.until.store(REVOKED, Relaxed);
    }

    pub(super) fn is_revoked(&self) -> bool {
        self.until.load(Relaxed) == REVOKED
    }
}

/// The time on a clock that runs on while the process is stopped or the machine is suspended.
pub(super) fn now() -> Duration {
    let time = clock_gettime(ClockId::Boottime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_lapses_with_no_help_and_a_revoked_one_never_holds_again() {
        let (lease, hour) = (Lease::lapsed(), Duration::from_secs(3600));
        lease.extend(now());
        assert!(!lease.holds());
        lease.extend(now() + hour);
        assert!(lease.holds());
        lease.revoke();
        lease.extend(now() + 2 * hour);
        assert!(!lease.holds());
    }
}
