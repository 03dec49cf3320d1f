//! One connection to the manager, which is made again when it is lost.

use super::SessionId;
use creel_wire::hub::ConnId;
use hashbrown::HashMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

/// How long a manager may stay out of reach before its sessions end.
pub(super) const RECONNECT_LIMIT: Duration = Duration::from_secs(30);
/// A connection that answers none of this many heartbeats in a row is taken for dead.
pub(super) const UNANSWERED_HEARTBEATS: u32 = 30;
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Link {
    pub manager: SocketAddr,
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
    pub fn new(manager: SocketAddr) -> Self {
        Self {
            manager,
            conn: None,
            greeter: None,
            sessions: HashMap::new(),
            unanswered: 0,
            down_since: None,
            redial_at: None,
        }
    }

    /// Plans the next try: at once, and then after as long again as the link has been down.
    /// Gives `None` when it is time to give up.
    pub fn plan_redial(&mut self, now: Instant) -> Option<Instant> {
        let down = now - *self.down_since.get_or_insert(now);
        self.redial_at = (down < RECONNECT_LIMIT).then(|| now + down.min(LONGEST_PAUSE));
        self.redial_at
    }
}
