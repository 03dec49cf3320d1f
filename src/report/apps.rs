//! `creel apps`, `status`, `wait` and `kill`.

use super::{Amounts, amounts, local_time, or_dash, time, word};
use super::{print_json, print_list, print_pretty, print_table};
use crate::cluster::connect;
use crate::shell::FAILURE;
use crate::terminal::{printable, say};
use anyhow::Result;
use creel_wire::client::{AppReport, AppState, AttemptReport, GetApp, ListApps};
use creel_wire::hello::Welcome;
use creel_wire::units::{self, describe};
use creel_wire::{Outcome, Usage};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::process::ExitCode;

/// What a shell reports for a command that SIGTERM ended.
const KILLED: u8 = 143;
/// What `timeout` exits with.
const TIMED_OUT: u8 = 124;

#[derive(clap::Args)]
pub struct Target {
    /// An application's id, a unique tail of one (such as 1), or `last` for your latest
    pub id: String,
}

#[derive(clap::Args)]
pub struct AppsArgs {
    /// Only those with each of these words in their id, name, user, queue, kind or tags
    words: Vec<String>,
    /// Only those in these states: accepted, running, finishing, succeeded, failed, killed, timed_out
    #[arg(long, value_delimiter = ',', value_parser = state)]
    state: Vec<AppState>,
    /// Only these users'
    #[arg(long, short, value_delimiter = ',')]
    user: Vec<String>,
    /// Only those in or beneath these queues
    #[arg(long, short, value_delimiter = ',')]
    queue: Vec<String>,
    /// Only the latest so many
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<u32>,
}

fn state(text: &str) -> serde_json::Result<AppState> {
    AppState::deserialize(Value::from(text.to_lowercase().replace('-', "_")))
}

pub fn apps(dir: &Path, json: bool, args: AppsArgs) -> Result<()> {
    let AppsArgs { words, state: states, user: users, queue: queues, last: limit } = args;
    let (mut client, search) = (connect(dir)?, words.join(" "));
    let newest_first = limit.is_some();
    let list =
        ListApps { search, states, users, queues, limit, newest_first, ..ListApps::default() };
    let mut apps = client.find_apps(list)?;
    if newest_first {
        apps.reverse();
    }
    if json {
        let summaries = apps.iter().map(|app| summary(app, client.welcome()));
        return Ok(print_pretty(&Vec::from_iter(summaries))?);
    }
    let header =
        ["ID", "STATE", "PROGRESS", "CONTAINERS", "TIME", "USER", "QUEUE", "REASON", "NAME"];
    let rows = apps.into_iter().map(|app| {
        let (state, progress, time) = (word(app.state), percent(&app), age(&app));
        let AppReport { id, containers, user, queue, reason, name, .. } = app;
        [
            id.to_string(),
            state,
            progress,
            containers.to_string(),
            time,
            user,
            queue,
            or_dash(reason),
            or_dash(name),
        ]
    });
    Ok(print_list(header, rows)?)
}

pub fn status(dir: &Path, json: bool, target: Target) -> Result<()> {
    let mut client = connect(dir)?;
    let app = client.call(GetApp { app: target.id })?;
    if json {
        return Ok(print_app(&app, client.welcome())?);
    }
    let Usage { peak_bytes, cpu_micros } = app.usage;
    let measured = |text: String| if app.usage == Usage::default() { String::new() } else { text };
    let used = describe(&app.used, &client.welcome().resources);
    let holding = format!("{} ({used}), {} more asked for", app.containers, app.pending);
    let nodes: Vec<_> = app.nodes.iter().map(|node| node.name.as_str()).collect();
    let facts = [
        ("Id", app.id.to_string()),
        ("Name", app.name.clone()),
        ("Kind", app.kind.clone()),
        ("User", app.user.clone()),
        ("Queue", app.queue.clone()),
        ("Priority", app.priority.to_string()),
        ("State", word(app.state)),
        ("Waiting", app.reason.clone()),
        ("Progress", percent(&app)),
        ("Exit code", app.exit_code.map(|code| code.to_string()).unwrap_or_default()),
        ("Diagnostics", app.diagnostics.clone()),
        ("Submitted", local_time(app.submitted_ms)),
        ("Finished", app.finished_ms.map(local_time).unwrap_or_default()),
        ("Time", age(&app)),
        ("Containers", if app.state.is_over() { String::new() } else { holding }),
        ("Task runs", outcomes(&app)),
        ("Peak memory", measured(units::memory(peak_bytes.div_ceil(1 << 20)))),
        (
            "CPU time",
            measured(format!("{:#}", SignedDuration::from_millis((cpu_micros / 1000) as i64))),
        ),
        ("Nodes", nodes.join(", ")),
        ("Tracking URL", app.tracking_url.clone().unwrap_or_default()),
    ];
    let known = facts.into_iter().filter(|(_, value)| !value.is_empty());
    let rows = known.map(|(label, value)| [label.into(), value]);
    Ok(print_table(rows.chain(app.attempts.iter().map(attempt_row)))?)
}

pub fn wait(dir: &Path, json: bool, target: Target) -> Result<ExitCode> {
    crate::cluster::roaming(dir, connect(dir)?, |mut client| {
        let app = client.wait(&target.id)?;
        if json {
            print_app(&app, client.welcome())?;
        }
        Ok(conclude(&app))
    })
}

