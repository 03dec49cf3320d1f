//! The figures as tables: a column for each configuration, then a row for each queue.

use super::{Figures, Fill, Replayed, Setting};
use crate::report::print_table;
use anyhow::Result;
use creel_wire::units;
use std::collections::BTreeMap;
use std::io::{Write, stdout};

/// How many reasons for never running a table gives for each configuration. JSON has all.
const MAX_REASONS: usize = 10;
const NOTHING: &str = "-";

type Table = Vec<Vec<String>>;
type Column = Vec<(&'static str, String)>;

pub fn replays(runs: &[Replayed]) -> Result<()> {
    let [summary, rest @ ..] = of_replays(runs);
    print_table(summary)?;
    for table in rest.into_iter().filter(|table| table.len() > 1) {
        writeln!(stdout())?;
        print_table(table)?;
    }
    Ok(())
}

/// The summary, the queues, and the reasons for never running. Each starts with its heading.
pub fn of_replays(runs: &[Replayed]) -> [Table; 3] {
    let named = |run: &Replayed| (runs.len() > 1).then(|| run.setting.config.clone());
    let heading = |first: &str, rest: &str| {
        let names = [first].into_iter().chain((runs.len() > 1).then_some("CONFIG"));
        names.chain(rest.split(' ')).map(String::from).collect::<Vec<_>>()
    };

    // A queue's rows are together, beneath its parent's.
    let mut queues = BTreeMap::<Vec<_>, Vec<_>>::new();
    for (run, queue) in runs.iter().flat_map(|run| run.queues.iter().map(move |q| (run, q))) {
        let row = [queue.queue.clone()].into_iter().chain(named(run)).chain(cells(&queue.figures));
        queues.entry(queue.queue.split('.').collect()).or_default().push(row.collect());
    }
    let columns = "JOBS WAIT P99 CONTAINERS WAIT P99 CPU MEMORY GPU LOCAL FAIRNESS PREEMPTIONS";
    let queues = [heading("QUEUE", columns)].into_iter().chain(queues.into_values().flatten());

    let mut reasons = vec![heading("NEVER-RAN", "LINE REASON")];
    for run in runs {
        let (shown, others) = run.reasons.split_at(run.reasons.len().min(MAX_REASONS));
        let mut row = |jobs: u64, line, reason| {
            reasons.push(
                [jobs.to_string()].into_iter().chain(named(run)).chain([line, reason]).collect(),
            );
        };
        shown.iter().for_each(|why| row(why.jobs, why.first_line.to_string(), why.reason.clone()));
        if !others.is_empty() {
            let reason = format!("{} other reasons, which --json lists", others.len());
            row(others.iter().map(|why| why.jobs).sum(), NOTHING.into(), reason);
        }
    }
    [side_by_side(runs.iter().map(summary).collect()), queues.collect(), reasons]
}

pub fn fills(fills: &[&Fill]) -> Result<()> {
    let column = |fill: &&Fill| {
        let percent = |part: f64| format!("{:.2}%", part * 100.0);
        let mut column = setting(&fill.setting);
        column.extend([
            ("pods offered", fill.jobs.to_string()),
            ("pods placed", fill.placed.to_string()),
            ("GPUs allocated", percent(fill.gpu_allocated)),
            ("CPU allocated", percent(fill.cpu_allocated)),
            ("memory allocated", percent(fill.memory_allocated)),
            ("audit", fill.audit.clone()),
        ]);
        column
    };
    Ok(print_table(side_by_side(fills.iter().map(column).collect()))?)
}

/// Leaves out the rows in which no column has anything.
fn side_by_side(columns: Vec<Column>) -> Table {
    let cells = |row: usize| columns.iter().map(move |column| column[row].1.clone());
    let rows = (0..columns[0].len()).filter(|&row| cells(row).any(|cell| cell != NOTHING));
    let row = |row: usize| [columns[0][row].0.to_owned()].into_iter().chain(cells(row));
    rows.map(|number| row(number).collect()).collect()
}

fn setting(setting: &Setting) -> Column {
    vec![
        ("config", setting.config.clone()),
        ("shards", setting.shards.to_string()),
        ("placement", setting.placement.into()),
        ("nodes", setting.nodes.to_string()),
        ("cores", setting.cores.to_string()),
        ("memory", units::memory(setting.memory_mib)),
        ("GPUs", if setting.gpus > 0 { setting.gpus.to_string() } else { NOTHING.into() }),
    ]
}

fn summary(run: &Replayed) -> Column {
    let (mut column, whole) = (setting(&run.setting), &run.whole);
    let if_any = |count: u64, text: String| if count > 0 { text } else { NOTHING.into() };
    column.extend([
        ("jobs", whole.jobs.to_string()),
        ("finished", whole.finished.to_string()),
        ("timed out", if_any(whole.timed_out, whole.timed_out.to_string())),
        ("never ran", whole.never_ran.to_string()),
        ("containers", whole.containers.to_string()),
        ("makespan", time(Some(run.makespan_s))),
        ("job wait, median", time(whole.wait_median_s)),
        ("job wait, p99", time(whole.wait_p99_s)),
        ("job wait, longest", time(whole.wait_max_s)),
        ("container wait, median", time(whole.container_wait_median_s)),
        ("container wait, p99", time(whole.container_wait_p99_s)),
        ("CPU utilisation", percent(whole.cpu_utilisation)),
        ("memory utilisation", percent(whole.memory_utilisation)),
        ("GPU utilisation", percent(whole.gpu_utilisation)),
        ("node local", percent(whole.node_local)),
        ("rack local", percent(whole.rack_local)),
        ("fairness", percent(whole.fairness)),
        ("preemptions", whole.preemptions.to_string()),
        ("core time lost", if_any(whole.preemptions, time(Some(whole.lost_core_s)))),
        ("audit", run.audit.clone()),
    ]);
    column
}

fn cells(figures: &Figures) -> [String; 12] {
    [
        figures.jobs.to_string(),
        time(figures.wait_median_s),
        time(figures.wait_p99_s),
        figures.containers.to_string(),
        time(figures.container_wait_median_s),
        time(figures.container_wait_p99_s),
        percent(figures.cpu_utilisation),
        percent(figures.memory_utilisation),
        percent(figures.gpu_utilisation),
        percent(figures.node_local),
        percent(figures.fairness),
        figures.preemptions.to_string(),
    ]
}

fn percent(part: Option<f64>) -> String {
    part.map_or(NOTHING.into(), |part| format!("{:.1}%", part * 100.0))
}

/// To a tenth of the largest unit of which there are two.
fn time(seconds: Option<f64>) -> String {
    let Some(seconds) = seconds else { return NOTHING.into() };
    let units = [(86_400.0, "d"), (3600.0, "h"), (60.0, "m")];
    match units.into_iter().find(|(length, _)| seconds >= 2.0 * length) {
        Some((length, unit)) => format!("{}{unit}", (seconds / length * 10.0).round() / 10.0),
        None if seconds > 0.0 && seconds < 1.0 => format!("{:.0}ms", seconds * 1000.0),
        None => format!("{}s", (seconds * 10.0).round() / 10.0),
    }
}
