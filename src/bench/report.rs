//! What a run found.

use super::demand::{Demand, Shares};
use super::workload::{Apps, Draw};
use super::{Args, pace};
use crate::report::{or_dash, print_table};
use anyhow::{Result, ensure};
use creel_engine::Traffic;
use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::io::{Write, stdout};
use std::time::{Duration, Instant};

/// A run that is further than this below `--booked` has not measured what was asked for.
const BOOKED_SLACK: f64 = 0.04;

/// What is absent is not printed.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// The swept option and its value, such as `shards=2`.
    pub sweep: Option<String>,
    pub mode: String,
    pub shards: u16,
    pub nodes: u32,
    pub connections: Option<u16>,
    /// Whether the manager had its masters use TLS.
    pub tls: Option<bool>,
    pub seconds: f64,
    pub offered_per_s: Option<u32>,
    pub asks_per_s: u64,
    /// How many containers were held at the end.
    pub live: usize,
    pub cores_booked: f64,
    pub share_error: Option<f64>,
    /// What shards sent each other: batches, and the asks, grants, releases and notes in them.
    pub batches_per_grant: Option<f64>,
    pub messages_per_grant: Option<f64>,
    /// Writes to memory that several shards use, apart from those.
    pub shared_writes_per_grant: Option<f64>,
    pub p50_us: Option<f64>,
    pub p99_us: Option<f64>,
    pub p999_us: Option<f64>,
    pub containers: Option<u64>,
    /// How many applications the viewers had to look at.
    pub apps: Option<u64>,
    pub viewers: Option<u16>,
    pub viewed_asks_per_s: Option<u64>,
    /// The part of the rate that viewers cost.
    pub viewed_loss: Option<f64>,
    pub answers: Option<Vec<Answers>>,
    /// `clean`, or the faults.
    pub audit: String,
}

/// How long one page or list took.
#[derive(Debug, Serialize, Deserialize)]
pub struct Answers {
    pub view: String,
    pub count: usize,
    pub median_ms: f64,
    pub longest_ms: f64,
}

pub fn rounded(number: f64) -> f64 {
    (number * 1e4).round() / 1e4
}

impl Report {
    pub fn new(args: &Args, grants: u64, time: Duration) -> Self {
        let mode = [(args.wire, "wire"), (args.running, "running")].into_iter().find(|it| it.0);
        Self {
            mode: mode.map_or("engine", |(_, name)| name).into(),
            shards: args.shards,
            nodes: args.nodes,
            connections: mode.map(|_| usize::from(args.connections).min(args.all_apps()) as u16),
            seconds: rounded(time.as_secs_f64()),
            asks_per_s: (grants as f64 / time.as_secs_f64()) as u64,
            ..Self::default()
        }
    }

    pub fn of_demand<C: Copy>(
        args: &Args,
        mut demands: Vec<&mut Demand<C>>,
        time: Duration,
    ) -> Self {
        let paces = demands.iter_mut().filter_map(|demand| demand.pace());
        let waits = paces.fold(pace::histogram(), |sum, pace| sum + &pace.waits);
        let meters: Vec<_> = demands.iter().map(|demand| &demand.meter).collect();
        let shares = Shares::new(&meters, args);
        Self {
            live: demands.iter().map(|demand| demand.live()).sum(),
            cores_booked: rounded(shares.booked),
            share_error: args.weighted.then(|| rounded(shares.error(args))),
            ..Self::new(args, meters.iter().map(|meter| meter.grants).sum(), time).with(&waits)
        }
    }

    pub fn of_waits(args: &Args, waits: &Waits) -> Self {
        Self::new(args, waits.nanoseconds.len(), waits.time).with(&waits.nanoseconds)
    }

    fn with(self, nanoseconds: &Histogram<u64>) -> Self {
        let [p50_us, p99_us, p999_us] = [0.5, 0.99, 0.999].map(|quantile| {
            (!nanoseconds.is_empty()).then(|| nanoseconds.value_at_quantile(quantile) as f64 / 1e3)
        });
        Self { p50_us, p99_us, p999_us, ..self }
    }

