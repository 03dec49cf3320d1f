//! A replay for the fuzz targets, which prints no report.

use super::site::Site;
use super::{Args, Format, Times, Trace, replay};
use clap::{Args as _, FromArgMatches};
use indicatif::ProgressBar;
use std::ffi::OsString;

/// What a replay came to.
pub struct Outcome {
    /// The verdict of the engine's audit.
    pub audit: String,
    /// The jobs in the trace.
    pub jobs: u64,
    /// Those that the report accounts for.
    pub ended: u64,
}

/// Does as `creel sim` with these arguments, unless it refuses them or there are over `most`
/// containers or nodes.
pub fn simulate(words: Vec<OsString>, most: u64) -> Option<Outcome> {
    let command = Args::augment_args(clap::Command::new("sim")).no_binary_name(true);
    let args = Args::from_arg_matches(&command.try_get_matches_from(words).ok()?).ok()?;
    let format = Format::of(&args.trace)?;
    let trace = Trace::read(&args.trace, format, Times::SubmitAndDuration).ok()?;
    let nodes = args.nodes.nodes(&trace).ok()?;
    let config = match args.config.first() {
        Some(path) => crate::fuzzing::load(path).ok()?,
        None => args.configs().ok()?.remove(0).1,
    };
    if trace.containers.max(nodes.len() as u64) > most {
        return None;
    }
    let site = Site::new("", config, &nodes, &trace).ok()?;
    let report = serde_json::json!(replay::run(site, None, true, &ProgressBar::hidden()));
    let count = |key: &str| report[key].as_u64().expect("the report has it");
    let ended = count("finished") + count("timed_out") + count("never_ran");
    Some(Outcome { audit: report["audit"].as_str()?.into(), jobs: count("jobs"), ended })
}
