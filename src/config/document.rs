//! A TOML file's tables and values, each of which can name its own line in an error.

use super::problem::Problem;
use super::source::Source;
use std::fmt::Display;
use toml::de::{DeTable, DeValue};

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// A key and its value.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub source: &'a Source<'a>,
    pub key: &'a str,
    /// Where the key starts and ends.
    at: usize,
    end: usize,
    pub value: &'a DeValue<'a>,
}

impl<'a> Setting<'a> {
    pub fn error(&self, message: impl Display) -> Problem {
        self.source.problem(self.at, format!("{}: {message}", self.key.escape_debug()))
    }

    /// `example` shows how to write one.
    pub fn expected(&self, example: &str) -> Problem {
        self.error(format!("found {}; write {example}", self.kind()))
    }

    pub fn string(&self, example: &str) -> Result<&'a str> {
        self.value.as_str().ok_or_else(|| self.expected(example))
    }

    pub fn list(&self, example: &str) -> Result<impl Iterator<Item = Self>> {
        let items = self.value.as_array().ok_or_else(|| self.expected(example))?;
        Ok(items.iter().map(|item| Self { at: item.span().start, value: item.get_ref(), ..*self }))
    }

    pub fn table(&self, example: &str) -> Result<Table<'a>> {
        Ok(Table::new(self.source, self.value.as_table().ok_or_else(|| self.expected(example))?))
    }

    /// A number's digits or a string's text, so that `2` and `"2"` are read alike.
    pub fn scalar(&self, example: &str) -> Result<&'a str> {
        match self.value {
            DeValue::String(text) => Ok(text),
            DeValue::Integer(number) if number.radix() == 10 => Ok(number.as_str()),
            DeValue::Float(number) => Ok(number.as_str()),
            _ => Err(self.expected(example)),
        }
    }

    /// Whether it is written `key = ...`, rather than as a `[heading]` or the start of a dotted key.
    pub fn is_assigned(&self) -> bool {
        self.source.text[self.end..].trim_start().starts_with('=')
    }

    /// Whether it is part of a `[heading]`.
    pub fn is_in_heading(&self) -> bool {
        self.source.text[self.source.line_start(self.at)..].trim_start().starts_with('[')
    }

    /// Whether it is the last part of one.
    pub fn ends_heading(&self) -> bool {
        self.source.text[self.end..].trim_start().starts_with(']')
    }

    fn kind(&self) -> &'static str {
        match self.value {
            DeValue::String(_) => "a string",
            DeValue::Integer(_) | DeValue::Float(_) => "a number",
            DeValue::Boolean(_) => "true or false",
            DeValue::Datetime(_) => "a date or time of day",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        }
    }
}

/// A table, which remembers the keys that were asked for so as to refuse all others.
pub struct Table<'a> {
    /// In the file's order.
    pub rest: Vec<Setting<'a>>,
    known: Vec<String>,
}

impl<'a> Table<'a> {
    pub fn new(source: &'a Source<'a>, table: &'a DeTable<'a>) -> Self {
        let settings = table.iter().map(|(key, value)| {
            let std::ops::Range { start: at, end } = key.span();
            Setting { source, key: key.get_ref(), at, end, value: value.get_ref() }
        });
        let mut rest: Vec<_> = settings.collect();
        rest.sort_by_key(|setting| setting.at);
        Self { rest, known: Vec::new() }
    }

    pub fn take(&mut self, key: &str) -> Option<Setting<'a>> {
        self.known.push(key.into());
        Some(self.rest.remove(self.rest.iter().position(|setting| setting.key == key)?))
    }

    /// Replaces `place` if the table has `key`, or reports why it cannot.
    pub fn read<T, U: From<T>>(
        &mut self,
        key: &str,
        place: &mut U,
        read: impl FnOnce(&Setting<'a>) -> Result<T>,
    ) {
        if let Some(value) =
            self.take(key).and_then(|setting| setting.source.accept(read(&setting)))
        {
            *place = value.into();
        }
    }

    /// Reports each key that nobody has asked for. `place` names the table.
    pub fn finish(self, place: &str) {
        for unknown in &self.rest {
            let key = unknown.key.chars().take(80).collect::<String>().to_lowercase();
            let likeness =
                self.known.iter().map(|known| (strsim::jaro_winkler(&key, known), known));
            let remedy = match likeness.max_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((0.85.., known)) => format!("did you mean {known}?"),
                _ => format!("use {}", self.known.join(", ")),
            };
            unknown.source.report(unknown.error(format!("unknown {place}; {remedy}")));
        }
    }
}
