//! Runs a range of seeds, or as many as fit a time.

use anyhow::Result;
use clap::Parser;
use creel_simulation::{Counts, Simulator};
use std::process::ExitCode;
use std::time::{Duration, Instant};

/// Simulate a cluster with faults, once for each seed.
#[derive(Parser)]
struct Args {
    /// The first seed
    #[arg(default_value_t = 0)]
    first: u64,
    /// How many seeds to run [default: 1]
    #[arg(long)]
    seeds: Option<u64>,
    /// Run seeds for this long
    #[arg(long)]
    seconds: Option<u64>,
    /// Run each seed twice, and compare
    #[arg(long)]
    twice: bool,
    /// Print every frame, fault, process and line of log
    #[arg(long)]
    trace: bool,
}

fn main() -> Result<ExitCode> {
    let Args { first, seeds, seconds, twice, trace } = Args::parse();
    let mut simulator = Simulator::new()?;
    simulator.trace = trace;
    if trace {
        tracing_subscriber::fmt().without_time().with_max_level(tracing::Level::DEBUG).init();
    } else {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let seeds = seeds.unwrap_or(if seconds.is_some() { u64::MAX } else { 1 });
    let (start, limit) = (Instant::now(), seconds.map_or(Duration::MAX, Duration::from_secs));
    let (mut passed, mut failed, mut time, mut counts) = (0, 0, Duration::ZERO, Counts::new());
    for seed in (first..first.saturating_add(seeds)).take_while(|_| start.elapsed() < limit) {
        match if twice { simulator.run_twice(seed) } else { simulator.run(seed) } {
            Ok(run) => {
                (passed, time) = (passed + 1, time + run.time);
                run.counts.into_iter().for_each(|(what, n)| *counts.entry(what).or_default() += n);
            }
            Err(failure) => {
                failed += 1;
                println!("{failure}");
            }
        }
    }
    counts.iter().for_each(|(what, count)| println!("{count:>9}  {what}"));
    let (hours, took) = (time.as_secs_f64() / 3600.0, start.elapsed());
    println!("{passed} seeds passed and {failed} failed: {hours:.1} cluster hours in {took:.1?}");
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
