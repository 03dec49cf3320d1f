//! The driver's part in fetching a container's files before a keeper gets it.

use super::Agent;
use crate::keeper::cannot_run;
use crate::localize::Fate;
use crate::state::{Job, Now};
use creel_wire::{AppId, Cause, ContainerId, Exit};

impl Agent {
    /// Leads to [`Agent::start`] or [`Agent::end`].
    pub(super) fn fetch_files(&mut self, job: Job, now: Now) {
        if job.launch.files.is_empty() {
            return self.start(job, now);
        }
        if let Err(refusal) = self.files.check(&job.launch) {
            return self.end(job.run.container, cannot_run(refusal.message), now);
        }
        self.files.cache.set_good_disks(&self.good_disks);
        self.files.cache.acquire(job, now.instant);
        self.take_files(now);
    }

    /// Returns whether the container was waiting for files, and so has now ended.
    pub(super) fn stop_fetching(&mut self, container: ContainerId, now: Now) -> bool {
        let was_waiting = self.files.cache.is_waiting(container);
        if was_waiting {
            self.end(container, Exit::unseen(Cause::Stopped, ""), now);
            self.take_files(now);
        }
        was_waiting
    }

    /// Acts on the fetches that have ended.
    pub(super) fn take_files(&mut self, now: Now) {
        while let Some(fate) = self.files.next_fate(now) {
            match fate {
                Fate::Ready(job) => self.start(self.up_to_date(job), now),
                Fate::Failed(container, note) => self.end(container, cannot_run(note), now),
            }
        }
    }

    /// What was decided while a container waited for its files had no keeper to be told to.
    fn up_to_date(&self, mut job: Job) -> Job {
        let container = job.run.container;
        job.run.size = self.node.size_of(container).unwrap_or(job.run.size);
        job.run.output.window.take_if(|_| !self.logs.is_held(container.app));
        job
    }

    pub(super) fn close_files(&mut self, app: AppId, now: Now) {
        self.files.cache.close(app);
        self.folder.discard_app(app);
        self.take_files(now);
    }
}
