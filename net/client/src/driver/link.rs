//! One connection to the manager, which is made again when it is lost.

use super::SessionId;
use creel_wire::client::Managers;
use creel_wire::hub::ConnId;
use creel_wire::lookout::Lookout;
use creel_wire::{Code, Error};
use hashbrown::HashMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

/// How long a manager may stay out of reach before its sessions end. Agents keep containers as long.
const RECONNECT_LIMIT: Duration = Duration::from_secs(15 * 60);
/// The same for one that has never been reached.
const CONNECT_LIMIT: Duration = Duration::from_secs(30);
/// A connection that answers none of this many heartbeats in a row is taken for dead.
pub(super) const UNANSWERED_HEARTBEATS: u32 = 30;
/// The same for one that may be a stranger's, and has not answered the hello.
pub(super) const UNANSWERED_HELLO: u32 = 3;
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

#[derive(Debug)]
pub(super) struct Link {
    pub managers: Managers,
    pub lookout: Lookout,
    /// How many tries in a row have failed.
    failures: usize,
    /// Whether a manager has ever answered, or is known to be expected back.
    pub is_patient: bool,
    pub conn: Option<ConnId>,
    /// The session whose token the hello carried, until the hello is answered.
    pub greeter: Option<SessionId>,
    /// The live sessions, by their application's number.
    pub sessions: HashMap<u32, SessionId>,
    pub unanswered: u32,
    pub down_since: Option<Instant>,
    pub redial_at: Option<Instant>,
}

impl Link {
    pub fn new(managers: Managers) -> Self {
        Self {
            lookout: Lookout::new(managers.trust.clone(), &managers.names),
            is_patient: !managers.names.is_empty(),
            managers,
            failures: 0,
            conn: None,
            greeter: None,
            sessions: HashMap::new(),
            unanswered: 0,
            down_since: None,
            redial_at: None,
        }
    }

    /// Where to try now.
    pub fn address(&mut self) -> Option<SocketAddr> {
        let file = self.managers.file.as_ref().filter(|_| self.down_since.is_some());
        if let Some(text) = file.and_then(|file| std::fs::read_to_string(&file.0).ok()) {
            self.managers.addresses = text.lines().filter_map(|line| line.parse().ok()).collect();
            self.is_patient = true;
        }
        let mut addresses = self.managers.addresses.clone();
        if self.failures > 0 {
            addresses.extend(
                self.lookout.addresses().filter(|at| !self.managers.addresses.contains(at)),
            );
        }
        let next = self.failures.checked_rem(addresses.len()).map(|turn| addresses[turn]);
        self.lookout.take_found().or(next)
    }

    /// Whether what is on a connection may be some other program, on a port that the manager has left.
    pub fn may_be_stranger(&self) -> bool {
        self.greeter.is_some()
            && (self.managers.file.is_some() || self.managers.addresses.len() > 1)
    }

    pub fn limit(&self) -> Duration {
        if self.is_patient { RECONNECT_LIMIT } else { CONNECT_LIMIT }
    }

    /// Plans the next try: at once, and then after as long again as the link has been down.
    /// Gives `None` when it is time to give up.
    pub fn plan_redial(&mut self, why: &Error, now: Instant) -> Option<Instant> {
        let down = now - *self.down_since.get_or_insert(now);
        self.failures += 1;
        // A manager may welcome every hello and then find a limit passed, so the link is never long down.
        let pause = if why.code == Code::Limit { LONGEST_PAUSE } else { down.min(LONGEST_PAUSE) };
        self.redial_at = (down < self.limit()).then(|| now + pause);
        self.redial_at
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_link_is_made_again_at_once_unless_it_has_passed_a_limit() {
        let now = Instant::now();
        let redial = |code| Link::new(Managers::default()).plan_redial(&Error::new(code, ""), now);
        assert_eq!(redial(Code::Unavailable), Some(now));
        assert_eq!(redial(Code::Limit), Some(now + LONGEST_PAUSE));
    }
}
