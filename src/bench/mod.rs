//! `creel bench`: load for the engine in this process, or for a manager over the wire.
//!
//! `docs/benchmarks.md` has the options, and `docs/performance.md` the figures.

mod agents;
mod churn;
mod demand;
mod engine;
mod growth;
mod options;
mod pace;
mod page;
mod replay;
mod report;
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
    let reports = match (&args.load, &args.trace) {
        _ if !args.point && (args.sweep.is_some() || args.html.is_some()) => {
            return sweep::run(json, &args);
        }
        _ if args.growth.is_some() => return growth::run(json, &args).map(|()| ExitCode::SUCCESS),
        (Some(dir), _) => wire::load(dir, &args)?,
        _ if args.submissions => return submissions::run(json, &args).map(|()| ExitCode::SUCCESS),
        _ if args.restart => return restart::run(json, &args).map(|()| ExitCode::SUCCESS),
        _ if args.agents => return agents::run(json, &args).map(|()| ExitCode::SUCCESS),
        _ if args.wire => return wire::serve(&args),
        _ if args.running => wire::running::run(&dir()?, args.clone())?,
        (_, Some(path)) => vec![replay::run(path, &args)?],
        _ if args.latency => vec![engine::latency(&args)?],
        _ => engine::throughput(&args)?,
    };
    match args.point {
        true => crate::report::print_pretty(&reports)?,
        false => report::print(&reports, json)?,
    }
    reports.iter().try_for_each(|report| report.check(&args)).map(|()| ExitCode::SUCCESS)
}

/// This command again, to which options can be added. The last of a repeated one counts.
fn again() -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1));
    Ok(command)
}
