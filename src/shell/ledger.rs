//! Which tasks are finished, in space that follows the number under way, not the size of the job.
//!
//! Indices are handed out in order, so a task is finished if it is below `next` and not open. Tasks
//! that must run again go first, which keeps the open ones about as few as the running ones.

use super::job::{self, Job};
use super::stretches::Stretches;
use anyhow::{Context, Result, ensure};
use creel_wire::node::TaskKey;
use creel_wire::{Cause, Exit, Outcome};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// How many failed tasks the job's diagnostics name.
const NAMED_FAILURES: usize = 3;
/// How many stretches of failed tasks are remembered for a rerun.
const MAX_FAILED_STRETCHES: usize = 50_000;
const MEMORY_HINT: &str = "ask for more memory with --mem";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Tries {
    /// The run that is under way, or is next.
    run: u32,
    /// How many of the earlier runs were the program's own failures.
    failures: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Failures {
    count: u64,
    /// Those with the lowest indices, so that the verdict does not depend on timing.
    lowest: BTreeMap<u64, Exit>,
    /// All of them, unless that takes too much room.
    indices: Stretches,
}

#[derive(Default, Serialize, Deserialize)]
struct Checkpoint {
    next: u64,
    /// Stretches of open tasks: the first index, the length, and their run and failures.
    open: Vec<(u64, u64, u32, u32)>,
    failed: Failures,
    repeats: BTreeMap<Outcome, u64>,
    /// The tasks after `next` that succeeded in the job that this one reruns.
    spared: Stretches,
    checksum: u32,
}

/// The checkpoint with which `job` runs only what did not succeed in the job that left `last`, and
/// how many tasks that is.
pub fn rerun(job: &Job, last: &[u8]) -> Result<(Vec<u8>, u64)> {
    let Checkpoint { next, open, failed, mut spared, checksum, .. } =
        job::decode_or_default(last).context("a gang is only run whole")?;
    ensure!(last.is_empty() || checksum == job.checksum(), "it had other lines than this job has");
    let mut unfinished = failed.indices;
    ensure!(unfinished.indices() == failed.count, "too many of its tasks failed to remember which");
    open.into_iter().for_each(|(first, length, ..)| unfinished.insert(first..first + length));
    unfinished.gaps(next).iter().for_each(|succeeded| spared.insert(succeeded));
    let left = u64::from(job.tasks) - spared.indices();
    let (next, checksum) = (spared.pass(0), job.checksum());
    Ok((job::encode(&Checkpoint { next, spared, checksum, ..Checkpoint::default() }), left))
}

#[derive(Debug, Default)]
pub struct Ledger {
    /// Whether its tasks fail for want of each other, so that the first to do so is the cause.
    is_gang: bool,
    first_failure: Option<(u64, Exit)>,
    spared: Stretches,
    spared_tasks: u64,
    checksum: u32,
    tasks: u64,
    retries: u32,
    next: u64,
    open: BTreeMap<u64, Tries>,
    /// The open tasks that are not running.
    again: BTreeSet<u64>,
    failed: Failures,
    /// How many runs were followed by another, for each reason that the submitter is told of.
    repeats: BTreeMap<Outcome, u64>,
}

impl Ledger {
    pub fn new(tasks: u32, retries: u32) -> Self {
        Self { tasks: tasks.into(), retries, ..Self::default() }
    }

    /// For one round of a gang, in which no task is tried twice.
    pub fn of_gang(tasks: u32) -> Self {
        Self { is_gang: true, ..Self::new(tasks, 0) }
    }

    /// The ledger as of a checkpoint, or of a new job if that is empty. Nothing counts as running.
    pub fn restore(job: &Job, checkpoint: &[u8]) -> Result<Self> {
        let Checkpoint { next, open, failed, repeats, spared, .. } =
            job::decode_or_default(checkpoint)?;
        let open: BTreeMap<_, _> = (open.into_iter())
            .flat_map(|(first, length, run, failures)| {
                (first..first + length).map(move |index| (index, Tries { run, failures }))
            })
            .collect();
        let again = open.keys().copied().collect();
        let (spared_tasks, checksum, new) =
            (spared.indices(), job.checksum(), Self::new(job.tasks, job.retries));
        Ok(Self { next, open, again, failed, repeats, spared, spared_tasks, checksum, ..new })
    }

    pub fn checkpoint(&self) -> Vec<u8> {
        let mut open: Vec<(u64, u64, u32, u32)> = Vec::new();
        for (&index, &tries) in &self.open {
            match open.last_mut() {
                Some(&mut (first, ref mut length, run, failures))
                    if first + *length == index && tries == (Tries { run, failures }) =>
                {
                    *length += 1;
                }
                _ => open.push((index, 1, tries.run, tries.failures)),
            }
        }
        let (next, repeats) = (self.next, self.repeats.clone());
        let (failed, spared, checksum) = (self.failed.clone(), self.spared.clone(), self.checksum);
        job::encode(&Checkpoint { next, open, failed, repeats, spared, checksum })
    }

    /// How many tasks need a container.
    pub fn waiting(&self) -> u64 {
        self.tasks - self.next - self.spared_tasks + self.again.len() as u64
    }

    /// How many tasks have been begun and are not finished.
    pub fn open(&self) -> usize {
        self.open.len()
    }

    pub fn finished(&self) -> u64 {
        self.next + self.spared_tasks - self.open.len() as u64
    }

    pub fn failed(&self) -> u64 {
        self.failed.count
    }

    /// Hands out the next run.
    pub fn take(&mut self) -> Option<TaskKey> {
        if self.again.is_empty() && self.next < self.tasks {
            return Some(TaskKey { index: self.open_next(), run: 0 });
        }
        let index = self.again.pop_first()?;
        Some(TaskKey { index, run: self.open[&index].run })
    }

    fn open_next(&mut self) -> u64 {
        let index = self.next;
        self.open.insert(index, Tries::default());
        self.next = self.spared.pass(index + 1);
        self.spared_tasks -= self.next - (index + 1);
        index
    }

    /// Hands out a run that an earlier attempt started, unless the ledger is already past it.
    pub fn claim(&mut self, key: TaskKey) -> bool {
        while self.next <= key.index && key.index < self.tasks {
            let index = self.open_next();
            self.again.insert(index);
        }
        let current = self.open.get(&key.index).is_some_and(|tries| tries.run <= key.run);
        let claimed = current && self.again.remove(&key.index);
        if claimed {
            self.tries(key).run = key.run;
        }
        claimed
    }

    /// Takes back a run that came to nothing through no fault of the program's.
    pub fn put_back(&mut self, key: TaskKey) {
        self.tries(key).run = key.run + 1;
        self.again.insert(key.index);
    }

    /// Records how a run ended.
    pub fn settle(&mut self, key: TaskKey, exit: Exit) {
        let outcome = exit.outcome();
        if !exit.cause.blames_program() {
            return self.repeat(key, outcome);
        }
        if outcome != Outcome::Succeeded {
            if self.tries(key).failures < self.retries {
                self.tries(key).failures += 1;
                return self.repeat(key, outcome);
            }
            self.failed.count += 1;
            if self.failed.indices.count() < MAX_FAILED_STRETCHES {
                self.failed.indices.insert(key.index..key.index + 1);
            }
            // A signal that no peer sent explains the others' errors, even if they were heard of first.
            let outranks = |(_, first): &(u64, Exit)| is_violent(&exit) && !is_violent(first);
            if self.is_gang && self.first_failure.as_ref().is_none_or(outranks) {
                self.first_failure = Some((key.index, exit.clone()));
            }
            self.failed.lowest.insert(key.index, exit);
            if self.failed.lowest.len() > NAMED_FAILURES {
                self.failed.lowest.pop_last();
            }
        }
        self.open.remove(&key.index);
    }

    fn repeat(&mut self, key: TaskKey, outcome: Outcome) {
        if !matches!(outcome, Outcome::Failed | Outcome::Cancelled) {
            *self.repeats.entry(outcome).or_default() += 1;
        }
        self.put_back(key);
    }

    /// The code of the lowest task that failed, or a gang's first, or 0, and what to tell the submitter.
    pub fn verdict(&self) -> (i32, String) {
        let Self { tasks, failed: Failures { count, lowest, .. }, .. } = self;
        let cause = self.first_failure.clone().map(|cause| BTreeMap::from([cause]));
        let lowest = cause.as_ref().unwrap_or(lowest);
        let Some(first) = lowest.values().next() else { return (0, String::new()) };
        let mut parts: Vec<_> = lowest.iter().map(|(&i, exit)| self.describe(i, exit)).collect();
        if *count > lowest.len() as u64 {
            parts.push(format!("{count} of {tasks} tasks failed"));
        }
        if self.finished() < *tasks {
            parts.push(format!("{} of {tasks} cancelled", tasks - self.finished()));
        }
        if lowest.values().any(|exit| exit.cause == Cause::OutOfMemory) {
            parts.push(MEMORY_HINT.into());
        }
        let code = match first.cause {
            // A program can outlive the child that was killed, and exit with any code.
            Cause::OutOfMemory => super::OUT_OF_MEMORY,
            _ if first.code > 0 => first.code,
            _ => super::FAILURE,
        };
        (code, parts.join("; "))
    }

    /// What to tell the submitter of runs that were not the last of their tasks.
    pub fn history(&self) -> impl Iterator<Item = String> {
        self.repeats.iter().map(|(&outcome, &count)| {
            let cost = match outcome {
                Outcome::OutOfMemory => "and was retried",
                _ => "at no cost in retries",
            };
            format!("a task {} {}, {cost}", outcome.phrase(), super::times(count))
        })
    }

    fn describe(&self, index: u64, exit: &Exit) -> String {
        let mut text = match exit.cause {
            Cause::LaunchFailed => format!("task {index} could not start"),
            Cause::OutOfMemory => format!("task {index} ran out of memory"),
            _ => format!("task {index} exited with code {}", exit.code),
        };
        if self.retries > 0 {
            text += &format!(" on the last of {} tries", u64::from(self.retries) + 1);
        }
        if !exit.note.is_empty() {
            text += &format!(" ({})", exit.detail());
        }
        text
    }

    fn tries(&mut self, key: TaskKey) -> &mut Tries {
        self.open
            .get_mut(&key.index)
            .expect("a run that was handed out is open until it is settled")
    }
}

fn is_violent(exit: &Exit) -> bool {
    exit.cause == Cause::OutOfMemory || exit.code > 128
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exited(code: i32) -> Exit {
        Exit { cause: Cause::Exited, code, note: String::new() }
    }

    #[test]
    fn a_checkpoint_of_a_million_running_tasks_is_a_few_bytes() {
        let job = Job { tasks: 1_000_000, ..Job::default() };
        let mut ledger = Ledger::restore(&job, &[]).unwrap();
        while ledger.take().is_some() {}
        ledger.settle(TaskKey { index: 7, run: 0 }, exited(0));
        let checkpoint = ledger.checkpoint();
        assert!(checkpoint.len() < 120, "{}", checkpoint.len());
        let mut restored = Ledger::restore(&job, &checkpoint).unwrap();
        assert_eq!((restored.waiting(), restored.finished()), (999_999, 1));
        assert!(!restored.claim(TaskKey { index: 7, run: 0 }));
    }

    #[test]
    fn the_lowest_failed_task_gives_the_code_whatever_the_order() {
        let mut ledger = Ledger::restore(&Job { tasks: 6, ..Job::default() }, &[]).unwrap();
        let keys: Vec<_> = std::iter::from_fn(|| ledger.take()).collect();
        keys.into_iter().rev().for_each(|key| ledger.settle(key, exited(key.index as i32 * 2)));
        let words = "task 1 exited with code 2; task 2 exited with code 4; \
                     task 3 exited with code 6; 5 of 6 tasks failed";
        assert_eq!(ledger.verdict(), (2, words.into()));
    }

    #[test]
    fn running_out_of_memory_uses_a_retry_and_a_drain_does_not() {
        let mut ledger = Ledger::new(1, 1);
        for cause in [Cause::Drained, Cause::OutOfMemory, Cause::NodeLost, Cause::OutOfMemory] {
            let key = ledger.take().unwrap();
            ledger.settle(key, Exit { cause, code: 0, note: "out of memory: its peak".into() });
        }
        let words = "task 0 ran out of memory on the last of 2 tries (its peak); \
                     ask for more memory with --mem";
        assert_eq!((ledger.verdict(), ledger.take()), ((137, words.into()), None));
        let history = [
            "a task ran out of memory once, and was retried",
            "a task was stopped by its node's drain once, at no cost in retries",
            "a task lost its node once, at no cost in retries",
        ];
        assert_eq!(Vec::from_iter(ledger.history()), history);
    }

    #[test]
    fn reruns_of_reruns_repeat_exactly_what_has_not_succeeded() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let job = Job { tasks: rng.u32(1..60), ..Job::default() };
            let (mut left, mut checkpoint) =
                (BTreeSet::from_iter(0..u64::from(job.tasks)), Vec::new());
            while !left.is_empty() {
                let (start, count) = rerun(&job, &checkpoint).unwrap();
                let mut ledger = Ledger::restore(&job, &start).unwrap();
                assert_eq!([count, ledger.waiting()], [left.len() as u64; 2], "seed {seed}");
                // The job is killed part of the way through, with some tasks running.
                for index in left.clone().into_iter().take(rng.usize(..=left.len())) {
                    let key = ledger.take().unwrap();
                    assert_eq!(key.index, index, "seed {seed}");
                    match rng.u8(..3) {
                        0 if left.remove(&index) => ledger.settle(key, exited(0)),
                        1 => ledger.settle(key, exited(1)),
                        _ => {}
                    }
                }
                checkpoint = ledger.checkpoint();
            }
        }
    }

    #[test]
    fn a_gang_blames_the_member_that_was_killed_and_not_its_peers() {
        let mut ledger = Ledger::of_gang(3);
        let keys: Vec<_> = std::iter::from_fn(|| ledger.take()).collect();
        for (rank, code) in [(1, 15), (2, 139), (0, 134)] {
            ledger.settle(keys[rank], exited(code));
        }
        assert_eq!(
            ledger.verdict(),
            (139, "task 2 exited with code 139; 3 of 3 tasks failed".into())
        );
    }

    #[test]
    fn a_checkpoint_of_another_version_is_refused() {
        let error = Ledger::restore(&Job::default(), &[9, 0]).unwrap_err();
        assert!(error.to_string().contains("version 9"));
    }
}
