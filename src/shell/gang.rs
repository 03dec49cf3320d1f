//! A gang's rounds. In each, all the tasks start together, under the round's number as their run.
//!
//! A round that loses a member is stopped, and judged only when all have ended: members often crash
//! because a peer was taken away, and that must cost no retry. Agents keep a round's outcomes until
//! the next one begins, so the checkpoint holds none.

use super::job::{self, Job};
use super::ledger::Ledger;
use anyhow::Result;
use creel_wire::{Cause, Exit, Outcome};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Checkpoint {
    round: u32,
    /// How many of the earlier rounds were the program's own failures.
    failures: u32,
    /// The ways in which the cluster took members of the others away.
    losses: BTreeSet<Outcome>,
}

#[derive(Debug)]
pub struct Gang {
    stored: Checkpoint,
    tasks: u32,
    retries: u32,
    /// Whether any member of this round has been started.
    pub has_begun: bool,
    /// Whether the members of this round have been told to stop.
    pub is_stopping: bool,
    /// Whether the cluster has taken a member of this round away.
    lost_member: bool,
}

impl Gang {
    /// The gang as of a checkpoint, or a new one if that is empty.
    pub fn restore(job: &Job, checkpoint: &[u8]) -> Result<Self> {
        let stored = job::decode_or_default(checkpoint)?;
        let Job { tasks, retries, .. } = *job;
        Ok(Self {
            stored,
            tasks,
            retries,
            has_begun: false,
            is_stopping: false,
            lost_member: false,
        })
    }

    pub fn checkpoint(&self) -> Vec<u8> {
        job::encode(&self.stored)
    }

    pub fn round(&self) -> u32 {
        self.stored.round
    }

    pub fn new_ledger(&self) -> Ledger {
        Ledger::of_gang(self.tasks)
    }

    pub fn note_ending(&mut self, exit: &Exit) {
        if matches!(
            exit.cause,
            Cause::Preempted | Cause::NodeLost | Cause::Drained | Cause::Expired
        ) {
            self.lost_member = true;
            self.stored.losses.insert(exit.outcome());
        }
    }

    /// Whether this round can no longer succeed.
    pub fn is_broken(&self, ledger: &Ledger) -> bool {
        self.has_begun && (ledger.failed() > 0 || ledger.waiting() > 0)
    }

    /// Moves on from a broken round whose members have all ended, unless no retry is left for it.
    pub fn next_round(&mut self, ledger: &Ledger) -> bool {
        if ledger.failed() > 0 && !self.lost_member {
            if self.stored.failures == self.retries {
                return false;
            }
            self.stored.failures += 1;
        }
        self.stored.round += 1;
        (self.has_begun, self.is_stopping, self.lost_member) = (false, false, false);
        true
    }

    /// What to tell the submitter of the earlier rounds.
    pub fn history(&self) -> impl Iterator<Item = String> {
        let Checkpoint { round, failures, .. } = self.stored;
        let losses = Vec::from_iter(self.stored.losses.iter().map(|loss| loss.phrase()));
        let how = if losses.is_empty() {
            String::new()
        } else {
            format!(" (it {})", losses.join(", or "))
        };
        let causes = [
            (failures, "after a task failed".into()),
            (round - failures, format!("after losing a task, at no cost in retries{how}")),
        ];
        causes.into_iter().filter(|&(count, _)| count > 0).map(|(count, cause)| {
            format!("the gang was restarted {} {cause}", super::times(count.into()))
        })
    }
}
