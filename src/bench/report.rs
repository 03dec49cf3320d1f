//! What a run found.

use super::Args;
use super::demand::{Demand, Shares};
use super::workload::{APPS, Draw};
use anyhow::{Result, ensure};
use hdrhistogram::Histogram;
use serde::Serialize;
use std::io::Write;
use std::time::{Duration, Instant};

/// A run with fewer of the cores booked has not measured a full cluster.
const LEAST_BOOKED: f64 = 0.90;

#[derive(Debug, Default, Serialize)]
pub struct Report {
    mode: &'static str,
    shards: u16,
    nodes: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    connections: Option<u16>,
    /// Whether the manager had its masters use TLS.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<bool>,
    seconds: f64,
    asks_per_s: u64,
    /// How many containers were held at the end.
    pub live: usize,
    pub cores_booked: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    share_error: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    p50_us: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    p99_us: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub containers: Option<u64>,
    /// `clean`, or the faults.
    audit: String,
}

pub fn rounded(number: f64) -> f64 {
    (number * 1e4).round() / 1e4
}

impl Report {
    pub fn new(args: &Args, grants: u64, time: Duration, faults: Vec<String>) -> Self {
        Self {
            mode: if args.wire { "wire" } else { "engine" },
            shards: args.shards,
            nodes: args.nodes,
            connections: args.wire.then_some(args.connections),
            seconds: rounded(time.as_secs_f64()),
            asks_per_s: (grants as f64 / time.as_secs_f64()) as u64,
            audit: if faults.is_empty() { "clean".into() } else { faults.join("; ") },
            ..Self::default()
        }
    }

    pub fn of_demand<C: Copy>(
        args: &Args,
        demands: &[&Demand<C>],
        time: Duration,
        faults: Vec<String>,
    ) -> Self {
        let meters: Vec<_> = demands.iter().map(|demand| &demand.meter).collect();
        let shares = Shares::new(&meters, args.nodes);
        Self {
            live: demands.iter().map(|demand| demand.live()).sum(),
            cores_booked: rounded(shares.booked()),
            share_error: args.weighted.then(|| rounded(shares.error())),
            ..Self::new(args, meters.iter().map(|meter| meter.grants).sum(), time, faults)
        }
    }

    pub fn of_waits(args: &Args, waits: &Waits, faults: Vec<String>) -> Self {
        let microseconds =
            |quantile| Some(waits.nanoseconds.value_at_quantile(quantile) as f64 / 1e3);
        let report = Self::new(args, waits.nanoseconds.len(), waits.time, faults);
        Self { p50_us: microseconds(0.5), p99_us: microseconds(0.99), ..report }
    }

    pub fn print(&self, json: bool) -> Result<()> {
        let mut out = std::io::stdout().lock();
        if json {
            return Ok(writeln!(out, "{}", serde_json::to_string(self)?)?);
        }
        for (name, value) in serde_json::to_value(self)?.as_object().into_iter().flatten() {
            writeln!(
                out,
                "{name:<14}{}",
                value.as_str().map_or_else(|| value.to_string(), str::to_owned)
            )?;
        }
        Ok(())
    }

    /// Fails if the figures do not count.
    pub fn check(&self, args: &Args) -> Result<()> {
        ensure!(self.audit == "clean", "the run does not count, since the audit found faults");
        let must_be_full = !args.latency && args.trace.is_none();
        ensure!(
            !must_be_full || self.cores_booked >= LEAST_BOOKED,
            "the run does not count, since under {:.0}% of the cores stayed booked",
            LEAST_BOOKED * 100.0
        );
        Ok(())
    }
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
        let (mut rng, apps): (_, Vec<_>) =
            (fastrand::Rng::with_seed(args.seed), (0..APPS as u16).collect());
        let mut waits = Self { nanoseconds: Histogram::new(3)?, time: Duration::ZERO };
        for length in [args.warm_up(), args.seconds] {
            waits.nanoseconds.reset();
            let start = Instant::now();
            while start.elapsed() < length {
                let wait = wait_for(Draw::new(&mut rng, &apps, args.nodes))?;
                waits.nanoseconds.record(wait.as_nanos() as u64)?;
            }
            waits.time = start.elapsed();
        }
        Ok(waits)
    }
}
