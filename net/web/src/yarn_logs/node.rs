//! A container's logs, under `/ws/v1/node`.

use super::content;
use super::listing::{File, Selection};
use crate::server::parameter;
use crate::{Failure, Viewer};
use axum::Json;
use axum::extract::Path;
use axum::http::Uri;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use creel_hadoop::client::list_one;
use creel_hadoop::records;
use creel_hadoop::tfile::Piece;
use creel_wire::client::GetApp;
use creel_wire::{Code, ContainerId};
use jiff::{Timestamp, tz::TimeZone};
use serde_json::{Value, json};

struct Container {
    id: ContainerId,
    /// As `HOST:PORT`.
    node: String,
    /// When it ended, or else now, as YARN writes times. No time is kept for each log.
    time: String,
    selection: Selection,
    files: Vec<File>,
}

impl Container {
    async fn find(viewer: &Viewer, id: &str) -> Result<Self, Failure> {
        let id: ContainerId = id.parse()?;
        // The manager forgets the oldest of an application's containers before their logs.
        let known =
            viewer.call(list_one(id)).await?.page.into_iter().find(|report| report.id == id);
        let node = known.as_ref().map(|report| report.node.id);
        let selection = Selection { app: id.app, node, container: Some(id.number) };
        let files = selection.list(viewer).await?.files;
        let node = match (&known, files.first()) {
            (Some(report), _) => Some(report.node.clone()),
            (None, None) => None,
            (None, Some(file)) => {
                let app = viewer.call(GetApp { app: id.app.to_string() }).await?;
                app.nodes.into_iter().find(|it| it.id == file.node)
            }
        };
        let node = node.ok_or_else(|| Failure::new(Code::NotFound, format!("{id} has no logs")))?;
        let ended =
            known.and_then(|report| Timestamp::from_millisecond(report.finished_ms? as i64).ok());
        let time = ended.unwrap_or_else(Timestamp::now).to_zoned_datetime(TimeZone::system());
        let time = time.strftime("%a %b %d %H:%M:%S %z %Y").to_string();
        Ok(Self { id, node: records::NodeId::from(&node).to_string(), time, selection, files })
    }
}

pub async fn list(viewer: Viewer, Path(id): Path<String>) -> Result<Json<Value>, Failure> {
    let Container { id, node, time, files, .. } = Container::find(&viewer, &id).await?;
    let describe = |file: &File| json!({"fileName": file.name, "fileSize": file.length().to_string(), "lastModifiedTime": time});
    Ok(Json(json!({"containerLogsInfo": [{
        "containerLogInfo": Vec::from_iter(files.iter().map(describe)),
        "logAggregationType": "LOCAL",
        "containerId": id.to_string(),
        "nodeId": node,
    }]})))
}

/// With `size`, only so many bytes from its start, or if that is negative, from its end.
pub async fn file(
    viewer: Viewer,
    Path((id, name)): Path<(String, String)>,
    uri: Uri,
) -> Result<Response, Failure> {
    let size = parameter(&uri, "size").filter(|size| !size.is_empty());
    let size = size.map_or(Ok(i64::MAX), |size| size.parse());
    let size = size.map_err(|_| Failure::invalid("size must be a number of bytes"))?;
    let Container { id, node, time, selection, files } = Container::find(&viewer, &id).await?;
    let missing = || Failure::new(Code::NotFound, format!("{id} has no log called {name}"));
    let mut file = files.into_iter().find(|file| file.name == name).ok_or_else(missing)?;

    let (title, end) = (format!("Container: {id} on {node}"), format!("End of LogType:{name}"));
    let (length, rule, stars) =
        (file.length(), "=".repeat(title.len()), "*".repeat(end.len() + 50));
    let head = format!(
        "{title}\nLogAggregationType: LOCAL\n{rule}\nLogType:{name}\n\
         LogLastModifiedTime:{time}\nLogLength:{length}\nLogContents:\n"
    );
    let caveat =
        format!("This log file belongs to a running container ({id}) and so may not be complete.");
    let foot = format!("{end}.{}\n{stars}\n\n", if file.is_complete { "" } else { &caveat });

    let sent = size.unsigned_abs().min(length);
    file.skip(if size < 0 { length - sent } else { 0 });
    let pieces = vec![Piece::Bytes(head.into()), Piece::Content(sent), Piece::Bytes(foot.into())];
    let body = content::body(&viewer, selection, vec![file], pieces, 0..u64::MAX).await?;
    Ok(([(CONTENT_TYPE, "text/plain; charset=utf-8")], body).into_response())
}
