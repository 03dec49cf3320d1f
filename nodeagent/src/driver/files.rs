//! The driver's part in fetching a container's files before a keeper gets it.

use super::Agent;
use crate::state::{Job, Now};
use creel_wire::agent::Joined;
use creel_wire::{AppId, ContainerId};

impl Agent {
    /// Takes up what the last agent left: the files of these applications, and of these containers,
    /// which may still use theirs.
    pub(super) fn recover_files(&mut self, _apps: &[AppId], _containers: &[ContainerId]) {}

    pub(super) fn join_files(&mut self, _joined: &Joined) {}

    /// Leads to [`Agent::start`] or [`Agent::end`].
    pub(super) fn fetch_files(&mut self, job: Job, now: Now) {
        self.start(job, now);
    }

    /// Returns whether the container was waiting for files, and so has now ended.
    pub(super) fn stop_fetching(&mut self, _container: ContainerId, _now: Now) -> bool {
        false
    }

    /// Acts on the fetches that have ended.
    pub(super) fn take_files(&mut self, _now: Now) {}

    pub(super) fn release_files(&mut self, _container: ContainerId) {}

    pub(super) fn close_files(&mut self, _app: AppId) {}
}
