//! The driver's part in keeping and serving output.

use super::{Agent, now};
use crate::Error;
use creel_wire::agent::Joined;
use creel_wire::node::Stream;
use creel_wire::{AppId, Code, ContainerId};
use std::time::{Duration, Instant};

/// How long a stopping agent goes on sending logs to their readers.
const LOGS_TIMEOUT: Duration = Duration::from_secs(2);

impl Agent {
    /// Takes up what the last agent left: the logs of these applications, each with whether it is
    /// closed, and these containers, which may still write, each with its task and whether it is a master.
    pub(super) fn recover_logs(
        &mut self,
        _apps: &[(AppId, bool)],
        writers: &[(ContainerId, Option<u64>, bool)],
    ) {
        writers
            .iter()
            .for_each(|&(container, task, master)| self.logs.begin(container, task, master));
    }

    pub(super) fn join_logs(&mut self, _joined: &Joined) {}

    pub(super) fn begin_logs(&mut self, job: &mut crate::state::Job) {
        let run = &job.run;
        self.logs.begin(run.container, run.task, run.credentials.is_some());
    }

    pub(super) fn store_output(&mut self, container: ContainerId, stream: Stream, bytes: &[u8]) {
        if !self.logs.append(container, stream, bytes) {
            tracing::warn!("stopping {container}, whose output cannot be stored");
            self.pool.stop(container);
        }
    }

    /// No more will be written.
    pub(super) fn close_logs(&mut self, _app: AppId) {}

    pub(super) fn delete_logs(&mut self, app: AppId) {
        self.logs.forget(app);
        self.folder.janitor.discard(self.folder.layout.app_logs(app));
    }

    /// When [`Agent::send_logs`] is next needed.
    pub(super) fn logs_deadline(&self, now: Instant) -> Option<Instant> {
        self.logs.any_due().then_some(now)
    }

    /// Gives the next step to each reader that has taken the last. The others are woken when they
    /// have, so a slow one costs a step of memory and no time.
    pub(super) fn send_logs(&mut self) {
        self.hub.flush();
        for conn in self.logs.take_due() {
            if self.hub.backlog(conn) == 0
                && let Some(out) = self.hub.output(conn)
                && let Err(cause) = self.logs.send(conn, out)
            {
                let message = format!("the log cannot be read: {cause}");
                self.hub.reject(conn, creel_wire::Error::new(Code::Unavailable, message));
            }
        }
    }

    /// Sends readers the rest, since nobody can once the agent has gone.
    pub(super) fn finish_logs(&mut self) -> Result<(), Error> {
        let (readers, deadline) = (self.logs.readers(), Instant::now() + LOGS_TIMEOUT);
        readers.iter().for_each(|&conn| self.logs.stop_following(conn));
        loop {
            self.send_logs();
            self.hub.flush();
            let unsent =
                self.logs.any_due() || readers.iter().any(|&conn| self.hub.backlog(conn) > 0);
            if !unsent || deadline <= Instant::now() {
                return Ok(());
            }
            self.wait(Some(deadline))?;
            self.take_events(now());
        }
    }
}
