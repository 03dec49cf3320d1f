//! `creel run`: submits a job to the bundled master, and follows it to its end.

mod interrupt;
mod size;

use crate::output::{Console, Lines, Tasks};
use crate::shell::Job;
use crate::{cluster, report};
use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::{OsStringValueParser, TypedValueParser};
use creel_client::{Client, LogEvent};
use creel_wire::client::{AppReport, AppState, GetApp, Submit};
use creel_wire::node::ReadLogs;
use creel_wire::{AppId, Launch, Size, units};
use interrupt::Interrupts;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

/// How long a job may wait for its first task's room before the user is told why nothing happens.
const QUIET_WAIT: Duration = Duration::from_secs(3);
/// Within what the manager lets one application ask for.
const MAX_TASKS: i64 = 10_000_000;
const NAME_CHARACTERS: usize = 60;
/// How many clusters in a row may exit just as they are given the job.
const SUBMITS: u32 = 3;

#[derive(clap::Args)]
pub struct Args {
    /// How many tasks to run; each finds its index, from 0, in CREEL_TASK_INDEX
    #[arg(short = 'n', long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MAX_TASKS))]
    tasks: u32,
    /// Cores for each task, such as 2 or 0.5
    #[arg(long, value_name = "C", default_value = "1", value_parser = size::parse_cores)]
    cpus: u32,
    /// Memory for each task, such as 512M or 4G [default: nearly its cores' share of a node's]
    #[arg(long, value_name = "SIZE", value_parser = size::parse_memory)]
    mem: Option<u32>,
    /// The queue, by path or unique name
    #[arg(short, long)]
    queue: Option<String>,
    /// A name for reports [default: the command]
    #[arg(long)]
    name: Option<String>,
    /// Set a variable, on top of this environment
    #[arg(long, value_name = "K=V", value_parser = OsStringValueParser::new().try_map(variable))]
    env: Vec<(OsString, OsString)>,
    /// The folder to run in [default: the current one]
    #[arg(long, value_name = "DIR")]
    chdir: Option<PathBuf>,
    /// Run a task that fails up to this many more times
    #[arg(long, value_name = "R", default_value_t = 0)]
    retries: u32,
    /// End the job as soon as a task has failed for good
    #[arg(long)]
    fail_fast: bool,
    /// Print the application's id and return
    #[arg(long)]
    detach: bool,
    /// The program and its arguments. No shell reads them
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn variable(text: OsString) -> Result<(OsString, OsString), &'static str> {
    let bytes = text.as_bytes();
    let at = bytes.iter().position(|&byte| byte == b'=').filter(|&at| at > 0);
    let at = at.ok_or("write it as NAME=VALUE")?;
    Ok((OsStr::from_bytes(&bytes[..at]).into(), OsStr::from_bytes(&bytes[at + 1..]).into()))
}

impl Args {
    fn launch(&self) -> Result<Launch> {
        let dir = match &self.chdir {
            None => std::env::current_dir().context("the current folder is gone; give --chdir")?,
            Some(given) => {
                let context = || format!("cannot run in {}", given.display());
                let dir = given.canonicalize().with_context(context)?;
                ensure!(dir.is_dir(), "{}: it is not a folder", context());
                dir
            }
        };
        let mut env: BTreeMap<_, _> = std::env::vars_os().collect();
        env.extend(self.env.iter().cloned());
        Ok(Launch {
            command: self.command.iter().map(Into::into).collect(),
            env: env.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
            dir: Some(dir.into()),
            ..Launch::default()
        })
    }

    fn name(&self) -> String {
        self.name.clone().unwrap_or_else(|| {
            let command = self.command.join(OsStr::new(" "));
            let command = command.to_string_lossy();
            match command.char_indices().nth(NAME_CHARACTERS) {
                Some((end, _)) => format!("{}…", &command[..end]),
                None => command.into_owned(),
            }
        })
    }
}

struct Submitted {
    client: Client,
    app: AppId,
    size: Size,
    interrupts: Option<Interrupts>,
}

pub fn run(dir: &Path, json: bool, args: Args) -> Result<ExitCode> {
    let Submitted { mut client, app, size, interrupts } = submit(dir, &args)?;
    let Some(interrupts) = interrupts else {
        if json {
            report::print_app(&client.call(GetApp { app: app.to_string() })?, client.welcome())?;
        } else {
            writeln!(std::io::stdout(), "{app}")?;
        }
        return Ok(ExitCode::SUCCESS);
    };
    let caught = interrupts.cancel_on_signal(dir.to_owned(), app);
    let welcome = client.welcome().clone();
    let last = follow(dir, client, app, size, Console::new(json, args.tasks), args.tasks);
    let last = last.map_err(|error| {
        if error.downcast_ref().is_some_and(cluster::is_gone) {
            return anyhow!("the cluster in {} stopped before {app} ended", dir.display());
        }
        // Output that cannot be delivered ends the job, as it would a local command.
        interrupt::cancel(dir, app);
        error
    })?;
    if json {
        report::print_app(&last, &welcome)?;
    }
    let code = report::conclude(&last);
    Ok(caught.get().map_or(code, |&signal| crate::die_by(signal)))
}

fn submit(dir: &Path, args: &Args) -> Result<Submitted> {
    let Args { tasks, retries, fail_fast, .. } = *args;
    let mut job = Job { launch: args.launch()?, tasks, retries, fail_fast, size: Size::default() };
    let (nonce, mut interrupts, mut submits) = (fastrand::u64(1..), None, 0);
    loop {
        let (mut client, report) = cluster::connect_or_start(dir)?;
        job.size = size::of_task(args.cpus, args.mem, &report.node_sizes);
        if !args.detach && interrupts.is_none() {
            interrupts = Some(Interrupts::catch()?);
        }
        submits += 1;
        let (name, queue) = (args.name(), args.queue.clone());
        match client.call(Submit { nonce, name, queue, ..job.submission() }) {
            Err(error) if cluster::is_gone(&error) && submits < SUBMITS => {}
            reply => return Ok(Submitted { client, app: reply?.app, size: job.size, interrupts }),
        }
    }
}

fn follow(
    dir: &Path,
    client: Client,
    app: AppId,
    size: Size,
    console: Console,
    tasks: u32,
) -> Result<AppReport> {
    let mut logs =
        client.logs(&app.to_string(), ReadLogs { follow: true, ..ReadLogs::default() })?;
    let mut lines = Lines::new(if tasks == 1 { Tasks::One } else { Tasks::Many }, console);
    let mut explain_at = Some(Instant::now() + QUIET_WAIT);
    loop {
        let timeout = explain_at.map(|at| at.saturating_duration_since(Instant::now()));
        match lines.pump(&mut logs, timeout)? {
            Some(LogEvent::End) => return Ok(logs.report().clone()),
            Some(LogEvent::Changed) => lines.sink().set_progress(logs.report().progress),
            Some(LogEvent::Output(_)) => explain_at = None,
            Some(_) => {}
            None => {
                explain_at = None;
                let now = Client::connect(dir)?.call(GetApp { app: app.to_string() })?;
                if let Some(what) = awaited(&now, size) {
                    lines.say(&format!("{app} is waiting in {} for room for {what}", now.queue))?;
                }
            }
        }
    }
}

/// What the job lacks, if it has yet to run anything.
fn awaited(app: &AppReport, task: Size) -> Option<String> {
    match app.containers {
        0 if app.state == AppState::Accepted => Some("its master".into()),
        1 if app.pending > 0 && app.progress == 0.0 => Some(units::describe(&task.0, &[])),
        _ => None,
    }
}
