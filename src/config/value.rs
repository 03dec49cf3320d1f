//! The kinds of value that settings have. Those that are also flags are read from plain text.

use super::document::Setting;
use anyhow::Result;
use creel_wire::units::{self, MAX_AMOUNT};
use jiff::{Span, SpanRelativeTo};
use std::fmt::Display;
use std::num::{IntErrorKind, ParseIntError};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

pub const CORES: &str = "a number of cores, such as 2 or 0.5";
pub const MEMORY: &str = r#"a size with a unit, such as "512M" or "4G""#;
const TIME: &str = r#"a time with a unit, such as "500ms", "30s" or "2h""#;

/// A node's CPU, in thousandths of a core.
pub fn node_cores(text: &str) -> Result<u32, String> {
    offer(units::parse_cores(text), units::cores)
}

/// A node's memory, in MiB.
pub fn node_memory(text: &str) -> Result<u32, String> {
    offer(units::parse_memory(text), units::memory)
}

fn offer(amount: Result<u64, creel_wire::Error>, show: fn(u64) -> String) -> Result<u32, String> {
    match amount.map_err(|error| error.message)? {
        0 => Err("a node with none could run nothing; give more than 0".into()),
        amount if amount <= MAX_AMOUNT.into() => Ok(amount as u32),
        _ => Err(format!("a node can have at most {}", show(MAX_AMOUNT.into()))),
    }
}

pub fn node_name(text: &str) -> Result<String, String> {
    creel_agent::check_name(text).map(|()| text.into())
}

pub fn rack(text: &str) -> Result<String, String> {
    creel_manager::check_rack(text).map(|()| text.into())
}

/// Reads a number or string with `parse`. `example` shows how to write one.
pub fn parsed<T, E: Display>(
    example: &str,
    parse: impl Fn(&str) -> Result<T, E>,
) -> impl Fn(&Setting) -> Result<T> {
    move |setting| parse(setting.scalar(example)?).map_err(|error| setting.error(error))
}

pub fn count<T: FromStr<Err = ParseIntError>>(setting: &Setting) -> Result<T> {
    let text = setting.scalar("a whole number, such as 4")?;
    text.parse().map_err(|error: ParseIntError| match error.kind() {
        IntErrorKind::PosOverflow => setting.error(format!("{text} is too large")),
        _ => setting.error(format!("{text:?} is not a whole number, such as 4")),
    })
}

pub fn duration(setting: &Setting) -> Result<Duration> {
    parsed(TIME, time)(setting)
}

pub fn time(text: &str) -> Result<Duration, String> {
    let span = text.trim().to_lowercase().parse::<Span>();
    let signed = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let time = signed.ok().and_then(|signed| signed.try_into().ok());
    time.ok_or_else(|| format!("{text:?} is not {TIME}"))
}

/// A path, which if relative starts from the folder of the file that gives it.
pub fn path(setting: &Setting) -> Result<PathBuf> {
    let path = setting.source.path.with_file_name("").join(setting.string("a path in quotes")?);
    std::path::absolute(path).map_err(|cause| setting.error(cause))
}
