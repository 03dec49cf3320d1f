//! The commands that report on a cluster or act on one application, in tables or in JSON.
//!
//! The JSON has shapes of its own, so that the protocol can change without breaking a script.

mod apps;
mod changes;
mod nodes;
mod queues;
mod why;

pub use apps::{Target, apps, conclude, kill, percent, print_app, status, wait};
pub use changes::{MoveArgs, PriorityArgs, move_app, set_priority};
pub use nodes::{nodes, print_nodes};
pub use queues::queues;
pub use why::{explain, why};

use crate::terminal::printable;
use comfy_table::{Table, presets};
use creel_wire::hello::Welcome;
use creel_wire::units;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use serde_json::{Map, Value};
use std::io::{self, Write};

pub fn print_json(value: &Value) -> io::Result<()> {
    writeln!(io::stdout(), "{value:#}")
}

/// Aligned columns with no borders and a line for each row, which `grep` and `awk` can read.
pub fn print_table(
    rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>,
) -> io::Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.add_rows(rows.into_iter().map(|row| row.into_iter().map(|cell| printable(&cell))));
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    writeln!(io::stdout(), "{}", table.trim_fmt())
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

/// A size or a total, by the name of each resource.
pub fn amounts<A: Into<u64> + Copy>(amounts: &[A], cluster: &Welcome) -> Value {
    let mut map = Map::new();
    map.insert("memory_mib".into(), amounts[0].into().into());
    map.insert("cores".into(), (amounts[1].into() as f64 / 1000.0).into());
    let named = cluster.resources.iter().zip(&amounts[2..]);
    map.extend(named.map(|(name, &amount)| {
        let amount: u64 = amount.into();
        (name.clone(), if name == units::GPU { units::gpus(amount).into() } else { amount.into() })
    }));
    map.into()
}
