//! A trace's asks, as fast as the engine serves them. A full cluster loses its oldest containers.

use super::Args;
use super::report::{Report, rounded};
use super::rig::{Part, Rig};
use crate::run::size;
use crate::sim::{Format, Times, Trace};
use anyhow::{Result, ensure};
use creel_engine::{AppId, Ask, ContainerId, Grant, QueueId, Resources, Shard, UserId};
use creel_manager::Config;
use creel_wire::{Size, units};
use std::collections::VecDeque;
use std::path::Path;
use std::time::Duration;

struct Row {
    job: usize,
    size: Size,
    count: u32,
}

/// The jobs whose home is one shard.
struct Replay<'a> {
    apps: &'a [AppId],
    rows: VecDeque<&'a Row>,
    window: u64,
    /// The part of its containers that it keeps when it is stuck.
    kept: f64,
    pending: u64,
    granted: u64,
    /// Oldest first, with their thousandths of a core.
    held: VecDeque<(ContainerId, u32)>,
}

impl Part for Replay<'_> {
    fn ask(&mut self, shard: &mut Shard, now: Duration) {
        while let Some(row) = self.rows.pop_front_if(|_| self.pending < self.window) {
            let ask = Ask::new(Resources(row.size.0), row.count);
            shard.ask(self.apps[row.job], ask, now).expect("reading checked the row");
            self.pending += u64::from(row.count);
        }
    }

    fn take(&mut self, grants: &[Grant]) {
        self.pending -= grants.len() as u64;
        self.granted += grants.len() as u64;
        self.held.extend(grants.iter().map(|grant| (grant.container, grant.size.0[1])));
    }

    /// A part that has finished also releases, since what it holds may be all that others wait for.
    fn release(&mut self, shard: &mut Shard, stuck: bool) {
        let kept =
            ((self.held.len() as f64 * self.kept) as usize).min(self.held.len().saturating_sub(1));
        let oldest = if stuck { self.held.len() - kept } else { 0 };
        self.held.drain(..oldest).for_each(|(container, _)| shard.release(container));
    }
}

/// The trace's asks, in order of submission.
fn read(path: &Path, node: Size) -> Result<Vec<Row>> {
    let mut tasks =
        Trace::read(path, Format::of(path).unwrap_or(Format::Csv), Times::Submit)?.tasks;
    tasks.sort_by_key(|task| (task.submit, task.line));
    let rows = tasks.iter().map(|task| {
        let given = task.size;
        let size = size::of_task(given.millicores, given.memory_mib, &[node]);
        ensure!(
            size.fits(&node) && given.milligpus == 0,
            "{}:{}: the task does not fit a node, which has {} and no GPU",
            path.display(),
            task.line,
            units::describe(&node.0, &[])
        );
        Ok(Row { job: task.job as usize, size, count: task.count })
    });
    rows.collect()
}

pub fn run(path: &Path, args: &Args) -> Result<Report> {
    let (rows, shards) = (read(path, args.node_size)?, usize::from(args.shards));
    let mut rig = Rig::new(&Config { shards, ..Config::new(Default::default()) }, args)?;
    let jobs = rows.iter().map(|row| row.job + 1).max().unwrap_or(0);
    let apps = (0..jobs)
        .map(|_| rig.cluster.add_app(QueueId::ROOT, UserId(0)))
        .collect::<Result<Vec<_>, _>>()?;
    let part = |part| Replay {
        apps: &apps,
        rows: rows.iter().filter(|row| row.job % shards == part).collect(),
        window: u64::from(args.pending).div_ceil(shards as u64),
        kept: args.booked,
        pending: 0,
        granted: 0,
        held: VecDeque::new(),
    };
    let mut parts: Vec<_> = (0..shards).map(part).collect();
    let time = rig.play(&mut parts, |part, _| part.rows.is_empty() && part.pending == 0);

    let granted = parts.iter().map(|part| part.granted).sum();
    let held =
        || parts.iter().flat_map(|part| &part.held).map(|&(_, millicores)| f64::from(millicores));
    let mut report = Report::new(args, granted, time).audited(&rig.audit());
    (report.containers, report.live) = (Some(granted), held().count());
    report.cores_booked = rounded(held().sum::<f64>() / args.millicores());
    Ok(report)
}
