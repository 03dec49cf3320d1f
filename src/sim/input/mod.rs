//! What traces and node lists share: files, CSV tables, JSON objects and the columns of a size.
//!
//! A parser's error starts with a line's number, and [`read`] puts the file's name before it.

pub mod json;
pub mod size;
pub mod table;

use crate::config::{read_text, text_from};
use crate::terminal::say;
use anyhow::{Result, anyhow};
use flate2::read::MultiGzDecoder;
use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

/// The most text that a file can hold, once it is unpacked.
const MAX_FILE_MIB: u64 = 512;
/// How many unused names a note lists.
const MAX_UNUSED_SHOWN: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// The Standard Workload Format
    Swf,
    /// The JSON of YARN's Scheduler Load Simulator
    Sls,
    /// A table with named columns
    Csv,
}

impl Format {
    /// The format that a file's name announces.
    pub fn of(path: &Path) -> Option<Self> {
        let name = path.to_string_lossy().to_lowercase();
        match name.trim_end_matches(".gz").rsplit_once('.')?.1 {
            "swf" => Some(Self::Swf),
            "json" => Some(Self::Sls),
            "csv" | "tsv" => Some(Self::Csv),
            _ => None,
        }
    }
}

/// What a parser has passed over. A misspelled name would otherwise become a default in silence.
pub type Unused = BTreeSet<String>;

/// Parses a file, unpacking it if its name ends in `.gz`.
pub fn read<T>(path: &Path, parse: impl FnOnce(&str, &mut Unused) -> Result<T>) -> Result<T> {
    let (name, mut unused) = (path.display(), Unused::new());
    let text = if path.extension().is_some_and(|end| end.eq_ignore_ascii_case("gz")) {
        text_from(File::open(path).map(MultiGzDecoder::new), path, MAX_FILE_MIB)?
    } else {
        read_text(path, MAX_FILE_MIB)?
    };
    let parsed = parse(&text, &mut unused).map_err(|error| anyhow!("{name}:{error:#}"))?;
    if !unused.is_empty() {
        let shown: Vec<_> = unused.iter().take(MAX_UNUSED_SHOWN).map(String::as_str).collect();
        let more = if unused.len() > shown.len() { ", …" } else { "" };
        say(format_args!("{name}: not used: {}{more}", shown.join(", ")));
    }
    Ok(parsed)
}
