//! `creel check`.

use super::queues::ORDERS;
use super::quota::describe;
use super::{Problems, Settings};
use crate::report::{print_json, print_list};
use crate::terminal::say;
use anyhow::Result;
use creel_manager::{Config, Guarantee, QueueConfig};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// The arguments of `creel check`.
#[derive(clap::Args)]
pub struct Args {
    /// A TOML file of settings and queues
    #[arg(default_value = "creel.toml")]
    config: PathBuf,
}

/// A queue as the file sets it.
#[derive(serde::Serialize)]
struct Summary {
    path: String,
    weight: f64,
    guarantee: Option<String>,
    maximum: Option<String>,
    order: &'static str,
    state: &'static str,
}

/// Reads a file exactly as a daemon would, and lists its errors or else its queues.
pub fn run(json: bool, Args { config: path }: Args) -> Result<ExitCode> {
    let (config, problems) = match Settings::load(Path::new(""), Some(&path)) {
        Ok(settings) => (Some(settings.manager), Problems::default()),
        Err(error) => (None, error.downcast()?),
    };
    let queues = config.iter().flat_map(summaries);
    if json {
        let errors = problems.shown.iter().map(|problem| {
            json!({ "file": problem.file.to_string_lossy(), "line": problem.line, "message": problem.message })
        });
        print_json(&json!({
            "valid": config.is_some(),
            "errors": Vec::from_iter(errors),
            "omitted": problems.omitted,
            "queues": Vec::from_iter(queues),
        }))?;
    } else if config.is_some() {
        say(format_args!("{} is valid", path.display()));
        let rows = queues.map(|Summary { path, weight, guarantee, maximum, order, state }| {
            let [guarantee, maximum] =
                [guarantee, maximum].map(|quota| quota.unwrap_or("-".into()));
            [path, weight.to_string(), guarantee, maximum, order.into(), state.into()]
        });
        print_list(["QUEUE", "WEIGHT", "GUARANTEE", "MAXIMUM", "ORDER", "STATE"], rows)?;
    } else {
        let count = problems.shown.len() + problems.omitted;
        let plural = if count == 1 { "" } else { "s" };
        say(format_args!("{} has {count} error{plural}\n{problems}", path.display()));
    }
    Ok(if config.is_some() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn summaries(config: &Config) -> impl Iterator<Item = Summary> {
    config.all_queues().into_iter().skip(1).map(|queue: QueueConfig| Summary {
        weight: queue.weight,
        guarantee: match queue.guarantee {
            Guarantee::None => None,
            Guarantee::Fixed(quota) => Some(describe(&quota, &config.resources)),
            Guarantee::ByWeight => Some("weight".into()),
        },
        maximum: queue.maximum.map(|quota| describe(&quota, &config.resources)),
        order: ORDERS.iter().find(|(_, order)| *order == queue.order).expect("each has a word").0,
        state: if queue.stopped { "stopped" } else { "running" },
        path: queue.path,
    })
}
