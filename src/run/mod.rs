//! `creel run`: submits a job to the bundled master, and follows it to its end.

mod acls;
mod files;
mod interrupt;
mod places;
pub mod size;
mod tasks;
mod waiting;

use crate::output::{Console, Lines, Tasks};
use crate::shell::Job;
use crate::{cluster, report};
use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::{OsStringValueParser, TypedValueParser};
use creel_client::{Client, LogEvent};
use creel_wire::client::{AppReport, GetApp, Submit};
use creel_wire::node::ReadLogs;
use creel_wire::{AppId, Launch, units};
use interrupt::Interrupts;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

/// The exit code when the job succeeded and some of its output is lost: `EX_IOERR`.
const OUTPUT_LOST: u8 = 74;
const NAME_CHARACTERS: usize = 60;
/// How many clusters in a row may exit just as they are given the job.
const SUBMITS: u32 = 3;
const PRIVATE_FOLDERS: &str =
    "each task runs beside its files, in a folder that is then deleted; --chdir names another";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    tasks: tasks::Args,
    /// Run at most this many tasks at a time
    #[arg(long, value_name = "N", conflicts_with_all = ["gang", "mpi"])]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    at_once: Option<u32>,
    /// Start once these applications have succeeded, and fail if one does not
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    after: Vec<String>,
    /// Cores for each task, such as 2 or 0.5
    #[arg(long, value_name = "C", default_value = "1", value_parser = size::parse_cores)]
    cpus: u32,
    /// Memory for each task, such as 512M or 4G [default: nearly its cores' share of a node's]
    #[arg(long, value_name = "SIZE", value_parser = size::parse_memory)]
    mem: Option<u32>,
    /// GPUs for each task: whole ones, such as 2, or a fraction of one, such as 0.5
    #[arg(long, value_name = "G", value_parser = units::parse_container_gpus)]
    gpus: Option<u32>,
    /// Take only GPUs of this model, or of one of several such as A100,H100
    #[arg(long, value_name = "MODEL", value_delimiter = ',', requires = "gpus")]
    gpu_model: Vec<String>,
    /// Run on nodes with this label [default: the queue's]
    #[arg(long)]
    label: Option<String>,
    /// Start all the tasks together or none, and restart them together
    #[arg(long)]
    gang: bool,
    /// Run the tasks as the ranks of one MPI program, as a gang
    #[arg(long)]
    mpi: bool,
    #[command(flatten)]
    places: places::Args,
    /// The queue, by path or unique name
    #[arg(short, long)]
    queue: Option<String>,
    /// Among the queue's jobs, the smaller is served first [default: the queue's]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i16>,
    /// End the job when it has run this long, such as 90s or 2h [default: the queue's limit]
    #[arg(long, value_name = "T", value_parser = milliseconds)]
    time: Option<u64>,
    /// A name for reports [default: the command]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    acls: acls::Args,
    /// Set a variable, on top of this environment
    #[arg(long, value_name = "K=V", value_parser = OsStringValueParser::new().try_map(variable))]
    env: Vec<(OsString, OsString)>,
    #[command(flatten)]
    files: files::Args,
    /// The folder to run in [default: the current one, or with files a task's private one].
    /// Files are then under $CREEL_FILES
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

fn milliseconds(text: &str) -> Result<u64> {
    let time: Duration = crate::config::value::time(text).map_err(|error| anyhow!(error))?;
    ensure!(!time.is_zero(), "a job needs some time");
    Ok(time.as_nanos().div_ceil(1_000_000).try_into()?)
}