    /// Adds what the shards did between two counts.
    pub fn with_traffic(self, before: Traffic, after: Traffic) -> Self {
        let per_grant = |count: fn(Traffic) -> u64| {
            let grants = after.grants - before.grants;
            (self.shards > 1)
                .then(|| rounded((count(after) - count(before)) as f64 / grants as f64))
        };
        Self {
            batches_per_grant: per_grant(|it| it.batches),
            messages_per_grant: per_grant(|it| it.messages),
            shared_writes_per_grant: per_grant(|it| it.shared_writes),
            ..self
        }
    }

    pub fn audited(self, faults: &[String]) -> Self {
        Self { audit: if faults.is_empty() { "clean".into() } else { faults.join("; ") }, ..self }
    }

    /// Fails if the figures do not count.
    pub fn check(&self, args: &Args) -> Result<()> {
        ensure!(self.audit == "clean", "the run does not count, since the audit found faults");
        let (must_be_full, least) =
            (!args.latency && args.trace.is_none(), args.booked - BOOKED_SLACK);
        ensure!(
            !must_be_full || self.cores_booked >= least,
            "the run does not count, since under {:.0}% of the cores stayed booked",
            least * 100.0
        );
        Ok(())
    }
}

fn fields(value: &impl Serialize) -> Map<String, Value> {
    let Ok(Value::Object(fields)) = serde_json::to_value(value) else { unreachable!("a struct") };
    fields
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// A header, and a row for each item. A column that has no figure is left out.
pub fn table(items: &[impl Serialize]) -> Vec<Vec<String>> {
    let rows = Vec::from_iter(items.iter().map(fields));
    let has_figure =
        |name: &&String| rows.iter().any(|row| !(row[*name].is_null() || row[*name].is_array()));
    let names = Vec::from_iter(rows.iter().take(1).flat_map(Map::keys).filter(has_figure).cloned());
    let cells = |row: &Map<_, _>| names.iter().map(|name| or_dash(cell(&row[name]))).collect();
    [names.clone()].into_iter().chain(rows.iter().map(cells)).collect()
}

/// One report is an object, or a line for each figure. Several are an array, or a row for each.
pub fn print(reports: &[Report], json: bool) -> Result<()> {
    let is_one = matches!(reports, [Report { sweep: None, .. }]);
    if json {
        let present = |report| fields(report).into_iter().filter(|(_, value)| !value.is_null());
        let all = Value::from_iter(reports.iter().map(|report| Value::from_iter(present(report))));
        return Ok(writeln!(stdout(), "{}", if is_one { &all[0] } else { &all })?);
    }
    match table(reports) {
        rows if is_one => {
            print_table(rows[0].iter().zip(&rows[1]).map(|(a, b)| [a.clone(), b.clone()]))?
        }
        rows => print_table(rows)?,
    }
    for report in reports {
        if let Some(answers) = &report.answers {
            writeln!(stdout(), "\n{}", report.sweep.as_deref().unwrap_or("Answers"))?;
            print_table(table(answers))?;
        }
    }
    Ok(())
}

/// How long single asks took.
#[derive(Debug)]
pub struct Waits {
    nanoseconds: Histogram<u64>,
    time: Duration,
}

impl Waits {
    /// Warms up and measures with `wait_for`, which makes an ask, times it, and releases its grant.
    pub fn measure(
        args: &Args,
        mut wait_for: impl FnMut(Draw) -> Result<Duration>,
    ) -> Result<Self> {
        let mut rng = fastrand::Rng::with_seed(args.seed);
        let apps = Apps { first: 0, step: 1, count: args.all_apps() };
        let mut waits = Self { nanoseconds: pace::histogram(), time: Duration::ZERO };
        for length in [args.warm_up(), args.seconds] {
            waits.nanoseconds.reset();
            let start = Instant::now();
            while waits.nanoseconds.is_empty() || start.elapsed() < length {
                let wait = wait_for(Draw::new(&mut rng, apps, args))?;
                waits.nanoseconds.record(wait.as_nanos() as u64)?;
            }
            waits.time = start.elapsed();
        }
        Ok(waits)
    }
}
