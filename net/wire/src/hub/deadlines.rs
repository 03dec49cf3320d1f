//! Dropping callers that never say hello, or that stop reading.

use super::{ConnId, Hub, State};
use crate::{Code, Error};
use std::time::{Duration, Instant};

/// How long a caller has to say hello.
pub const HELLO_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a caller with over [`super::SLOW_BACKLOG_BYTES`] waiting may read none of it.
pub const STALL_TIMEOUT: Duration = Duration::from_secs(60);
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

impl Hub {
    pub(super) fn set_deadline(&mut self, id: ConnId, after: Duration) {
        if let Some((_, state)) = self.open(id) {
            state.deadline.get_or_insert_with(|| Instant::now() + after);
            self.sweep_soon();
        }
    }

    pub(super) fn sweep_soon(&mut self) {
        self.next_sweep.get_or_insert_with(|| Instant::now() + SWEEP_INTERVAL);
    }

    pub(super) fn sweep(&mut self) {
        self.next_sweep = None;
        let now = Instant::now();
        for index in 0..self.slots.len() {
            let id = self.slots[index].id;
            let Some((connection, State { deadline: Some(deadline), .. })) = self.open(id) else {
                continue;
            };
            if *deadline > now {
                self.sweep_soon();
            } else if connection.trusted {
                let message = format!("the peer read nothing for {STALL_TIMEOUT:?}");
                self.close(id, Error::new(Code::Limit, message));
            } else {
                let message = format!("no hello came within {HELLO_TIMEOUT:?}");
                self.reject(id, Error::new(Code::Unauthenticated, message));
            }
        }
        self.accept_all();
    }
}
