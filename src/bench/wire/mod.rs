//! The standard workload over the wire. This process is the manager, and a child of it is the load:
//! the masters, on the public SDK, and nodes that join and heartbeat but start nothing.

mod masters;
pub mod nodes;

use super::report::Report;
use super::{Args, workload};
use crate::daemon::raise_open_files;
use anyhow::{Context, Result};
use creel_client::Client;
use creel_manager::Manager;
use creel_wire::admin::Audit;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::Arc;

/// Runs a manager for as long as the load lasts, which prints the report.
pub fn serve(args: &Args) -> Result<ExitCode> {
    raise_open_files();
    // Ctrl-C ends the child, and this process must outlive that to remove its folder.
    signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::default())?;
    let dir = tempfile::tempdir().context("cannot make a folder for the manager")?;
    let _manager = Manager::start(workload::config(args, dir.path().into()))?;
    let mut load = Command::new(std::env::current_exe()?);
    load.args(std::env::args_os().skip(1)).arg("--load").arg(dir.path());
    let status = load.status().context("cannot start the load generator")?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub fn load(dir: &Path, args: &Args) -> Result<Report> {
    let mut client = crate::cluster::connect_running(dir)?;
    let keys = nodes::join(dir, args.nodes, Default::default())?;
    let mut masters = masters::Masters::register(&mut client, keys, args)?;
    let audit = |client: &mut Client| client.call(Audit {}).map(|audit| audit.faults);
    let mut report = if args.latency {
        let waits = masters.latency(args)?;
        Report::of_waits(args, &waits, audit(&mut client)?)
    } else {
        let (demand, time) = masters.throughput(args)?;
        Report::of_demand(args, &[&demand], time, audit(&mut client)?)
    };
    report.tls = Some(client.welcome().trust.is_encrypted());
    Ok(report)
}
