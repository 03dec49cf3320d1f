//! A TOML file that is being read, and the problems found so far.

use super::problem::{Problem, Problems};
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::Path;
use toml::de::DeTable;

pub struct Source<'a> {
    pub path: &'a Path,
    pub text: &'a str,
    line_starts: Vec<usize>,
    problems: RefCell<Problems>,
    /// The lines that are not TOML. What the parser made of them is not worth a second error.
    broken: RefCell<BTreeSet<usize>>,
}

impl<'a> Source<'a> {
    pub fn new(path: &'a Path, text: &'a str) -> Self {
        let later = text.match_indices('\n').map(|(at, _)| at + 1);
        let line_starts = [0].into_iter().chain(later).collect();
        Self { path, text, line_starts, problems: RefCell::default(), broken: RefCell::default() }
    }

    /// Reports each line that is not TOML. Gives the rest, unless it may have been misunderstood.
    pub fn parse(&self) -> Option<DeTable<'a>> {
        // Every line of it would be an error, and none would say what to do.
        if self.text.trim_start().starts_with('<') {
            let message = "this is XML, not TOML; `creel import` converts YARN's files";
            self.report(self.problem(0, message));
            return None;
        }
        let (table, errors) = DeTable::parse_recoverable(self.text);
        let mut errors: Vec<_> =
            errors.iter().map(|error| (error.span().map_or(0, |span| span.start), error)).collect();
        errors.sort_by_key(|&(at, _)| self.line_of(at));
        errors.dedup_by_key(|&mut (at, _)| self.line_of(at));
        let mut is_understood = true;
        for (at, error) in errors {
            // The keys beneath a bad heading land in the table before it.
            if !is_understood && error.message() == "duplicate key" {
                continue;
            }
            let line = self.text[self.line_start(at)..].lines().next().unwrap_or_default();
            let message =
                format!("this is not TOML: {}{}: {}", error.message(), hint(line), shown(line));
            self.report(self.problem(at, message));
            self.broken.borrow_mut().insert(self.line_of(at));
            // A bracket left open swallows what follows.
            if ["array", "inline table"].iter().any(|open| error.message().contains(open)) {
                return None;
            }
            is_understood &= line.contains('=');
        }
        is_understood.then(|| table.into_inner())
    }

    /// A problem with the line that holds byte `at`.
    pub fn problem(&self, at: usize, message: impl Display) -> Problem {
        Problem {
            file: self.path.into(),
            line: Some(self.line_of(at)),
            message: message.to_string(),
        }
    }

    pub fn report(&self, problem: Problem) {
        let is_broken = |line| problem.file == self.path && self.broken.borrow().contains(&line);
        if !problem.line.is_some_and(is_broken) {
            self.problems.borrow_mut().push(problem);
        }
    }

    /// Reports a failure, so that reading can go on.
    pub fn accept<T>(&self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.report(problem)).ok()
    }

    /// The problems in the file's order, then those of the files that it names.
    pub fn finish(&self) -> Result<(), Problems> {
        let mut problems = self.problems.take();
        problems.shown.sort_by_key(|p| (p.file != self.path, p.file.clone(), p.line));
        if problems.shown.is_empty() { Ok(()) } else { Err(problems) }
    }

    pub fn line_start(&self, at: usize) -> usize {
        self.line_starts[self.line_of(at) - 1]
    }

    fn line_of(&self, at: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= at)
    }
}

/// Escaping also shows what cannot be seen, such as a no-break space.
fn shown(line: &str) -> String {
    let start: String = line.trim_matches([' ', '\t']).chars().take(80).collect();
    start.escape_debug().to_string().replace("\\\"", "\"").replace("\\'", "'")
}

fn hint(line: &str) -> &'static str {
    let value = line.split_once('=').map_or("", |(_, value)| value.trim());
    if line.contains(['“', '”', '‘', '’']) {
        "; use straight quotes"
    } else if value.starts_with(char::is_alphabetic)
        && !["true", "false"].contains(&&*value.to_lowercase())
    {
        "; a word needs quotes"
    } else {
        ""
    }
}
