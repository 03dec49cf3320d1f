//! What a run found. The fields here are the JSON's, and `tables` shows the same to people.

mod page;
mod tables;

pub use page::write_page;

use super::meter::{Outcome, Tally, Timeline};
use super::site::Site;
use super::trace::{Micros, SECOND};
use crate::config::PLACEMENTS;
use crate::report::print_json;
use crate::terminal::say;
use anyhow::{Result, ensure};
use creel_engine::DEVICE;
use serde::Serialize;
use std::time::Duration;

const CLEAN: &str = "clean";

/// The configuration and the cluster.
#[derive(Debug, Serialize)]
pub struct Setting {
    config: String,
    shards: usize,
    placement: &'static str,
    nodes: usize,
    cores: f64,
    memory_mib: u64,
    gpus: u64,
}

#[derive(Debug, Serialize)]
pub struct Replayed {
    #[serde(flatten)]
    pub setting: Setting,
    pub makespan_s: f64,
    #[serde(flatten)]
    pub whole: Figures,
    pub queues: Vec<Queue>,
    #[serde(rename = "never_ran_reasons")]
    pub reasons: Vec<Reason>,
    pub audit: String,
}

#[derive(Debug, Serialize)]
pub struct Queue {
    pub queue: String,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Debug, Serialize)]
pub struct Reason {
    pub jobs: u64,
    pub first_line: u32,
    pub reason: String,
}

/// `None` is where there was nothing to measure.
#[derive(Debug, Serialize)]
pub struct Figures {
    pub jobs: u64,
    finished: u64,
    timed_out: u64,
    pub never_ran: u64,
    containers: u64,
    wait_median_s: Option<f64>,
    wait_p99_s: Option<f64>,
    wait_max_s: Option<f64>,
    container_wait_median_s: Option<f64>,
    container_wait_p99_s: Option<f64>,
    cpu_utilisation: Option<f64>,
    memory_utilisation: Option<f64>,
    gpu_utilisation: Option<f64>,
    node_local: Option<f64>,
    rack_local: Option<f64>,
    fairness: Option<f64>,
    preemptions: u64,
    lost_core_s: f64,
    #[serde(skip)]
    timeline: Timeline,
}

#[derive(Debug, Serialize)]
pub struct Fill {
    #[serde(flatten)]
    pub setting: Setting,
    pub jobs: u64,
    pub placed: u64,
    pub gpu_allocated: f64,
    pub cpu_allocated: f64,
    pub memory_allocated: f64,
    pub audit: String,
}

pub fn rounded(fraction: f64) -> f64 {
    (fraction * 1e4).round() / 1e4
}

/// To the millisecond.
pub fn seconds(time: Micros) -> f64 {
    (time as f64 / 1e3).round() / 1e3
}

pub fn verdict(faults: Vec<String>) -> String {
    if faults.is_empty() { CLEAN.into() } else { faults.join("; ") }
}

impl Setting {
    pub fn of(site: &Site) -> Self {
        let (config, capacity) = (&site.config, site.cluster.capacity().0);
        let placement = PLACEMENTS.iter().find(|(_, placement)| *placement == config.placement);
        Self {
            config: site.name.clone(),
            shards: config.shards,
            placement: placement.expect("each has a name").0,
            nodes: site.racks.len(),
            cores: capacity[1] as f64 / 1000.0,
            memory_mib: capacity[0] as u64,
            gpus: config.gpu().map_or(0, |gpu| capacity[gpu] as u64 / u64::from(DEVICE)),
        }
    }
}

impl Figures {
    pub fn new(tally: Tally, makespan: Micros, site: &Site) -> Self {
        let part = |part: f64, whole: f64| (whole > 0.0).then(|| rounded(part / whole));
        let capacity = site.cluster.capacity().0;
        let busy = |r: usize| part(tally.busy[r], capacity[r] as f64 * makespan as f64);
        let [on_node, on_rack, elsewhere] = tally.nearness.map(|count| count as f64);
        let containers = tally.container_waits.count();
        let waits = tally.job_waits.percentiles([50, 99, 100]).map(|wait| wait.map(seconds));
        let each = tally.container_waits.percentiles([50, 99]).map(|wait| wait.map(seconds));
        Self {
            jobs: tally.outcomes.iter().sum(),
            finished: tally.outcomes[Outcome::Finished as usize],
            timed_out: tally.outcomes[Outcome::TimedOut as usize],
            never_ran: tally.outcomes[Outcome::NeverRan as usize],
            containers,
            wait_median_s: waits[0],
            wait_p99_s: waits[1],
            wait_max_s: waits[2],
            container_wait_median_s: each[0],
            container_wait_p99_s: each[1],
            cpu_utilisation: busy(1),
            memory_utilisation: busy(0),
            gpu_utilisation: site.config.gpu().and_then(busy),
            node_local: part(on_node, on_node + on_rack + elsewhere),
            rack_local: part(on_rack, on_node + on_rack + elsewhere),
            fairness: part(tally.got, tally.due),
            timeline: tally.timeline,
            preemptions: tally.preempted,
            lost_core_s: (tally.lost / SECOND as f64).round() / 1e3,
        }
    }
}

pub fn replays(json: bool, runs: &[Replayed]) -> Result<()> {
    if json { print_runs(runs) } else { tables::replays(runs) }?;
    check(runs.iter().map(|run| &run.audit))
}

/// The rates go to stderr, since they differ from run to run.
pub fn fills(json: bool, runs: &[(Fill, Duration)]) -> Result<()> {
    let fills: Vec<_> = runs.iter().map(|(fill, _)| fill).collect();
    if json { print_runs(&fills) } else { tables::fills(&fills) }?;
    for (Fill { setting, jobs, placed, .. }, time) in runs {
        let [offers, placements] = [jobs, placed].map(|&n| (n as f64 / time.as_secs_f64()) as u64);
        let name = if runs.len() > 1 { format!("{}: ", setting.config) } else { String::new() };
        say(format_args!("{name}{placements} placements a second, {offers} offers a second"));
    }
    check(fills.iter().map(|fill| &fill.audit))
}

/// One run is an object, and several are a list.
fn print_runs(runs: &[impl Serialize]) -> Result<()> {
    let value =
        if let [run] = runs { serde_json::to_value(run) } else { serde_json::to_value(runs) };
    Ok(print_json(&value?)?)
}

fn check<'a>(mut audits: impl Iterator<Item = &'a String>) -> Result<()> {
    ensure!(
        audits.all(|audit| audit == CLEAN),
        "the run does not count, since the audit found faults"
    );
    Ok(())
}
