//! The driver's part in fetching a container's files before a keeper gets it.

use super::Agent;
use crate::keeper::cannot_run;
use crate::localize::Fate;
use crate::state::{Job, Now};
use creel_wire::agent::Joined;
use creel_wire::{AppId, Cause, ContainerId, Exit};

impl Agent {
    /// Takes up what the last agent left: the files of these applications, and of these containers,
    /// which may still use theirs.
    pub(super) fn recover_files(&mut self, apps: &[AppId], containers: &[ContainerId]) {
        self.files.recover(apps, containers);
        self.folder.keep_apps(apps);
    }

    pub(super) fn join_files(&mut self, joined: &Joined) {
        self.files.join(joined);
    }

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
            let exit = Exit { cause: Cause::Stopped, code: Exit::NO_CODE, note: String::new() };
            self.end(container, exit, now);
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

    pub(super) fn release_files(&mut self, container: ContainerId) {
        self.files.cache.release(container);
    }

    pub(super) fn close_files(&mut self, app: AppId) {
        self.files.cache.close(app);
        self.folder.discard_app(app);
        self.take_files(super::now());
    }
}
