//! A page of figures, charts and tables in one file, drawn by the code that draws the live pages.
//!
//! ```
//! use creel_web::report::{Axis, Chart, Kind, Report, Section, Series, Unit};
//!
//! let mut chart = Chart::new("Latency", Kind::Points, Axis::new(Unit::Rate), Axis::new(Unit::Seconds));
//! chart.series.push(Series::new("Median", [(1e5, 0.0002), (5e5, 0.0009)]));
//! let sections = vec![Section { charts: vec![chart], ..Section::default() }];
//! let html = Report { title: "</script>".into(), sections, ..Report::default() }.html();
//! assert_eq!(html.matches("</script>").count(), 2);
//! ```

use serde::Serialize;

const STYLE: &str =
    concat!(include_str!("../assets/kit/kit.css"), include_str!("../assets/kit/plot.css"));
/// Each after those that it imports. They become one module, so no two may declare the same name.
const SCRIPTS: [&str; 7] = [
    include_str!("../assets/kit/dom.js"),
    include_str!("../assets/kit/format.js"),
    include_str!("../assets/kit/scale.js"),
    include_str!("../assets/kit/plot.js"),
    include_str!("../assets/kit/chart.js"),
    include_str!("../assets/kit/parts.js"),
    include_str!("../assets/kit/report.js"),
];

/// A whole page. All its text stays text.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// Its heading.
    pub title: String,
    /// A line beneath that, such as what was run.
    pub note: String,
    /// Its parts.
    pub sections: Vec<Section>,
}

/// A row of figures, then charts two abreast, then tables.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Section {
    /// Its heading, unless empty.
    pub title: String,
    /// A line beneath the heading.
    pub note: String,
    /// Its figures.
    pub figures: Vec<Figure>,
    /// Its charts.
    pub charts: Vec<Chart>,
    /// Its tables.
    pub tables: Vec<Table>,
}

/// One large number.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Figure {
    /// What it is.
    pub label: String,
    /// The number, with its unit.
    pub value: String,
    /// A line beneath it.
    pub note: String,
}

/// Rows of text. The first column names a row, and the others align as numbers.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Table {
    /// Its heading.
    pub title: String,
    /// Its columns' names.
    pub columns: Vec<String>,
    /// Its rows.
    pub rows: Vec<Vec<String>>,
}

/// Series against two axes.
#[derive(Clone, Debug, Serialize)]
pub struct Chart {
    /// Its heading.
    pub title: String,
    /// A line beneath that, such as what the upright axis measures.
    pub note: String,
    /// How its series are drawn.
    pub kind: Kind,
    /// The axis across.
    pub x: Axis,
    /// The upright axis.
    pub y: Axis,
    /// Its series.
    pub series: Vec<Series>,
}

/// How series are drawn.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// As lines.
    Lines,
    /// As lines with a tint beneath.
    Areas,
    /// Each on top of those before it. All must have the same x values.
    Stack,
    /// As marked points, joined in order.
    Points,
    /// As evenly spaced bars, for one series.
    Bars,
}

/// An axis, which fits its values.
#[derive(Clone, Debug, Serialize)]
pub struct Axis {
    /// What its values are.
    pub unit: Unit,
    /// Written beneath the axis across.
    pub label: String,
    /// Whether it is logarithmic.
    pub log: bool,
    /// It reaches at least this low.
    pub min: Option<f64>,
    /// It reaches at least this high, so that charts side by side can share a scale.
    pub max: Option<f64>,
}

/// What values are, and so how they are written.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// Whole things.
    Count,
    /// Any measure.
    Number,
    /// A part of 1.
    Share,
    /// Bytes.
    Bytes,
    /// A length of time.
    Seconds,
    /// So many each second.
    Rate,
}

/// One line of a chart.
#[derive(Clone, Debug, Serialize)]
pub struct Series {
    /// Its name in the legend.
    pub name: String,
    /// Each x and y. A y that is not a number leaves a gap.
    pub points: Vec<(f64, f64)>,
    /// One of eight colours; by default, that of its place in the chart.
    pub color: Option<usize>,
    /// Whether it is a dashed line, as for a limit.
    pub dashed: bool,
}

impl Chart {
    /// With no series yet.
    pub fn new(title: impl Into<String>, kind: Kind, x: Axis, y: Axis) -> Self {
        Self { title: title.into(), note: String::new(), kind, x, y, series: Vec::new() }
    }
}

impl Axis {
    /// A linear one with no label.
    pub fn new(unit: Unit) -> Self {
        Self { unit, label: String::new(), log: false, min: None, max: None }
    }
}

impl Series {
    /// A solid one.
    pub fn new(name: impl Into<String>, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self { name: name.into(), points: points.into_iter().collect(), color: None, dashed: false }
    }
}

impl Report {
    /// The page, which loads nothing else.
    pub fn html(&self) -> String {
        // With no `<`, nothing in the data can end its element.
        let data = serde_json::json!(self).to_string().replace('<', "\\u003c");
        let lines = SCRIPTS.iter().flat_map(|script| script.split_inclusive('\n'));
        let script = String::from_iter(lines.filter(|line| !line.starts_with("import ")));
        format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>Creel</title>\n<style>\n{STYLE}</style>\n\
             <script type=\"application/json\" id=\"report\">{data}</script>\n\
             <script type=\"module\">\n{script}</script>\n</html>\n"
        )
    }
}
