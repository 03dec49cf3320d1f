//! `creel bench`: load for the engine in this process, or for a manager over the wire.
//!
//! `docs/performance.md` describes the workloads and has the figures.

mod demand;
mod engine;
mod replay;
mod report;
mod restart;
mod rig;
mod submissions;
mod wire;
mod workload;

use anyhow::{Result, bail};
use clap::value_parser;
use creel_engine::{MAX_PLACES, MAX_SHARDS};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// Bounds a run, so that a slip of the keyboard does not occupy a machine for days.
const MAX_SECONDS: f64 = 3600.0;
const OTHER_MODES: [&str; 6] =
    ["wire", "weighted", "constrained", "unplaceable", "latency", "trace"];

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Go through a manager, over loopback TCP and with tokens, from another process
    #[arg(long)]
    wire: bool,
    /// Encrypt the masters' connections, as a cluster across machines does
    #[arg(long, requires = "wire")]
    tls: bool,
    /// How many shards schedule
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u16).range(1..=MAX_SHARDS as i64))]
    shards: u16,
    /// How many nodes of 256 GiB and 64 cores there are
    #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u32).range(1..i64::from(MAX_PLACES)))]
    nodes: u32,
    /// How long to measure, after filling and warming up
    #[arg(long, default_value = "5", value_parser = seconds, conflicts_with = "trace")]
    seconds: Duration,
    /// Picks the random asks and releases
    #[arg(long, default_value_t = 1, conflicts_with = "trace")]
    seed: u64,
    /// Give leaf queues weights 1 to 10, and report how far their shares are from that
    #[arg(long)]
    weighted: bool,
    /// Label three nodes in eight, and give half the queues a maximum that binds
    #[arg(long, conflicts_with_all = ["wire", "weighted", "latency", "trace"])]
    constrained: bool,
    /// Keep this many separate asks waiting, of 1,000 sizes that no node can hold
    #[arg(long, value_name = "N", default_value_t = 0, conflicts_with_all = ["wire", "trace"], value_parser = value_parser!(u32).range(..=10_000_000))]
    unplaceable: u32,
    /// Send one ask at a time to a cluster with room, and report the wait
    #[arg(long, conflicts_with = "weighted")]
    latency: bool,
    /// Take the asks from a trace, as `creel sim` reads one
    #[arg(long, value_name = "FILE", conflicts_with_all = ["wire", "weighted", "latency"])]
    trace: Option<PathBuf>,
    /// How many connections the 1,600 masters share
    #[arg(long, default_value_t = 8, requires = "wire", value_parser = value_parser!(u16).range(1..=workload::APPS as i64))]
    connections: u16,
    /// Measure submissions that are answered only when they are on the disk of TMPDIR
    #[arg(long, conflicts_with_all = OTHER_MODES)]
    submissions: bool,
    /// How many clients submit at once
    #[arg(long, default_value_t = 32, requires = "submissions", value_parser = value_parser!(u16).range(1..=256))]
    clients: u16,
    /// Kill a manager that has 10,000 finished and 1,000 running applications, and time its return
    #[arg(long, conflicts_with_all = OTHER_MODES, conflicts_with_all = ["submissions", "seconds"])]
    restart: bool,
    /// Be the other process of --wire, for the manager in this folder
    #[arg(long, hide = true, requires = "wire")]
    load: Option<PathBuf>,
}

fn seconds(text: &str) -> Result<Duration> {
    match text.parse() {
        Ok(seconds) if (0.001..=MAX_SECONDS).contains(&seconds) => {
            Ok(Duration::from_secs_f64(seconds))
        }
        _ => bail!("give a number from 0.001 to {MAX_SECONDS}"),
    }
}

impl Args {
    /// Long enough for shares and caches to settle, without dwarfing a short run.
    fn warm_up(&self) -> Duration {
        self.seconds.min(Duration::from_secs(1))
    }
}

pub fn run(json: bool, args: Args) -> Result<ExitCode> {
    let report = match (&args.load, &args.trace) {
        (Some(dir), _) => wire::load(dir, &args)?,
        _ if args.submissions => return submissions::run(json, &args).map(|()| ExitCode::SUCCESS),
        _ if args.restart => return restart::run(json, &args).map(|()| ExitCode::SUCCESS),
        _ if args.wire => return wire::serve(&args),
        (_, Some(path)) => replay::run(path, &args)?,
        _ if args.latency => engine::latency(&args)?,
        _ => engine::throughput(&args)?,
    };
    report.print(json)?;
    report.check(&args).map(|()| ExitCode::SUCCESS)
}
