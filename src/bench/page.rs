//! Reports as a page: latency against throughput, the swept option against both, and every figure.

use super::Args;
use super::report::{Report, table};
use anyhow::{Context, Result, ensure};
use creel_web::report::{self as page, Axis, Chart, Figure, Kind, Section, Series, Table, Unit};
use indicatif::HumanCount;
use rustix::fs::Access;
use std::path::Path;

type Quantile = fn(&Report) -> Option<f64>;

const QUANTILES: [(&str, Quantile); 3] = [
    ("Median", |report| report.p50_us),
    ("99th percentile", |report| report.p99_us),
    ("99.9th percentile", |report| report.p999_us),
];

/// A page's place, which has been found writable before any time is spent on the runs.
pub struct Draft<'a>(&'a Path);

impl<'a> Draft<'a> {
    pub fn begin(path: &'a Path) -> Result<Self> {
        ensure!(!path.is_dir(), "cannot write {}: it is a folder", path.display());
        let folder = path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
        rustix::fs::access(if path.exists() { path } else { folder }, Access::WRITE_OK)
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self(path))
    }

    pub fn finish(self, reports: &[Report], args: &Args) -> Result<()> {
        std::fs::write(self.0, compose(reports, args).html())
            .with_context(|| format!("cannot write {}", self.0.display()))
    }
}

fn compose(reports: &[Report], args: &Args) -> page::Report {
    let is_one_curve = args.sweep.as_ref().is_none_or(|sweep| sweep.option == "rate");
    let runs = Vec::from_iter(reports.chunk_by(|a, b| is_one_curve || a.sweep == b.sweep));
    let mut charts = curves(&runs);
    charts.extend(args.sweep.iter().filter(|_| !is_one_curve).map(|it| peaks(&runs, &it.option)));
    charts.retain(|chart| chart.series.iter().any(|series| !series.points.is_empty()));

    let mut tables = vec![titled("Every run".into(), table(reports))];
    tables.extend(reports.iter().filter_map(|report| {
        let title = format!("Answer times {}", report.sweep.as_deref().unwrap_or_default());
        Some(titled(title, table(report.answers.as_ref()?)))
    }));
    let command = Vec::from_iter(std::env::args_os().skip(1).map(|it| it.display().to_string()));
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let (version, day) = (env!("CARGO_PKG_VERSION"), jiff::Timestamp::now().strftime("%F"));
    page::Report {
        title: "Benchmark".into(),
        note: format!("creel {}; version {version}, on {cores} cores, {day}", command.join(" ")),
        sections: vec![Section { figures: figures(reports), charts, tables, ..Section::default() }],
    }
}

fn titled(title: String, mut rows: Vec<Vec<String>>) -> Table {
    Table { title, columns: rows.remove(0), rows }
}

fn figures(reports: &[Report]) -> Vec<Figure> {
    let figure = |label: &str, value, of: &Report| {
        let rate = of.p50_us.map(|_| format!("at {} a second", HumanCount(of.asks_per_s)));
        let note = Vec::from_iter(of.sweep.clone().into_iter().chain(rate)).join(", ");
        Figure { label: label.into(), value, note }
    };
    let fastest = reports.iter().max_by_key(|report| report.asks_per_s);
    let fastest =
        fastest.map(|it| figure("Most grants a second", HumanCount(it.asks_per_s).to_string(), it));
    let shortest = QUANTILES[..2].iter().filter_map(|(name, quantile)| {
        let waits = reports.iter().filter_map(|report| Some((quantile(report)?, report)));
        let (us, of) = waits.min_by(|a, b| a.0.total_cmp(&b.0))?;
        let value = if us < 1e3 { format!("{us:.1} µs") } else { format!("{:.1} ms", us / 1e3) };
        Some(figure(&format!("Shortest wait, {}", name.to_lowercase()), value, of))
    });
    let losses = reports.iter().filter_map(|report| {
        Some(figure("Lost to viewers", format!("{:.1}%", report.viewed_loss? * 100.0), report))
    });
    fastest.into_iter().chain(shortest).chain(losses).collect()
}

/// One run's quantiles share a chart. Several runs share one for each quantile.
fn curves(runs: &[&[Report]]) -> Vec<Chart> {
    let series = |name: &str, run: &[Report], quantile: Quantile| {
        let point = |report: &Report| Some((report.asks_per_s as f64, quantile(report)? / 1e6));
        Series::new(name, run.iter().filter_map(point))
    };
    let chart = |title: String, series| {
        let x = Axis { label: "Grants a second".into(), min: Some(0.0), ..Axis::new(Unit::Rate) };
        let y = Axis { log: true, ..Axis::new(Unit::Seconds) };
        let note = "From when an ask was due to its grant".into();
        Chart { note, series, ..Chart::new(title, Kind::Points, x, y) }
    };
    if let [run] = runs {
        let all = QUANTILES.map(|(name, quantile)| series(name, run, quantile));
        return vec![chart("Latency against throughput".into(), all.into())];
    }
    let of_quantile = |(name, quantile): (&str, Quantile)| {
        let all =
            runs.iter().map(|run| series(run[0].sweep.as_deref().unwrap_or(""), run, quantile));
        chart(format!("Latency against throughput: {}", name.to_lowercase()), all.collect())
    };
    QUANTILES.map(of_quantile).into()
}

/// It has no points if the values are not numbers.
fn peaks(runs: &[&[Report]], option: &str) -> Chart {
    let peak = |run: &&[Report]| {
        let value = run[0].sweep.as_ref()?.split_once('=')?.1.parse().ok()?;
        Some((value, run.iter().map(|report| report.asks_per_s).max()? as f64))
    };
    let mut points: Vec<(f64, f64)> = runs.iter().filter_map(peak).collect();
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (least, most) = points.first().zip(points.last()).map_or((0.0, 0.0), |(a, b)| (a.0, b.0));
    let log = least > 0.0 && most > 20.0 * least;
    let is_whole = points.iter().all(|(value, _)| value.fract() == 0.0);
    let unit = if is_whole { Unit::Count } else { Unit::Number };
    let x = Axis { label: format!("--{option}"), log, ..Axis::new(unit) };
    let y = Axis { min: Some(0.0), ..Axis::new(Unit::Rate) };
    let series = vec![Series::new("Grants a second", points)];
    Chart { series, ..Chart::new("Highest throughput", Kind::Points, x, y) }
}
