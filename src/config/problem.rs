//! What is wrong with a configuration, and where.

use std::fmt;
use std::path::PathBuf;

/// How many problems are listed. A file with more is not a configuration at all.
const MAX_SHOWN: usize = 200;

/// One error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub file: PathBuf,
    /// From 1. There is none if the file as a whole is at fault, and then the message names it.
    pub line: Option<usize>,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file.display(), self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Problem {}

/// Every error in a configuration and the files that it names, shown a line each.
#[derive(Debug, Default)]
pub struct Problems {
    pub shown: Vec<Problem>,
    /// How many more there are.
    pub omitted: usize,
}

impl Problems {
    pub fn push(&mut self, problem: Problem) {
        match self.shown.len() {
            MAX_SHOWN => self.omitted += 1,
            _ => self.shown.push(problem),
        }
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let more = (self.omitted > 0).then(|| format!("and {} more", self.omitted));
        f.write_str(
            &Vec::from_iter(self.shown.iter().map(Problem::to_string).chain(more)).join("\n"),
        )
    }
}

impl std::error::Error for Problems {}