pub fn kill(dir: &Path, json: bool, target: Target) -> Result<()> {
    let mut client = connect(dir)?;
    let app = client.kill(&target.id)?;
    match app.state {
        _ if json => print_app(&app, client.welcome())?,
        AppState::Killed => say(format_args!("{} was killed", app.id)),
        state => say(format_args!("{} had already {}", app.id, word(state).replace('_', " "))),
    }
    Ok(())
}

/// Says how an application ended, unless it simply succeeded, and gives the code to exit with.
pub fn conclude(app: &AppReport) -> ExitCode {
    let why = printable(&app.diagnostics);
    let why = if why.is_empty() { why } else { format!(": {why}") };
    match app.state {
        AppState::Succeeded => {
            if !why.is_empty() {
                say(format_args!("{} succeeded{why}", app.id));
            }
            ExitCode::SUCCESS
        }
        AppState::Killed => {
            // A person's kill explains itself as "killed by NAME".
            let how = why.strip_prefix(": killed").unwrap_or(&why);
            say(format_args!("{} was killed{how}", app.id));
            KILLED.into()
        }
        AppState::TimedOut => {
            say(format_args!("{} timed out{why}", app.id));
            TIMED_OUT.into()
        }
        _ => {
            say(format_args!("{} failed{why}", app.id));
            // Only its low byte would reach the shell, where 256 would read as success.
            let code = app.exit_code.filter(|code| (1..=255).contains(code));
            (code.unwrap_or(FAILURE) as u8).into()
        }
    }
}

/// Prints the whole report as JSON.
pub fn print_app(app: &AppReport, cluster: &Welcome) -> io::Result<()> {
    let mut report = json!(summary(app, cluster));
    report["nodes"] = app.nodes.iter().map(|node| node.name.as_str()).collect();
    report["attempts"] = (app.attempts.iter())
        .map(|AttemptReport { attempt, state, node, host, port, cause, diagnostics, .. }| {
            json!({
                "attempt": attempt,
                "state": state,
                "node": node,
                "host": host,
                "port": port,
                "cause": cause,
                "diagnostics": diagnostics,
            })
        })
        .collect();
    print_json(&report)
}

#[derive(Serialize)]
struct Summary<'a> {
    id: String,
    name: &'a str,
    kind: &'a str,
    tags: &'a [String],
    user: &'a str,
    queue: &'a str,
    priority: i16,
    state: AppState,
    reason: &'a str,
    progress: f64,
    exit_code: Option<i32>,
    diagnostics: &'a str,
    submitted: String,
    finished: Option<String>,
    tracking_url: Option<&'a str>,
    containers: u64,
    pending: u64,
    used: Amounts<'a>,
    outcomes: BTreeMap<Outcome, u64>,
    peak_memory_bytes: u64,
    cpu_seconds: f64,
}

fn summary<'a>(app: &'a AppReport, cluster: &'a Welcome) -> Summary<'a> {
    let count = |outcome| (outcome, app.outcomes.get(&outcome).copied().unwrap_or(0));
    Summary {
        id: app.id.to_string(),
        name: &app.name,
        kind: &app.kind,
        tags: &app.tags,
        user: &app.user,
        queue: &app.queue,
        priority: app.priority,
        state: app.state,
        reason: &app.reason,
        // A 32-bit number's seven digits, without the noise that widening it adds.
        progress: (f64::from(app.progress) * 1e6).round() / 1e6,
        exit_code: app.exit_code,
        diagnostics: &app.diagnostics,
        submitted: time(app.submitted_ms).to_string(),
        finished: app.finished_ms.map(|ms| time(ms).to_string()),
        tracking_url: app.tracking_url.as_deref(),
        containers: app.containers,
        pending: app.pending,
        used: amounts(&app.used, cluster),
        outcomes: Outcome::ALL.map(count).into(),
        peak_memory_bytes: app.usage.peak_bytes,
        cpu_seconds: app.usage.cpu_micros as f64 / 1e6,
    }
}

fn attempt_row(attempt: &AttemptReport) -> [String; 2] {
    let mut text = word(attempt.state);
    text.extend(attempt.node.iter().map(|node| format!(" on {node}")));
    if !attempt.diagnostics.is_empty() {
        text += &format!(": {}", attempt.diagnostics);
    }
    [format!("Attempt {}", attempt.attempt), text]
}

/// Such as `8 succeeded, 2 out of memory`.
fn outcomes(app: &AppReport) -> String {
    let counted = |(outcome, count)| format!("{count} {}", word(outcome).replace('_', " "));
    Vec::from_iter(app.outcomes.iter().map(counted)).join(", ")
}

/// Rounded down, so that 100% means done.
pub fn percent(app: &AppReport) -> String {
    format!("{}%", (app.progress * 100.0 + 1e-4).floor())
}

/// From its submission to its end, or to now.
fn age(app: &AppReport) -> String {
    let end = app.finished_ms.map_or_else(Timestamp::now, time);
    let age = end.duration_since(time(app.submitted_ms));
    let ms = if age.as_secs() > 0 { age.as_secs() * 1000 } else { age.as_millis().max(0) as i64 };
    format!("{:#}", SignedDuration::from_millis(ms)).replace(' ', "")
}
