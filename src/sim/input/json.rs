//! JSON objects that know their lines, so that a bad value can be named by one.

use super::Unused;
use super::size::{Amounts, MAX_GPUS};
use anyhow::{Result, anyhow};
use creel_engine::{DEVICE, MAX_AMOUNT};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Display;

#[derive(Debug)]
pub struct Document<'a> {
    text: &'a str,
    /// The byte and line last asked for. The next is near, so counting from here stays cheap.
    mark: Cell<(usize, u32)>,
}

/// An object whose keys are taken one by one.
#[derive(Debug)]
pub struct Object<'a> {
    document: &'a Document<'a>,
    keys: BTreeMap<String, &'a RawValue>,
    pub line: u32,
}

impl<'a> Document<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, mark: Cell::new((0, 1)) }
    }

    /// Visits the objects, which follow one another as in YARN's files, or are in a list.
    pub fn each_object(&'a self, mut visit: impl FnMut(Object<'a>) -> Result<()>) -> Result<()> {
        for value in serde_json::Deserializer::from_str(self.text).into_iter::<&RawValue>() {
            let value = value.map_err(|e| anyhow!("{}: this is not JSON: {e}", e.line()))?;
            let items = Vec::deserialize(value).unwrap_or_else(|_| vec![value]);
            items.into_iter().try_for_each(|item| visit(self.object(item)?))?;
        }
        Ok(())
    }

    fn object(&'a self, value: &'a RawValue) -> Result<Object<'a>> {
        let line = self.line(value);
        let keys = BTreeMap::deserialize(value);
        let keys = keys.map_err(|_| anyhow!("{line}: this must be an object, in braces"))?;
        Ok(Object { document: self, keys, line })
    }

    fn line(&self, value: &RawValue) -> u32 {
        let at = value.get().as_ptr().addr() - self.text.as_ptr().addr();
        let (from, line) = self.mark.get();
        let between = self.text[from.min(at)..from.max(at)].matches('\n').count() as u32;
        let line = if at < from { line - between } else { line + between };
        self.mark.set((at, line));
        line
    }
}

impl<'a> Object<'a> {
    pub fn has(&self, key: &str) -> bool {
        self.keys.contains_key(key)
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub fn error(&self, message: impl Display) -> anyhow::Error {
        anyhow!("{}: {message}", self.line)
    }

    /// Takes a key, and reads it as text. As in YARN, a number may be in quotes or not.
    fn take<T>(
        &mut self,
        key: &str,
        must: impl Display,
        parse: impl FnOnce(String) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(value) = self.keys.remove(key) else { return Ok(None) };
        let (parsed, shown) = match Value::deserialize(value) {
            Ok(Value::Null) => return Ok(None),
            Ok(Value::String(text)) => (parse(text), value.get()),
            Ok(Value::Number(number)) => (parse(number.to_string()), value.get()),
            _ => (None, "neither text nor a number"),
        };
        let line = || self.document.line(value);
        parsed.map(Some).ok_or_else(|| anyhow!("{}: {key} is {shown}, but must be {must}", line()))
    }

    pub fn text(&mut self, key: &str) -> Result<Option<String>> {
        let text = self.take(key, "text", |text| Some(text.trim().to_owned()))?;
        Ok(text.filter(|text| !text.is_empty()))
    }

    pub fn whole(&mut self, key: &str, least: u64, most: u64) -> Result<Option<u64>> {
        self.take(key, format_args!("a whole number from {least} to {most}"), |text| {
            let digits = text.trim().strip_suffix(".0").unwrap_or(text.trim());
            digits.parse().ok().filter(|number| (least..=most).contains(number))
        })
    }

    /// Takes YARN's resources, whose keys start with `prefix`.
    pub fn amounts(&mut self, prefix: &str, default: Amounts) -> Result<Amounts> {
        let mut amount = |name, most: u32| {
            let amount = self.whole(&format!("{prefix}{name}"), 0, most.into());
            amount.map(|amount| amount.map(|amount| amount as u32))
        };
        Ok(Amounts {
            memory_mib: amount("memory-mb", MAX_AMOUNT)?.or(default.memory_mib),
            millicores: amount("vcores", MAX_AMOUNT / 1000)?
                .map_or(default.millicores, |n| n * 1000),
            milligpus: amount("yarn.io/gpu", MAX_GPUS)?.map_or(default.milligpus, |n| n * DEVICE),
        })
    }

    /// Takes a list of objects, which must be there.
    pub fn objects(&mut self, key: &str) -> Result<Vec<Object<'a>>> {
        let value = self.keys.remove(key).ok_or_else(|| self.error(format!("{key} is missing")))?;
        let items = Vec::deserialize(value)
            .map_err(|_| anyhow!("{}: {key} must be a list", self.document.line(value)))?;
        items.into_iter().map(|item| self.document.object(item)).collect()
    }

    /// Notes the keys that were not taken, but for those that are `known` to change nothing.
    pub fn finish(self, known: &[&str], unused: &mut Unused) {
        unused.extend(self.keys.into_keys().filter(|key| !known.contains(&key.as_str())));
    }
}
