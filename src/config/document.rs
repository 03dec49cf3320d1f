//! A TOML file's tables and values, each of which can name its own line in an error.

use super::text::line_of;
use anyhow::{Error, Result, anyhow};
use std::fmt::Display;
use std::path::Path;
use toml::de::{DeTable, DeValue};

/// A file and its text.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub path: &'a Path,
    pub text: &'a str,
}

impl<'a> Source<'a> {
    pub fn parse(self) -> Result<DeTable<'a>> {
        DeTable::parse(self.text).map(toml::Spanned::into_inner).map_err(|error| {
            let at = error.span().map_or(0, |span| span.start);
            let line = self.text.split('\n').nth(line_of(self.text, at) - 1).unwrap_or_default();
            // Escaping also shows what cannot be seen, such as a no-break space.
            let shown: String = line.trim_matches([' ', '\t']).chars().take(80).collect();
            let shown = shown.escape_debug().to_string().replace("\\\"", "\"");
            let hint = if line.contains(['“', '”', '‘', '’']) {
                "; use straight quotes"
            } else {
                ""
            };
            self.error(at, format!("this is not TOML: {}{hint}\n    {shown}", error.message()))
        })
    }

    fn error(self, at: usize, message: impl Display) -> Error {
        anyhow!("{}:{}: {message}", self.path.display(), line_of(self.text, at))
    }
}

/// A key and its value.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub source: Source<'a>,
    pub key: &'a str,
    /// Where the key starts and ends.
    at: usize,
    end: usize,
    pub value: &'a DeValue<'a>,
}

impl<'a> Setting<'a> {
    pub fn error(&self, message: impl Display) -> Error {
        self.source.error(self.at, format!("{}: {message}", self.key.escape_debug()))
    }

    /// `example` shows how to write one.
    pub fn expected(&self, example: &str) -> Error {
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
    known: Vec<&'a str>,
}

impl<'a> Table<'a> {
    pub fn new(source: Source<'a>, table: &'a DeTable<'a>) -> Self {
        let settings = table.iter().map(|(key, value)| {
            let std::ops::Range { start: at, end } = key.span();
            Setting { source, key: key.get_ref(), at, end, value: value.get_ref() }
        });
        let mut rest: Vec<_> = settings.collect();
        rest.sort_by_key(|setting| setting.at);
        Self { rest, known: Vec::new() }
    }

    pub fn take(&mut self, key: &'a str) -> Option<Setting<'a>> {
        self.known.push(key);
        Some(self.rest.remove(self.rest.iter().position(|setting| setting.key == key)?))
    }

    /// Replaces `place` if the table has `key`.
    pub fn read<T, U: From<T>>(
        &mut self,
        key: &'a str,
        place: &mut U,
        read: impl FnOnce(&Setting<'a>) -> Result<T>,
    ) -> Result<()> {
        if let Some(setting) = self.take(key) {
            *place = read(&setting)?.into();
        }
        Ok(())
    }

    /// Refuses the first key that nobody has asked for. `place` names the table.
    pub fn finish(self, place: &str) -> Result<()> {
        let Some(unknown) = self.rest.first() else { return Ok(()) };
        let key = unknown.key.to_lowercase();
        let likeness = self.known.iter().map(|known| (strsim::jaro_winkler(&key, known), known));
        let remedy = match likeness.max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((0.85.., known)) => format!("did you mean {known}?"),
            _ => format!("use {}", self.known.join(", ")),
        };
        Err(unknown.error(format!("unknown {place}; {remedy}")))
    }
}
