//! The workload over the wire. This process is the manager, and a child of it is the load: the
//! masters, on the public SDK, and nodes that join and heartbeat but start nothing.

mod lull;
mod masters;
pub mod nodes;
pub mod running;
mod viewers;
mod views;

use super::bulk::{call_each, kill_all};
use super::report::Report;
use super::script::Player;
use super::{Args, again, workload};
use crate::daemon::{guests, raise_open_files};
use anyhow::{Context, Result};
use creel_client::Client;
use creel_manager::Manager;
use creel_wire::admin::Audit;
use creel_wire::client::Submit;
use masters::Masters;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

/// Runs a manager for as long as the load lasts, which prints the report.
pub fn serve(args: &Args) -> Result<ExitCode> {
    raise_open_files();
    // Ctrl-C ends the child, and this process must outlive that to remove its folder.
    signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::default())?;
    let dir = tempfile::tempdir().context("cannot make a folder for the manager")?;
    let mut config = workload::config(args, dir.path().into());
    let apps = args.all_apps() + args.idle_apps as usize;
    (config.max_apps, config.max_finished_apps) = (apps, apps);
    // The idle applications' masters never call.
    config.master_expiry = Duration::from_secs(24 * 3600);
    config.guests = guests::of_manager(&config);
    // A thread or a child starts on the cores of the thread that starts it.
    let cores = share_cores(args)?;
    cores.iter().try_for_each(|[manager, _]| sched_setaffinity(None, manager))?;
    let _manager = Manager::start(config)?;
    cores.iter().try_for_each(|[_, load]| sched_setaffinity(None, load))?;
    let status = again()?.arg("--load").arg(dir.path()).status();
    let is_good = status.context("cannot start the load generator")?.success();
    Ok(if is_good { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The cores of the manager and of the load, if that is an open loop and one can be spared for it.
/// It never sleeps, so a shard that was woken on its core would wait for a whole time slice.
fn share_cores(args: &Args) -> Result<Option<[CpuSet; 2]>> {
    let (mut manager, mut load) = (sched_getaffinity(None)?, CpuSet::new());
    let is_open = !args.rate.is_empty() || args.wants_curve();
    let last = (0..CpuSet::MAX_CPU).rfind(|&core| manager.is_set(core));
    Ok(last.filter(|_| is_open && manager.count() > args.shards.into()).map(|core| {
        manager.unset(core);
        load.set(core);
        [manager, load]
    }))
}

pub fn load(dir: &Path, args: &Args) -> Result<Vec<Report>> {
    let mut client = crate::cluster::connect_running(dir)?;
    let nodes = nodes::join(dir, args, None, Default::default())?;
    add_idle_apps(&mut client, args)?;
    let submit = |app| Submit { queue: Some(args.leaf_path(args.leaf_of(app))), ..job(app) };
    let submitted = call_each(&mut client, (0..args.all_apps()).map(submit))?;
    let masters = Masters::register(submitted, &nodes, args, Arc::default())?;
    measure(dir, &mut client, masters, args)
}

fn measure(
    dir: &Path,
    client: &mut Client,
    mut masters: Masters,
    args: &Args,
) -> Result<Vec<Report>> {
    let reports = match args.viewers {
        Some(count) => vec![viewers::compare(dir, client, &mut masters, count, args)?],
        None if args.latency => vec![Report::of_waits(args, &masters.latency()?)],
        None => masters.run(args)?,
    };
    let (faults, tls) = (client.call(Audit {})?.faults, client.welcome().trust.is_encrypted());
    Ok(reports.into_iter().map(|it| Report { tls: Some(tls), ..it.audited(&faults) }).collect())
}

/// With a name of a usual length, since lists carry it.
fn job(number: usize) -> Submit {
    let name = format!("creel bench: python train.py --config run-{number}.toml");
    Submit { name, kind: "bench".into(), ..Submit::default() }
}

fn add_idle_apps(client: &mut Client, args: &Args) -> Result<()> {
    let submit = |app| Submit { queue: Some(args.leaf_path(app % args.leaves())), ..job(app) };
    let submitted = call_each(client, (0..args.idle_apps as usize).map(submit))?;
    kill_all(client, submitted.iter().step_by(2).map(|one| one.app))
}
