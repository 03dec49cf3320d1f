//! Which tasks a job has: a number, one for each line of a file, or those that failed before.

use crate::config::{read_text, text_from};
use crate::shell::lines::{self, Packed};
use crate::shell::{self, Job};
use crate::terminal::say;
use anyhow::{Context, Result, ensure};
use creel_client::Client;
use creel_wire::client::{AppReport, AppState, GetApp, GetCheckpoint};
use std::path::{Path, PathBuf};

/// Within what the manager lets one application ask for.
const MAX_TASKS: u32 = 10_000_000;
const MAX_LIST_MIB: u64 = 64;

#[derive(clap::Args)]
#[group(id = "which_tasks")]
pub struct Args {
    /// How many tasks to run; each finds its index, from 0, in CREEL_TASK_INDEX [default: 1]
    #[arg(short = 'n', long, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_TASKS)))]
    tasks: Option<u32>,
    /// Run a task for each line of a file, or of `-`. The line replaces {} in CMD, or else follows it
    #[arg(long, value_name = "FILE", conflicts_with_all = ["tasks", "mpi"])]
    each_line: Option<PathBuf>,
    /// Run only the tasks that did not succeed in this earlier job
    #[arg(long, value_name = "ID", conflicts_with_all = ["gang", "mpi"])]
    rerun: Option<String>,
}

impl Args {
    /// Gives a job its tasks.
    pub fn fill(&self, job: &mut Job) -> Result<()> {
        job.tasks = self.tasks.unwrap_or(1);
        let most = shell::mpi::MAX_RANKS;
        ensure!(!job.mpi || job.tasks <= most, "an MPI job has at most {most} ranks");
        let Some(path) = &self.each_line else { return Ok(()) };
        lines::check(&job.launch.command)?;
        let is_stdin = path.as_os_str() == "-";
        let path = if is_stdin { Path::new("standard input") } else { path.as_path() };
        let text = match is_stdin {
            true => text_from(Ok(std::io::stdin()), path, MAX_LIST_MIB)?,
            false => read_text(path, MAX_LIST_MIB)?,
        };
        let context = || format!("cannot make tasks of {}", path.display());
        let lines = Packed::new(&text).with_context(context)?;
        ensure!(lines.count <= MAX_TASKS, "{}: it has over {MAX_TASKS} lines", context());
        (job.tasks, job.lines) = (lines.count, Some(lines));
        Ok(())
    }

    /// The checkpoint that the job starts from. A rerun may take its number of tasks from the past.
    pub fn checkpoint(&self, client: &mut Client, job: &mut Job) -> Result<Vec<u8>> {
        let Some(app) = self.rerun.clone() else { return Ok(Vec::new()) };
        let past = client.call(GetApp { app })?;
        self.resume(client, &past, job).with_context(|| format!("cannot rerun {}", past.id))
    }

    fn resume(&self, client: &mut Client, past: &AppReport, job: &mut Job) -> Result<Vec<u8>> {
        ensure!(past.state.is_over(), "it has yet to end");
        ensure!(past.state != AppState::Succeeded, "all its tasks succeeded");
        let count = past.tasks.filter(|_| past.kind == shell::KIND);
        let count = u32::try_from(count.context("`creel run` did not start it")?)?;
        if self.tasks.is_none() && job.lines.is_none() {
            job.tasks = count;
        }
        ensure!(job.tasks == count, "it had {count} tasks, and this job has {}", job.tasks);
        let last = client.call(GetCheckpoint { app: past.id.to_string() })?;
        let (checkpoint, left) = shell::ledger::rerun(job, &last)?;
        say(format_args!("running {left} of the {count} tasks of {} again", past.id));
        Ok(checkpoint)
    }
}
