//! Several runs, each in a process of its own so that none inherits another's memory, and their page.

use super::report::{self, Report};
use super::{Args, again, page};
use crate::terminal::say;
use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use std::ffi::OsString;
use std::process::{ExitCode, Stdio};
use std::str::FromStr;

const OPTIONS: [&str; 20] = [
    "shards",
    "nodes",
    "node-size",
    "resources",
    "labels",
    "rack-nodes",
    "organisations",
    "teams",
    "depth",
    "apps",
    "distinct-sizes",
    "locality",
    "pending",
    "booked",
    "churn",
    "rate",
    "unplaceable",
    "connections",
    "viewers",
    "seed",
];

#[derive(Clone, Debug)]
pub struct Sweep {
    pub option: String,
    pub values: Vec<String>,
}

impl FromStr for Sweep {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (option, values) =
            text.split_once('=').context("give an option and its values, such as shards=1,2,4")?;
        let option = option.trim_start_matches('-').replace('_', "-");
        ensure!(OPTIONS.contains(&&*option), "only these can be swept: {}", OPTIONS.join(", "));
        Ok(Self { option, values: values.split(',').map(|value| value.trim().into()).collect() })
    }
}

/// So that a slip in the last value does not show only after all the other runs.
fn check(setting: &str) -> Result<()> {
    let words = std::env::args_os().chain([OsString::from(format!("--{setting}"))]);
    match crate::cli::Cli::try_parse_from(words).map(|cli| cli.command) {
        Ok(crate::cli::Command::Bench(args)) => args.check(),
        Ok(_) => unreachable!("an option does not change the command"),
        Err(error) => {
            let text = error.to_string();
            bail!("{}", text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "))
        }
    }
}

/// Its reports, unless it has failed and said why.
fn run_one(setting: Option<&String>) -> Result<Option<Vec<Report>>> {
    let mut command = again()?;
    command.arg("--point").args(setting.map(|setting| format!("--{setting}")));
    let output = command.stderr(Stdio::inherit()).output().context("cannot start a run")?;
    if !output.status.success() {
        return Ok(None);
    }
    let mut reports: Vec<Report> = serde_json::from_slice(&output.stdout)?;
    reports.iter_mut().for_each(|report| report.sweep = setting.cloned());
    Ok(Some(reports))
}

pub fn run(json: bool, args: &Args) -> Result<ExitCode> {
    let settings = args.sweep.iter().flat_map(|Sweep { option, values }| {
        values.iter().map(move |value| format!("{option}={value}"))
    });
    let settings = Vec::from_iter(settings);
    for setting in &settings {
        check(setting).with_context(|| format!("cannot run with {setting}"))?;
    }
    let file = args.html.as_deref().map(page::Draft::begin).transpose()?;
    let mut runs = Vec::new();
    for (at, setting) in settings.iter().enumerate() {
        say(format_args!("run {} of {}: {setting}", at + 1, settings.len()));
        runs.push(run_one(Some(setting))?);
    }
    if settings.is_empty() {
        runs.push(run_one(None)?);
    }
    let is_whole = runs.iter().all(Option::is_some);
    let reports = Vec::from_iter(runs.into_iter().flatten().flatten());
    if !reports.is_empty() {
        file.map(|file| file.finish(&reports, args)).transpose()?;
        report::print(&reports, json)?;
    }
    Ok(if is_whole { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
