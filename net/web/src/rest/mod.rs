//! YARN's REST API, with its keys and types. `docs/rest.md` lists the differences.

mod amounts;
mod cluster;
mod ids;
mod input;
mod jmx;
mod node;

pub(crate) use ids::app_id;

use crate::{Failure, Site, Viewer};
use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use creel_wire::guest::Host;
use serde::Serialize;
use serde_json::{Value, json};

/// The release whose API this is. Clients choose their calls by it.
const HADOOP_VERSION: &str = "3.5.0";
const BUILD_VERSION: &str = concat!("Creel ", env!("CARGO_PKG_VERSION"));

type Reply<T = axum::Json<Value>> = Result<T, Failure>;

pub(crate) fn routes(host: Host) -> Router<Site> {
    match host {
        Host::Manager => cluster::routes().route("/jmx", get(jmx::of_manager)),
        Host::Standby => cluster::standby_routes().route("/jmx", get(jmx::of_standby)),
        Host::Agent => node::routes().route("/jmx", get(jmx::of_agent)),
    }
}

/// `{key: [...]}`, which YARN writes as `{}` when the list is empty.
fn listing(key: &str, items: impl IntoIterator<Item = Value>) -> Value {
    let items = Vec::from_iter(items);
    if items.is_empty() { json!({}) } else { json!({ key: items }) }
}

/// `{outer: {inner: [...]}}` for a list of any length. Its text is many times the size of its
/// reports, and so is written as it is sent, during the viewer's turn.
fn long_listing<I>(viewer: Viewer, [outer, inner]: [&str; 2], items: I) -> Response
where
    I: ExactSizeIterator<Item: Serialize> + Send + 'static,
{
    const PIECE_BYTES: usize = 64 << 10;
    let (start, end) = match items.len() {
        0 => (format!("{{\"{outer}\":{{"), "}}"),
        _ => (format!("{{\"{outer}\":{{\"{inner}\":["), "]}}"),
    };
    let mut items = items.enumerate();
    let middle = std::iter::from_fn(move || {
        let _counted = &viewer;
        let mut text = Vec::with_capacity(PIECE_BYTES + PIECE_BYTES / 4);
        while text.len() < PIECE_BYTES
            && let Some((place, item)) = items.next()
        {
            text.extend((place > 0).then_some(b','));
            serde_json::to_writer(&mut text, &item).expect("a Vec takes any JSON");
        }
        (!text.is_empty()).then_some(text)
    });
    let pieces = [start.into_bytes()].into_iter().chain(middle).chain([Vec::from(end)]);
    let pieces = futures_util::stream::iter(pieces.map(Ok::<_, std::convert::Infallible>));
    ([(CONTENT_TYPE, "application/json")], axum::body::Body::from_stream(pieces)).into_response()
}

/// How Java spells one of Hadoop's enums: `NEW_SAVING` for `NewSaving`.
fn constant(value: impl std::fmt::Debug) -> String {
    let mut name = String::new();
    for letter in format!("{value:?}").chars() {
        name.extend((letter.is_uppercase() && !name.is_empty()).then_some('_'));
        name.push(letter.to_ascii_uppercase());
    }
    name
}

/// The keys that say which release a daemon is. `role` starts its own.
fn versions(role: &str, mut into: Value) -> Value {
    for name in [role, "hadoop"] {
        into[format!("{name}Version")] = HADOOP_VERSION.into();
        into[format!("{name}BuildVersion")] = BUILD_VERSION.into();
        into[format!("{name}VersionBuiltOn")] = "".into();
    }
    into
}

/// A time in UTC, in a format of `strftime`'s.
fn time(ms: u64, format: &str) -> String {
    let at = i64::try_from(ms).ok().and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok());
    at.unwrap_or(jiff::Timestamp::MAX).strftime(format).to_string()
}
