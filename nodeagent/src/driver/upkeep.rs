//! The driver's part in the node's health and its journal.

use super::Agent;
use creel_wire::OsText;
use std::io;
use std::time::Instant;
use tracing::{info, warn};

/// What the checks have found.
#[derive(Debug, Default)]
pub struct Findings {
    problems: Vec<String>,
    is_sick: bool,
    /// Whether the log has spoken of them.
    was_reported: bool,
}

impl Agent {
    /// Stores what has changed. It comes before anything that is launched or sent because of that.
    pub(super) fn record(&mut self) {
        if self.node.is_leaving() {
            self.journal.sign_off();
        }
        let stored = if self.journal.is_open() && self.journal.wants_snapshot(self.pool.is_empty())
        {
            self.journal.replace(&self.node.snapshot())
        } else {
            self.journal.append(&self.node.take_records())
        };
        if stored.is_err() {
            self.review_fitness(stored);
        }
    }

    pub(super) fn check_health(&mut self, now: Instant) {
        if !self.health.turn(now) {
            return;
        }
        self.good_disks = self.health.verdict.good_disks();
        let stored = if self.journal.is_open() {
            Ok(())
        } else {
            self.journal.replace(&self.node.snapshot())
        };
        self.review_fitness(stored);
    }

    /// Tells the node and the log if the checks and the journal's last write change how fit it is.
    /// Running containers matter more than the journal, so its failure only keeps new ones away.
    pub(super) fn review_fitness(&mut self, stored: io::Result<()>) {
        let fault = |cause| format!("the agent's journal cannot be written: {cause}");

        let (mut problems, mut is_sick) = self.health.verdict.problems();
        is_sick |= stored.is_err();
        problems.extend(stored.err().map(fault));
        let findings = &mut self.findings;
        if (&problems, is_sick) == (&findings.problems, findings.is_sick) {
            return;
        }
        let text = problems.join("; ");
        if !self.health.verdict.is_known() {
            // Every start passes through this, so it is no news.
        } else if !problems.is_empty() {
            warn!(
                "{}: {text:?}",
                if is_sick { "the node is sick" } else { "the node goes on without" }
            );
        } else if findings.was_reported {
            info!("the node is well again");
        }
        findings.was_reported = self.health.verdict.is_known() && !problems.is_empty();
        (findings.problems, findings.is_sick) = (problems, is_sick);
        self.node.handle_health(is_sick.then_some(text));
    }

    /// The node's folder on each good disk.
    pub(super) fn fit_disks(&self) -> Vec<OsText> {
        self.good_disks.iter().map(|&disk| self.folder.disks[disk].0.clone().into()).collect()
    }

    /// The node's folder on the disk for the next container. With none good, it takes its chance.
    pub(super) fn next_disk(&mut self) -> OsText {
        self.launches += 1;
        let turn = self.launches.checked_rem(self.good_disks.len());
        self.folder.disks[turn.map_or(0, |turn| self.good_disks[turn])].0.clone().into()
    }
}
