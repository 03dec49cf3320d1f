//! `creel sim`: a workload on the real engine, in virtual time. See `docs/simulator.md`.
//!
//! A run reads no clock and shares nothing with another, so the same input gives the same bytes.

mod fill;
pub mod fuzzing;
mod input;
mod meter;
mod names;
mod nodes;
mod replay;
mod report;
mod site;
mod trace;

pub use input::Format;
pub use trace::{Times, Trace};

use crate::config::{PLACEMENTS, Settings};
use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use creel_engine::MAX_SHARDS;
use creel_manager::{Config, Placement};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rayon::prelude::*;
use site::Site;
use std::path::{Path, PathBuf};

const MAX_FILL: f64 = 10.0;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A workload: .swf, .json (YARN's SLS) or .csv, with .gz after it if it is packed
    trace: PathBuf,
    /// The trace's format [default: from its name]
    #[arg(long)]
    format: Option<Format>,
    /// A TOML file of settings and queues; give several to compare them
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
    /// How many shards schedule [default: as configured, or 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=MAX_SHARDS as i64))]
    shards: Option<u16>,
    /// Which node an ask takes [default: as configured, or first]
    #[arg(long, value_parser = placement())]
    placement: Option<Placement>,
    /// Shuffle jobs that are submitted together, or pick the pods of --fill
    #[arg(long, value_name = "K")]
    seed: Option<u64>,
    /// Measure packing: offer pods that ask for this multiple of the GPUs, such as 1.3, and end none
    #[arg(long, value_name = "RATIO", value_parser = ratio)]
    fill: Option<f64>,
    /// Also write a page of charts: each queue's usage and waits over time
    #[arg(long, value_name = "FILE", conflicts_with = "fill")]
    html: Option<PathBuf>,
    #[command(flatten)]
    nodes: nodes::NodeArgs,
}

fn placement() -> impl TypedValueParser<Value = Placement> {
    PossibleValuesParser::new(PLACEMENTS.map(|(name, _)| name)).map(|given| {
        PLACEMENTS.iter().find(|(name, _)| *name == given).expect("it is a possible value").1
    })
}

fn ratio(text: &str) -> Result<f64> {
    match text.parse() {
        Ok(ratio) if ratio > 0.0 && ratio <= MAX_FILL => Ok(ratio),
        _ => bail!("give a number above 0 and up to {MAX_FILL}, such as 1.3 for 130%"),
    }
}

pub fn run(json: bool, args: Args) -> Result<()> {
    let configs = args.configs()?;
    let format = args.format.or_else(|| Format::of(&args.trace)).with_context(|| {
        format!("{} is not named .swf, .json or .csv; give --format", args.trace.display())
    })?;
    ensure!(args.fill.is_none() || args.nodes.is_given(), "--fill needs --node-list or --nodes");
    let times = if args.fill.is_some() { Times::None } else { Times::SubmitAndDuration };
    let trace = Trace::read(&args.trace, format, times)?;
    let nodes = args.nodes.nodes(&trace)?;
    let site = |(name, config): &(String, Config)| Site::new(name, config.clone(), &nodes, &trace);

    if let Some(ratio) = args.fill {
        let pods = fill::pods(&trace, &nodes, ratio, args.seed.unwrap_or(1))?;
        let bar = progress(pods.len() * configs.len());
        let runs = configs.par_iter().map(|config| Ok(fill::run(site(config)?, &pods, &bar)));
        let runs = in_order(runs, &bar)?;
        return report::fills(json, &runs);
    }
    let bar = progress(trace.jobs.len() * configs.len());
    let runs = configs
        .par_iter()
        .map(|config| Ok(replay::run(site(config)?, args.seed, args.html.is_some(), &bar)));
    let mut runs = in_order(runs, &bar)?;
    // The figures are printed even if the page cannot be written.
    let written =
        args.html.iter().try_for_each(|path| report::write_page(path, &args.trace, &mut runs));
    report::replays(json, &runs).and(written)
}

impl Args {
    /// Each configuration with its name, as the flags change it.
    fn configs(&self) -> Result<Vec<(String, Config)>> {
        let mut configs = Vec::new();
        for path in &self.config {
            let config = Settings::load(Path::new("."), Some(path))?.manager;
            configs.push((path.display().to_string(), config));
        }
        if configs.is_empty() {
            configs.push(("default".into(), Config::new(".".into())));
        }
        for (_, config) in &mut configs {
            config.shards = self.shards.map_or(config.shards, usize::from);
            config.placement = self.placement.unwrap_or(config.placement);
            // No pod waits in a fill, so none has a node held or cleared for it.
            config.reservations &= self.fill.is_none();
            config.preemption &= self.fill.is_none();
        }
        Ok(configs)
    }
}

/// A bar on stderr, which shows only on a terminal.
fn progress(steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:40} {percent}%  {elapsed}");
    let bar = ProgressBar::new(steps as u64).with_finish(ProgressFinish::AndClear);
    bar.with_style(style.expect("the template is valid"))
}

/// Makes the runs. The error is that of the first to be named, whichever thread failed first.
fn in_order<T: Send>(
    runs: impl ParallelIterator<Item = Result<T>>,
    bar: &ProgressBar,
) -> Result<Vec<T>> {
    let runs: Vec<_> = runs.collect();
    bar.finish_and_clear();
    runs.into_iter().collect()
}
