//! `creel bench`: load for the engine in this process, or for a manager over the wire.
//!
//! `docs/benchmarks.md` has the options, and `docs/performance.md` the figures.

mod agents;
mod bulk;
mod churn;
mod demand;
mod engine;
mod growth;
mod options;
mod pace;
mod page;
mod program;
mod replay;
mod report;
mod rest;
mod restart;
mod rig;
mod script;
mod submissions;
mod sweep;
mod wire;
mod workload;

pub use options::Args;

use anyhow::Result;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

/// `dir` gives the folder of the cluster that `--running` aims at.
pub fn run(dir: impl FnOnce() -> Result<PathBuf>, json: bool, mut args: Args) -> Result<ExitCode> {
    args.check()?;
    args.sizes = args.all_sizes();
    match () {
        _ if !args.point && (args.sweep.is_some() || args.html.is_some()) => {
            return sweep::run(json, &args);
        }
        _ if args.wire && args.load.is_none() => return wire::serve(&args),
        _ if args.growth.is_some() => growth::run(json, &args)?,
        _ if args.submissions => submissions::run(json, &args)?,
        _ if args.restart => restart::run(json, &args)?,
        _ if args.agents => agents::run(json, &args)?,
        _ => run_workload(dir, json, &args)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The modes that share one kind of report.
fn run_workload(dir: impl FnOnce() -> Result<PathBuf>, json: bool, args: &Args) -> Result<()> {
    let reports = match (&args.load, &args.trace) {
        (Some(dir), _) => wire::load(dir, args)?,
        (_, Some(path)) => vec![replay::run(path, args)?],
        _ if args.running => wire::running::run(&dir()?, args.clone())?,
        _ if args.latency => vec![engine::latency(args)?],
        _ => engine::throughput(args)?,
    };
    match args.point {
        true => crate::report::print_pretty(&reports)?,
        false => report::print(&reports, json)?,
    }
    reports.iter().try_for_each(|report| report.check(args))
}

/// This command again, to which options can be added. The last of a repeated one counts.
fn again() -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1));
    Ok(command)
}
