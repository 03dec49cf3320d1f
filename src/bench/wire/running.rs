//! The workload on somebody's own manager.
//!
//! Its nodes and applications have [`BENCH_LABEL`]. The manager keeps all other work off those nodes,
//! and shows neither once they are gone, even if this process is killed.

use super::masters::{Masters, Stop};
use super::{job, measure, nodes};
use crate::bench::Args;
use crate::bench::bulk::{call_all, kill_all};
use crate::bench::report::Report;
use crate::cluster::connect_running;
use anyhow::{Context, Result, ensure};
use creel_client::Client;
use creel_wire::agent::BENCH_LABEL;
use creel_wire::client::{GetCluster, ListQueues, Submit, Submitted};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Duration;

/// The manager keeps a small record for each name that it has seen.
const MAX_NODES: u32 = 20_000;
const LOOK_INTERVAL: Duration = Duration::from_millis(200);

pub fn run(dir: &Path, mut args: Args) -> Result<Vec<Report>> {
    ensure!(args.nodes <= MAX_NODES, "--running takes at most {MAX_NODES} --nodes");
    let mut client = connect_running(dir)?;
    args.shards = client.call(GetCluster {})?.shards;
    // Shares are parts of the whole cluster, which the new nodes would swell.
    let (others, _) = unfinished(&mut client)?;
    ensure!(
        others == 0,
        "the cluster is not idle, and a bench would upset its queues' shares; `creel apps` lists \
         the {others} unfinished"
    );
    let stop = Arc::new(AtomicUsize::new(0));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register_usize(signal, stop.clone(), Stop::Signal as usize)?;
    }
    crate::daemon::raise_open_files();
    let nodes = nodes::join(dir, &args, Some(BENCH_LABEL), Default::default()).context(
        "cannot add the bench's nodes, which takes root or the manager's own user, on its machine",
    )?;
    let reports = with_apps(&mut client, &args, |client, submitted| {
        let (_, running) = unfinished(client)?;
        let all = args.all_apps() as u64;
        ensure!(
            running >= all,
            "only {running} of {all} applications may run; lower --apps, or give another --queue"
        );
        let masters = Masters::register(submitted, &nodes, &args, stop.clone())?;
        let (lookout, (_alive, ended)) = (connect_running(dir)?, mpsc::channel());
        std::thread::spawn(move || give_way(lookout, all, &stop, &ended));
        measure(dir, client, masters, &args)
    });
    let left = nodes.leave().context("cannot take the bench's nodes out");
    reports.and_then(|reports| left.map(|()| reports))
}

/// How many applications are not over, and how many of them have started.
fn unfinished(client: &mut Client) -> Result<(u64, u64)> {
    let queues = client.call(ListQueues {})?;
    Ok(queues.first().map_or((0, 0), |root| (root.apps, root.running)))
}

/// Submits the applications, and ends them however the work goes.
fn with_apps<T>(
    client: &mut Client,
    args: &Args,
    work: impl FnOnce(&mut Client, Vec<Submitted>) -> Result<T>,
) -> Result<T> {
    let (queue, label) = (&args.queue, Some(String::from(BENCH_LABEL)));
    let submit = |app| Submit { queue: queue.clone(), label: label.clone(), ..job(app) };
    let submitted = call_all(client, (0..args.all_apps()).map(submit))?;
    let apps = Vec::from_iter(submitted.iter().flatten().map(|submitted| submitted.app));
    let submitted = submitted.into_iter().collect::<Result<_, _>>();
    let done = submitted
        .context("cannot submit the bench's applications")
        .and_then(|all| work(client, all));
    let killed = kill_all(client, apps.into_iter()).context("cannot end the bench's applications");
    done.and_then(|done| killed.map(|()| done))
}

/// Stops the run if real work comes.
fn give_way(mut client: Client, ours: u64, stop: &AtomicUsize, ended: &mpsc::Receiver<()>) {
    while ended.recv_timeout(LOOK_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
        if unfinished(&mut client).is_ok_and(|(apps, _)| apps > ours) {
            stop.store(Stop::OtherWork as usize, Relaxed);
        }
    }
}
