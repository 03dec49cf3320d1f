//! An application's logs, from its agents or its archives, as a reply that lasts while they grow.

use crate::{Failure, Site, Viewer};
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use creel_client::{Chunk, LogEvent, Logs};
use creel_wire::logs::{ReadLogs, Stream, cut_mark};
use creel_wire::{AppId, ContainerId};
use serde::Deserialize;
use serde_json::json;
use std::io;
use std::time::Duration;
use tokio::sync::mpsc;

/// A quiet log gets an empty line this often, which finds out a reader who has gone.
const QUIET: Duration = Duration::from_secs(2);
const BATCH_BYTES: usize = 64 << 10;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Choice {
    task: Option<u64>,
    masters: bool,
    container: Option<String>,
    /// As [`Stream`] writes it.
    log: Option<String>,
    /// Follow each log from this many lines before its end, as events. Without it, give all as text.
    tail: Option<u64>,
}

pub(super) async fn read(
    viewer: Viewer,
    State(site): State<Site>,
    Path(app): Path<String>,
    Query(Choice { task, masters, container, log, tail }): Query<Choice>,
) -> Result<Response, Failure> {
    let container = container.map(|id| id.parse::<ContainerId>()).transpose()?.map(|id| id.number);
    let stream = log.map(|log| match log.as_str() {
        "stdout" => Stream::Stdout,
        "stderr" => Stream::Stderr,
        path => Stream::File(path.strip_prefix("LOG_DIRS/").unwrap_or(path).into()),
    });
    let follow = tail.is_some();
    let request =
        ReadLogs { follow, task, masters, container, stream, files: true, ..ReadLogs::default() };

    let place = site.quotas().log_readers.take(viewer.user())?;
    let (logs, place) =
        viewer.with_own(move |client| Ok((client.logs(&app, request)?, place))).await?;
    let logs = tail.into_iter().fold(logs, Logs::tail);

    // One piece waits here, so a slow reader slows the reading and fills no memory.
    let (sender, mut receiver) = mpsc::channel(1);
    let reading = std::thread::Builder::new().name("web-logs".into()).spawn(move || {
        pump(logs, follow, &sender);
        drop(place);
    });
    reading.map_err(creel_client::Error::from)?;
    let body = Body::from_stream(futures_util::stream::poll_fn(move |cx| receiver.poll_recv(cx)));
    let kind = if follow { "application/x-ndjson" } else { "text/plain; charset=utf-8" };
    Ok(([(CONTENT_TYPE, kind)], body).into_response())
}

/// Small logs that are ready together go as one piece, since each piece wakes another thread.
fn pump(mut logs: Logs, as_events: bool, sender: &mpsc::Sender<io::Result<Bytes>>) {
    let app = logs.report().id;
    let mut batch = Vec::new();
    loop {
        let event = if batch.is_empty() { logs.poll(Some(QUIET)) } else { logs.ready() };
        let is_last = matches!(event, Ok(Some(LogEvent::End)) | Err(_));
        let may_go_on = matches!(event, Ok(Some(LogEvent::Output(_))));
        let piece = match event {
            Ok(None) if !batch.is_empty() => Ok(Bytes::new()),
            event if as_events => Ok(json_line(app, event)),
            event => text(event),
        };
        if may_go_on
            && let Ok(bytes) = &piece
            && batch.len() + bytes.len() < BATCH_BYTES
        {
            batch.extend_from_slice(bytes);
            continue;
        }
        let batch = (!batch.is_empty()).then(|| Ok(std::mem::take(&mut batch).into()));
        if batch.into_iter().chain([piece]).any(|it| sender.blocking_send(it).is_err()) || is_last {
            return;
        }
    }
}

/// `assets/widgets/log-lines.js` reads these.
fn json_line(app: AppId, event: creel_client::Result<Option<LogEvent>>) -> Bytes {
    let json = match event {
        Ok(Some(LogEvent::Output(Chunk { container, task, stream, cut, bytes, last }))) => json!({
            "type": "output",
            "container": ContainerId { app, number: container }.to_string(),
            "task": task,
            "log": stream.to_string(),
            "cut": cut,
            "bytes": BASE64_STANDARD.encode(bytes),
            "last": last,
        }),
        Ok(Some(
            LogEvent::Warning { node, message }
            | LogEvent::Lost { node, error: creel_wire::Error { message, .. } },
        )) => json!({ "type": "note", "node": node, "message": message }),
        Ok(Some(LogEvent::End)) => json!({ "type": "end" }),
        Ok(Some(LogEvent::Changed) | None) => return Bytes::from_static(b"\n"),
        Err(error) => {
            let Failure { status, error } = error.into();
            json!({ "type": "error", "status": status.as_u16(), "message": error.message })
        }
    };
    format!("{json}\n").into()
}

/// An error breaks the reply off, so that a part is never taken for the whole.
fn text(event: creel_client::Result<Option<LogEvent>>) -> io::Result<Bytes> {
    Ok(match event.map_err(io::Error::other)? {
        Some(LogEvent::Output(Chunk { cut: 0, bytes, .. })) => bytes,
        Some(LogEvent::Output(Chunk { cut, bytes, .. })) => {
            [cut_mark(cut).as_bytes(), &bytes].concat().into()
        }
        Some(LogEvent::Lost { node, error }) => format!("\n[creel: {node}: {error}]\n").into(),
        _ => Bytes::new(),
    })
}
