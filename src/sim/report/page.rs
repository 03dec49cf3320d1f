//! The figures as a page of charts, with the configurations side by side on the same scales.

use super::{Figures, Replayed, seconds, tables};
use crate::sim::meter::Period;
use anyhow::{Context, Result};
use creel_web::report::{Axis, Chart, Kind, Report, Section, Series, Table, Unit};
use std::collections::BTreeMap;
use std::path::Path;

/// As many as there are colours. The rest are drawn as one.
const MAX_SERIES: usize = 8;

pub fn write_page(path: &Path, trace: &Path, runs: &mut [Replayed]) -> Result<()> {
    let end = runs.iter().map(|run| (run.makespan_s * 1e6) as u64).max().unwrap_or(0);
    for run in runs.iter_mut() {
        let figures = run.queues.iter_mut().map(|queue| &mut queue.figures);
        figures.chain([&mut run.whole]).for_each(|it| _ = it.timeline.reach(end));
    }
    let (runs, leaves) = (&*runs, busiest_leaves(runs));
    let section = |title: &str, note: &str, chart: &dyn Fn(&Replayed) -> Chart| {
        let mut charts = Vec::from_iter(runs.iter().map(chart));
        let points = charts.iter().flat_map(|chart| &chart.series).flat_map(|it| &it.points);
        let top = points.map(|&(_, y)| y).fold(0.0, f64::max);
        charts.iter_mut().for_each(|chart| chart.y.max = chart.y.max.or(Some(top)));
        Section { title: title.into(), note: note.into(), charts, ..Section::default() }
    };
    let booked = "The share of the cluster that each queue had booked.";
    let charts = [
        section("CPU", booked, &|run| usage(run, &leaves, 1, run.setting.cores * 1000.0)),
        section("Memory", booked, &|run| usage(run, &leaves, 0, run.setting.memory_mib as f64)),
        section("Waits", "The mean wait of the containers that started at each time.", &|run| {
            let mean = |period: &Period, _| period.waited / period.granted / 1e6;
            chart(run, &leaves, Kind::Points, Axis::new(Unit::Seconds), mean)
        }),
    ];
    let titled =
        ["Summary", "Queues", "Jobs that never ran"].into_iter().zip(tables::of_replays(runs));
    let tables = titled.filter(|(_, rows)| rows.len() > 1);
    let tables = tables.map(|(title, mut rows)| Table {
        title: title.into(),
        columns: rows.remove(0),
        rows,
    });
    let tables =
        Section { title: "Figures".into(), tables: tables.collect(), ..Section::default() };
    let report = Report {
        title: format!("A replay of {}", trace.file_name().unwrap_or_default().display()),
        note: format!(
            "{} jobs on {} nodes, in virtual time.",
            runs[0].whole.jobs, runs[0].setting.nodes
        ),
        sections: charts.into_iter().chain([tables]).collect(),
    };
    std::fs::write(path, report.html()).with_context(|| format!("cannot write {}", path.display()))
}

fn leaves(run: &Replayed) -> impl Iterator<Item = (&str, &Figures)> {
    let parents = std::collections::HashSet::<&str>::from_iter(
        run.queues.iter().filter_map(|it| Some(it.queue.rsplit_once('.')?.0)),
    );
    let queues = run.queues.iter().map(|it| (&*it.queue, &it.figures));
    queues.filter(move |(path, _)| !parents.contains(path))
}

/// Those that have a series, and so a colour, of their own in every chart.
fn busiest_leaves(runs: &[Replayed]) -> Vec<&str> {
    let mut busy = BTreeMap::<&str, f64>::new();
    for (path, figures) in runs.iter().flat_map(leaves) {
        *busy.entry(path).or_default() += figures.cpu_utilisation.unwrap_or(0.0);
    }
    let mut paths = Vec::from_iter(busy.keys().copied());
    paths.sort_by(|a, b| busy[b].total_cmp(&busy[a]));
    paths.truncate(if paths.len() > MAX_SERIES { MAX_SERIES - 1 } else { MAX_SERIES });
    paths
}

fn usage(run: &Replayed, shown: &[&str], resource: usize, capacity: f64) -> Chart {
    let share = |period: &Period, length: f64| period.busy[resource] / length / capacity;
    chart(run, shown, Kind::Stack, Axis { max: Some(1.0), ..Axis::new(Unit::Share) }, share)
}

/// `value` is given a period and its length.
fn chart(
    run: &Replayed,
    shown: &[&str],
    kind: Kind,
    y: Axis,
    value: impl Fn(&Period, f64) -> f64,
) -> Chart {
    let mut timelines = BTreeMap::<usize, crate::sim::meter::Timeline>::new();
    for (path, figures) in leaves(run) {
        let color = shown.iter().position(|&shown| shown == path).unwrap_or(shown.len());
        timelines.entry(color).or_default().add(&figures.timeline);
    }
    let x = Axis { label: "Time since the first job".into(), ..Axis::new(Unit::Seconds) };
    let mut chart = Chart::new(&run.setting.config, kind, x, y);
    for (color, timeline) in timelines {
        let (length, periods) = (timeline.period_length(), timeline.periods.iter().zip(0..));
        let points =
            periods.map(|(period, at)| (seconds(at * length), value(period, length as f64)));
        let name = shown
            .get(color)
            .map_or("other queues", |path| path.strip_prefix("root.").unwrap_or(path));
        chart.series.push(Series { color: Some(color), ..Series::new(name, points) });
    }
    chart
}
