//! A workload, whichever format it came in: jobs, each with tasks.

mod csv;
mod sls;
mod swf;
#[cfg(test)]
mod tests;

use super::input::size::Amounts;
use super::input::{self, Format, Unused};
use super::names::Names;
use anyhow::{Result, ensure};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

/// A moment or a length of virtual time.
pub type Micros = u64;
pub const SECOND: Micros = 1_000_000;
/// The latest moment and the longest task: over 300 years, so seconds since 1970 will do.
pub const MAX_SECONDS: u64 = 10_000_000_000;

pub const MAX_TASKS: usize = 10_000_000;
pub const MAX_CONTAINERS: u64 = 100_000_000;
/// Whose a job is if the trace does not say.
const DEFAULT_USER: &str = "default";

/// Which times a CSV file must give.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Times {
    None,
    Submit,
    SubmitAndDuration,
}

/// One application.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Job {
    /// Where the file first gives it.
    pub line: u32,
    pub submit: Micros,
    pub user: u32,
    pub group: Option<u32>,
    pub queue: Option<u32>,
    pub name: Option<u32>,
    pub priority: Option<i16>,
}

/// One ask.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Task {
    pub line: u32,
    pub job: u32,
    /// When its job asks for it, at the earliest.
    pub submit: Micros,
    pub duration: Micros,
    pub count: u32,
    pub size: Amounts,
    pub gang: bool,
    /// Whether it waits for all of its job's other tasks, as a reduce does for the maps.
    pub is_reduce: bool,
    /// Within its job.
    pub priority: i32,
    pub label: Option<u32>,
    /// The GPU models that will do, with `|` between them.
    pub models: Option<u32>,
    /// The node that it prefers, as `node` or `/rack/node`.
    pub host: Option<u32>,
}

/// What a trace says of the cluster that it came from.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Origin {
    #[default]
    Unknown,
    Cores(u32),
    /// YARN's simulator, with as many nodes and racks as the file gives beside those that it names.
    Sls {
        nodes: u32,
        racks: u32,
    },
}

/// The numbers in jobs and tasks are of the names here.
#[derive(Debug, Default, PartialEq)]
pub struct Trace {
    pub jobs: Vec<Job>,
    /// A job's are together, in the order of the file.
    pub tasks: Vec<Task>,
    pub containers: u64,
    /// Users, groups, and the names of jobs.
    pub words: Names,
    pub queues: Names,
    pub labels: Names,
    pub models: Names,
    pub hosts: Names,
    pub origin: Origin,
    /// Records of jobs that cannot be replayed: how many for each reason, and the first one's line.
    pub skipped: BTreeMap<&'static str, (u64, u32)>,
}

impl Trace {
    pub fn read(path: &Path, format: Format, times: Times) -> Result<Self> {
        input::read(path, |text, unused| Self::parse(text, format, times, unused))
    }

    fn parse(text: &str, format: Format, times: Times, unused: &mut Unused) -> Result<Self> {
        let mut trace = Self::default();
        match format {
            Format::Swf => swf::parse(text, &mut trace),
            Format::Sls => sls::parse(text, &mut trace, unused),
            Format::Csv => csv::parse(text, times, &mut trace, unused),
        }?;
        if let Some((reason, (_, line))) = trace.skipped.first_key_value() {
            ensure!(!trace.jobs.is_empty(), "{line}: no job can be replayed: {reason}");
        }
        ensure!(!trace.jobs.is_empty(), "1: the file has no job");
        trace.tasks.sort_by_key(|task| task.job);
        Ok(trace)
    }

    /// Each job's places in `tasks`.
    pub fn task_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.tasks.chunk_by(|a, b| a.job == b.job).scan(0, |end, tasks| {
            *end += tasks.len();
            Some(*end - tasks.len()..*end)
        })
    }

    fn user(&mut self, name: Option<&str>) -> u32 {
        self.words.number(name.unwrap_or(DEFAULT_USER))
    }

    fn add_job(&mut self, job: Job) -> u32 {
        self.jobs.push(job);
        self.jobs.len() as u32 - 1
    }

    fn add_task(&mut self, task: Task) -> Result<()> {
        let nothing = Amounts { memory_mib: Some(0), ..Amounts::default() };
        ensure!(task.size != nothing, "the task asks for no CPU, memory or GPU");
        self.containers += u64::from(task.count);
        ensure!(
            self.containers <= MAX_CONTAINERS,
            "a trace has at most {MAX_CONTAINERS} containers"
        );
        ensure!(self.tasks.len() < MAX_TASKS, "a trace has at most {MAX_TASKS} tasks");
        self.tasks.push(task);
        Ok(())
    }

    fn skip(&mut self, reason: &'static str, line: u32) {
        self.skipped.entry(reason).or_insert((0, line)).0 += 1;
    }
}

fn micros(seconds: f64) -> Micros {
    (seconds * SECOND as f64).round() as Micros
}
