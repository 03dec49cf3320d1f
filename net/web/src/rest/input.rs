//! A request's parameters and JSON, read as loosely as YARN reads them.

use crate::Failure;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use std::convert::Infallible;
use std::fmt::Debug;
use std::str::FromStr;

/// The query. A parameter with no value counts as absent.
pub(super) struct Params(Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let pairs = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        Ok(Self(pairs.into_owned().filter(|(_, value)| !value.is_empty()).collect()))
    }
}

impl Params {
    fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    /// The words of a parameter that may be repeated, and may have commas.
    pub fn list(&self, name: &str) -> Vec<String> {
        let words = self.all(name).flat_map(|value| value.split(',')).map(str::trim);
        words.filter(|word| !word.is_empty()).map(String::from).collect()
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, Failure> {
        let wrong =
            |text| Failure::invalid(format!("{name} must be a number in its range, not {text:?}"));
        self.get(name).map(|text| text.parse().map_err(|_| wrong(text))).transpose()
    }
}

/// Which of Java's constants a word is, in any case.
pub(super) fn choice<T: Copy + Debug>(word: &str, all: &[T]) -> Result<T, Failure> {
    let names = Vec::from_iter(all.iter().map(super::constant));
    let found = names.iter().position(|name| name.eq_ignore_ascii_case(word)).map(|at| all[at]);
    found.ok_or_else(|| Failure::invalid(format!("{word:?} is none of {}", names.join(", "))))
}

/// A body in JSON, whatever its `Content-Type` says.
pub(super) struct Body<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self, Failure> {
        let bytes = Bytes::from_request(request, state).await;
        let bytes =
            bytes.map_err(|why| Failure::invalid(why.body_text()).with_status(why.status()))?;
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let wrong =
            |why| Failure::invalid(format!("the body is not the JSON that this takes: {why}"));
        serde_json::from_slice(text).map(Self).map_err(wrong)
    }
}

/// A number, switch or text, which may be written as any of those.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Loose<T>(pub T);

impl<'de, T: FromStr> Deserialize<'de> for Loose<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = match Value::deserialize(from)? {
            Value::String(text) => text,
            plain @ (Value::Number(_) | Value::Bool(_)) => plain.to_string(),
            _ => return Err(D::Error::custom("expected text or a number")),
        };
        text.parse()
            .map(Self)
            .map_err(|_| D::Error::custom(format!("{text:?} is no value for this")))
    }
}

/// A list, which may be written as its only item.
#[derive(Debug)]
pub(super) struct Many<T>(pub Vec<T>);

impl<T> Default for Many<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Many<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let items = match Value::deserialize(from)? {
            Value::Array(items) => items,
            Value::Null => Vec::new(),
            item => vec![item],
        };
        let items = items.into_iter().map(serde_json::from_value);
        items.collect::<Result<_, _>>().map(Self).map_err(D::Error::custom)
    }
}

/// A map, as `{"entry": [{"key": ..., "value": ...}]}`. Any other key is a mistake that would lose it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, bound = "T: DeserializeOwned")]
pub(super) struct Entries<T> {
    #[serde(default)]
    entry: Many<Entry<T>>,
}

#[derive(Debug, Deserialize)]
struct Entry<T> {
    key: String,
    value: T,
}

/// The pairs of a map that may be absent.
pub(super) fn pairs<T>(map: Option<Entries<T>>) -> impl Iterator<Item = (String, T)> {
    map.into_iter().flat_map(|map| map.entry.0).map(|entry| (entry.key, entry.value))
}
