//! The driver's part in keeping and serving logs.

use super::{Agent, now};
use crate::Error;
use crate::state::{LogCall, Now};
use creel_wire::hub::ConnId;
use std::time::{Duration, Instant};

/// How long a stopping agent waits for its readers to fetch the rest, and for archives.
const READERS_TIMEOUT: Duration = Duration::from_secs(2);
const ARCHIVES_TIMEOUT: Duration = Duration::from_secs(60);

impl Agent {
    pub(super) fn serve_logs(&mut self, conn: ConnId, call: LogCall, now: Now) {
        let Some(out) = self.hub.output(conn) else { return };
        match call {
            LogCall::Read { app, open, request } => {
                self.logs.read(conn, app, open, request, out, now)
            }
            LogCall::Fetch(fetch) => self.logs.fetch(conn, fetch, &mut self.hub),
            LogCall::End => self.logs.stop_following(conn),
        }
    }

    /// Gives news to each reader that has taken the last. The others are woken when they have, so
    /// a slow one costs little memory and no time.
    pub(super) fn send_logs(&mut self, now: Now) {
        self.logs.turn(now);
        for (container, taken) in self.logs.for_keepers.drain(..) {
            self.pool.tell_output(container, taken);
        }
        self.hub.flush();
        for conn in self.logs.take_due() {
            if self.hub.backlog(conn) == 0
                && let Some(out) = self.hub.output(conn)
            {
                self.logs.send(conn, out);
            }
        }
    }

    /// Archives the logs and lets readers fetch the rest, since the node may never come back.
    pub(super) fn finish_logs(&mut self) -> Result<(), Error> {
        let start = now();
        self.logs.leave(start);
        loop {
            self.send_logs(now());
            let waits = [
                self.logs.has_readers().then_some(READERS_TIMEOUT),
                self.logs.is_uploading().then_some(ARCHIVES_TIMEOUT),
            ];
            let deadline = waits.into_iter().flatten().max().map(|wait| start.instant + wait);
            if deadline.is_none_or(|at| at <= Instant::now())
                || self.stopper.urgency() == super::KILL
            {
                return Ok(());
            }
            self.wait(deadline)?;
            self.take_events(now());
        }
    }
}
