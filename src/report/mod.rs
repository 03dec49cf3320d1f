//! The commands that report on a cluster or act on one application, in tables or in JSON.
//!
//! The JSON has shapes of its own, so that the protocol can change without breaking a script.

mod apps;
mod changes;
mod nodes;
mod profile;
mod queues;
mod why;

pub use apps::{AppsArgs, Target, apps, conclude, kill, percent, print_app, status, wait};
pub use changes::{MoveArgs, PriorityArgs, move_app, set_priority};
pub use nodes::{nodes, print_nodes};
pub use profile::{ProfileArgs, profile};
pub use queues::queues;
pub use why::{explain, why};

use crate::terminal::{is_plain, printable};
use creel_wire::client::Total;
use creel_wire::hello::Welcome;
use creel_wire::units;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;
use std::io::{self, BufWriter, Write};
use unicode_width::UnicodeWidthStr;

/// Stdout by itself makes a system call for each line.
fn buffered() -> BufWriter<io::StdoutLock<'static>> {
    BufWriter::with_capacity(64 << 10, io::stdout().lock())
}

pub fn print_json(value: &Value) -> io::Result<()> {
    print_pretty(value)
}

/// For a long list, of which a [`Value`] would take several times as long to build as to print.
pub fn print_pretty(value: &impl Serialize) -> io::Result<()> {
    let mut out = buffered();
    serde_json::to_writer_pretty(&mut out, value)?;
    writeln!(out).and_then(|()| out.flush())
}

/// Aligned columns with no borders and a line for each row, which `grep` and `awk` can read.
pub fn print_table(
    rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>,
) -> io::Result<()> {
    let (mut cells, mut widths) = (Vec::new(), Vec::new());
    for row in rows {
        for (column, cell) in row.into_iter().enumerate() {
            let (width, cell) = match is_plain(&cell) {
                true => (cell.len(), cell),
                false => (printable(&cell).width(), printable(&cell)),
            };
            widths.resize(widths.len().max(column + 1), 0);
            widths[column] = width.max(widths[column]);
            cells.push((column, width, cell));
        }
    }
    let (mut out, mut line) = (buffered(), String::new());
    for row in cells.chunk_by(|_, (column, ..)| *column > 0) {
        line.clear();
        let mut gap = 0;
        for (column, width, cell) in row {
            line.extend(std::iter::repeat_n(' ', gap));
            line.push_str(cell);
            gap = widths[*column] - width + 2;
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    out.flush()
}

pub fn print_list<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    print_table([header.map(String::from)].into_iter().chain(rows))
}

/// A state's name, as the protocol and the JSON spell it.
pub fn word(state: impl Serialize) -> String {
    serde_json::to_value(state)
        .ok()
        .and_then(|name| name.as_str().map(Into::into))
        .unwrap_or_default()
}

pub fn time(ms: u64) -> Timestamp {
    Timestamp::from_millisecond(ms as i64).unwrap_or_default()
}

/// A time in milliseconds since 1970, on this machine's clock.
pub fn local_time(ms: u64) -> String {
    time(ms).to_zoned_datetime(TimeZone::system()).strftime("%F %T %Z").to_string()
}

/// A dash for nothing, so that no cell of a table is empty.
pub fn or_dash(text: String) -> String {
    if text.is_empty() { "-".into() } else { text }
}

/// A size or a total, which is serialized by the name of each resource.
pub struct Amounts<'a>(Total, &'a [String]);

pub fn amounts<'a, A: Into<u64> + Copy>(amounts: &[A], cluster: &'a Welcome) -> Amounts<'a> {
    Amounts(std::array::from_fn(|at| amounts[at].into()), &cluster.resources)
}

impl Serialize for Amounts<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let ([memory_mib, millicores, named @ ..], mut map) =
            (self.0, serializer.serialize_map(None)?);
        map.serialize_entry("memory_mib", &memory_mib)?;
        map.serialize_entry("cores", &(millicores as f64 / 1000.0))?;
        for (name, amount) in self.1.iter().zip(named) {
            match name == units::GPU {
                true => map.serialize_entry(name, &units::gpus(amount))?,
                false => map.serialize_entry(name, &amount)?,
            }
        }
        map.end()
    }
}
