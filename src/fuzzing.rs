//! The parsers that the fuzz targets reach, in plain types.

pub use crate::sim::fuzzing::{Outcome, simulate};

use crate::config::{MAX_FILE_MIB, Problem, Problems, Settings, read_text};
use crate::shell::mpi::exchange::Exchange;
use creel_hadoop::site::Property;
use creel_manager::Config;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Reads settings as a daemon does, but looks up no host. Each problem has its file and line.
pub fn load(path: &Path) -> Result<Config, Vec<(PathBuf, Option<usize>, String)>> {
    let read = read_text(path, MAX_FILE_MIB);
    let settings = read.and_then(|text| Settings::from_text(Path::new(""), path, &text));
    settings.map(|settings| settings.manager).map_err(|error| {
        let problems = match error.downcast::<Problems>() {
            Ok(problems) => problems.shown,
            Err(error) => vec![error.downcast().expect("it is a problem")],
        };
        problems.into_iter().map(|Problem { file, line, message }| (file, line, message)).collect()
    })
}

/// What `creel import` prints: the settings, and the report.
pub fn import(path: &Path) -> Result<[String; 2], String> {
    crate::import::printed(false, path).map_err(|error| format!("{error:#}"))
}

/// The properties in one of Hadoop's files.
pub fn read_properties(path: &Path) -> Result<Vec<Property>, String> {
    crate::import::read_properties(path).map_err(|error| format!("{error:#}"))
}

/// A time in a setting or a flag.
pub fn time(text: &str) -> Result<Duration, String> {
    crate::config::value::time(text)
}

/// Answers the PMI messages of so many ranks.
pub fn pmi(ranks: usize) -> impl FnMut(usize, &str) -> Vec<(usize, String)> {
    let mut exchange = Exchange::new("job".into(), &vec![creel_wire::NodeId(0); ranks]);
    move |rank, line| exchange.handle(rank, line)
}

/// The lines of `--each-line`, as they reach the master.
pub fn task_lines(text: &str) -> Vec<String> {
    let Ok(packed) = crate::shell::lines::Packed::new(text) else { return Vec::new() };
    let lines = packed.unpack().expect("they were just packed");
    (0..packed.count.into()).map(|index| lines.get(index).into()).collect()
}