impl Args {
    fn launch(&self) -> Result<Launch> {
        let dir = match &self.chdir {
            None if !self.files.is_empty() => None,
            None => {
                Some(std::env::current_dir().context("the current folder is gone; give --chdir")?)
            }
            Some(given) => {
                let context = || format!("cannot run in {}", given.display());
                let dir = given.canonicalize().with_context(context)?;
                ensure!(dir.is_dir(), "{}: it is not a folder", context());
                Some(dir)
            }
        };
        let mut env: BTreeMap<_, _> = std::env::vars_os().collect();
        env.extend(self.env.iter().cloned());
        // The only way to read it is to set it.
        let umask = rustix::process::umask(rustix::fs::Mode::RWXG | rustix::fs::Mode::RWXO);
        rustix::process::umask(umask);
        Ok(Launch {
            command: self.command.iter().map(Into::into).collect(),
            env: env.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
            dir: dir.map(Into::into),
            umask: Some(umask.as_raw_mode()),
            attached: !self.detach,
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
    tasks: u32,
    interrupts: Option<Interrupts>,
}

pub fn run(dir: &Path, json: bool, args: Args) -> Result<ExitCode> {
    let Submitted { mut client, app, tasks, interrupts } = submit(dir, &args)?;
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
    let last = cluster::roaming(dir, client, |client| {
        let last = follow(dir, client, app, Console::new(json, tasks), tasks);
        // Output that cannot be delivered ends the job, as it would a local command.
        last.inspect_err(|error| {
            if !error.downcast_ref().is_some_and(cluster::is_gone) {
                interrupt::cancel(dir, app)
            }
        })
    });
    let (last, dropped) = last.map_err(|error| {
        if error.downcast_ref().is_some_and(cluster::is_gone) {
            return anyhow!("the cluster in {} stopped before {app} ended", dir.display());
        }
        error
    })?;
    if json {
        report::print_app(&last, &welcome)?;
    }
    let mut code = report::conclude(&last);
    if dropped && code == ExitCode::SUCCESS {
        crate::terminal::say("the job succeeded, but some of its output could not be kept");
        code = OUTPUT_LOST.into();
    }
    Ok(caught.get().map_or(code, |&signal| crate::cli::die_by(signal)))
}

fn submit(dir: &Path, args: &Args) -> Result<Submitted> {
    let Args { retries, fail_fast, at_once, mpi, priority, time: time_limit_ms, .. } = *args;
    let (launch, gpu_models, gang) = (args.launch()?, args.gpu_model.clone(), args.gang || mpi);
    let mut job =
        Job { launch, retries, fail_fast, gang, gpu_models, at_once, mpi, ..Job::default() };
    args.tasks.fill(&mut job)?;
    let files = args.files.resolve()?;
    if job.launch.dir.is_none() {
        crate::terminal::say(PRIVATE_FOLDERS);
    }
    let (nonce, mut interrupts, mut submits) = (fastrand::u64(1..), None, 0);
    loop {
        let (mut client, report) = cluster::connect_or_start(dir)?;
        let size = size::of_task(args.cpus, args.mem, &report.node_sizes);
        job.size = size::with_gpus(size, args.gpus.unwrap_or(0), &client.welcome().resources)?;
        job.places = args.places.check(&mut client)?;
        let checkpoint = args.tasks.checkpoint(&mut client, &mut job)?.into();
        submits += 1;
        job.launch.files = match files.send(&mut client) {
            Err(error)
                if error.downcast_ref().is_some_and(cluster::is_gone) && submits < SUBMITS =>
            {
                continue;
            }
            sent => sent?,
        };
        if !args.detach && interrupts.is_none() {
            interrupts = Some(Interrupts::catch()?);
        }
        let (name, queue, label) = (args.name(), args.queue.clone(), args.label.clone());
        let (acls, after) = (args.acls.acls(), args.after.clone());
        let submit = Submit {
            nonce,
            name,
            queue,
            label,
            priority,
            time_limit_ms,
            acls,
            after,
            checkpoint,
            ..job.submission()
        };
        match client.call(submit) {
            Err(error) if cluster::is_gone(&error) && submits < SUBMITS => {}
            reply => {
                return Ok(Submitted { client, app: reply?.app, tasks: job.tasks, interrupts });
            }
        }
    }
}

/// Gives the last report, and whether any output was dropped.
fn follow(
    dir: &Path,
    client: Client,
    app: AppId,
    console: Console,
    tasks: u32,
) -> Result<(AppReport, bool)> {
    let request = ReadLogs { follow: true, attached: true, ..ReadLogs::default() };
    let (mut logs, mut dropped) = (client.logs(&app.to_string(), request)?, false);
    let mut lines = Lines::new(if tasks == 1 { Tasks::One } else { Tasks::Many }, console);
    let mut reasons = waiting::Reasons::new(dir, app);
    loop {
        match lines.pump(&mut logs, Some(waiting::INTERVAL / 4))? {
            Some(LogEvent::End) => return Ok((logs.report().clone(), dropped)),
            Some(LogEvent::Changed) => lines.sink().set_progress(logs.report().progress),
            event => dropped |= event.as_ref().is_some_and(crate::output::is_dropped),
        }
        reasons.news().try_for_each(|reason| lines.say(&reason))?;
    }
}
