//! The kinds of value that settings have. Those that are also flags are read from plain text.

use super::document::{Result, Setting};
use super::problem::Problem;
use super::read_text;
use creel_manager::Acl;
use creel_wire::units::{self, MAX_AMOUNT};
use jiff::{Span, SpanRelativeTo};
use std::fmt::Display;
use std::num::{IntErrorKind, ParseIntError};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

/// The size of a file that a setting names.
const MAX_TABLE_MIB: u64 = 64;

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

pub fn label(text: &str) -> Result<String, String> {
    creel_manager::check_label(text).map(|()| text.into())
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
    text.trim().parse().map_err(|error: ParseIntError| match error.kind() {
        IntErrorKind::PosOverflow => setting.error(format!("{text} is too large")),
        _ => setting.error(format!("{text:?} is not a whole number, such as 4")),
    })
}

pub fn text(example: &str) -> impl Fn(&Setting) -> Result<String> {
    move |setting| setting.string(example).map(String::from)
}

pub fn switch(setting: &Setting) -> Result<bool> {
    setting.value.as_bool().ok_or_else(|| setting.expected("true or false, with no quotes"))
}

/// One of some words, in any case.
pub fn choice<T: Copy>(choices: &[(&str, T)]) -> impl Fn(&Setting) -> Result<T> {
    move |setting| {
        let words =
            Vec::from_iter(choices.iter().map(|(word, _)| format!("{word:?}"))).join(" or ");
        let text = setting.string(&words)?;
        let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim()));
        chosen
            .map(|&(_, value)| value)
            .ok_or_else(|| setting.error(format!("{text:?} is not {words}")))
    }
}

/// A list of names, or one alone. `example` is such a list.
pub fn names(example: &str) -> impl Fn(&Setting) -> Result<Vec<String>> {
    move |setting| {
        if let Some(name) = setting.value.as_str() {
            return Ok(vec![name.into()]);
        }
        let example = format!("a list of names, such as {example}");
        let items = setting.list(&example)?;
        Ok(items.filter_map(|item| item.source.accept(text(&example)(&item))).collect())
    }
}

pub fn acl(setting: &Setting) -> Result<Acl> {
    let mut acl = Acl::default();
    if setting.value.as_str() == Some("*") {
        return Ok(Acl { users: vec!["*".into()], ..acl });
    }
    let mut table = setting.table(r#"{ users = ["alice"], groups = ["ml"] }, or "*""#)?;
    table.read("users", &mut acl.users, names(r#"["alice"]"#));
    table.read("groups", &mut acl.groups, names(r#"["ml"]"#));
    table.finish("kind of name");
    Ok(acl)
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

/// Hands over each line of the file that a setting names, but for comments and empty rows, and
/// reports those that `take` refuses. Returns whether it took them all.
pub fn each_line(
    setting: &Setting,
    mut take: impl FnMut(&str) -> Result<(), String>,
) -> Result<bool> {
    let file = path(setting)?;
    let text =
        read_text(&file, MAX_TABLE_MIB).map_err(|error| setting.error(format!("{error:#}")))?;
    let mut is_clean = true;
    for (line, number) in text.lines().zip(1..) {
        let content = line.split('#').next().unwrap_or_default();
        if !content.chars().all(is_separator)
            && let Err(message) = take(content)
        {
            setting.source.report(Problem { file: file.clone(), line: Some(number), message });
            is_clean = false;
        }
    }
    Ok(is_clean)
}

/// What can stand between two names in such a file.
pub fn is_separator(character: char) -> bool {
    character.is_whitespace() || ",;\"".contains(character)
}
