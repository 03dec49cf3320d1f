//! As much of WebHDFS as reads `/logs/USER/bucket-SUFFIX/BUCKET/APPLICATION/HOST_PORT`.

use super::content;
use super::listing::{File, Listing, Selection};
use crate::auth::{Credential, read_hadoop_token};
use crate::server::parameter;
use crate::{Failure, Site, Viewer};
use axum::Json;
use axum::extract::{FromRequestParts, Path, State};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{StatusCode, request::Parts};
use axum::response::{IntoResponse, Response};
use creel_hadoop::tfile::{Layout, Piece};
use creel_hadoop::{exception, records};
use creel_wire::client::{AppReport, GetApp, NodeContact};
use creel_wire::{AppId, Code, ContainerId};
use serde_json::{Value, json};
use std::time::Duration;

/// For so long after an application's end, its containers are waited for: a reader makes many
/// requests, and each must find the same file.
const SETTLING_MS: i64 = 30_000;
const SETTLING_STEP: Duration = Duration::from_millis(200);

pub async fn serve(State(site): State<Site>, Path(path): Path<String>, request: Parts) -> Response {
    answer(&site, &path, request).await.unwrap_or_else(|failure| {
        // The client takes a 401 as it stands, and would not show the message.
        let (status, class) = match failure.status {
            status @ StatusCode::NOT_FOUND => (status, "java.io.FileNotFoundException"),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                (StatusCode::FORBIDDEN, exception::DENIED)
            }
            status => (status, "java.io.IOException"),
        };
        failure.with_status(status).thrown_as(class)
    })
}

async fn answer(site: &Site, path: &str, mut request: Parts) -> Result<Response, Failure> {
    let viewer = match parameter(&request.uri, "delegation") {
        Some(token) => {
            let token = read_hadoop_token(token.as_bytes())?;
            let credential = Credential::with_token(&request.extensions, token);
            Viewer::new(site, &request.extensions, credential).await?
        }
        None => Viewer::from_request_parts(&mut request, site).await?,
    };
    let (app, node) = find(&viewer, path).await?;
    let selection = Selection { app: app.id, node: node.as_ref().map(|it| it.id), container: None };
    let operation = parameter(&request.uri, "op").unwrap_or_default().to_ascii_uppercase();
    match (&*operation, node) {
        ("GETFILESTATUS", None) => {
            Ok(Json(json!({"FileStatus": status(&app, "", None)})).into_response())
        }
        ("GETFILESTATUS", Some(node)) => {
            let listing = settled(&viewer, &app, selection).await?;
            let pieces = lay_out(&app, &node, &listing.files, &listing.lacking);
            Ok(Json(json!({"FileStatus": status(&app, "", Some(&pieces))})).into_response())
        }
        ("LISTSTATUS", None) => {
            let Listing { mut files, lacking } = settled(&viewer, &app, selection).await?;
            files.sort_by_key(|file| file.node);
            let entries = Vec::from_iter(app.nodes.iter().map(|node| {
                let first = files.partition_point(|file| file.node < node.id);
                let own = &files[first..files.partition_point(|file| file.node <= node.id)];
                status(&app, &file_name(node), Some(&lay_out(&app, node, own, &lacking)))
            }));
            Ok(Json(json!({"FileStatuses": {"FileStatus": entries}})).into_response())
        }
        ("OPEN", Some(node)) => {
            let number = |name| {
                let wrong = |_| Failure::invalid(format!("{name} must be a number of bytes"));
                parameter(&request.uri, name).map(|it| it.parse::<u64>().map_err(wrong)).transpose()
            };
            let (offset, most) = (number("offset")?.unwrap_or(0), number("length")?);
            let Listing { files, lacking } = settled(&viewer, &app, selection).await?;
            let pieces = lay_out(&app, &node, &files, &lacking);
            let length = length(&pieces).saturating_sub(offset).min(most.unwrap_or(u64::MAX));
            let body = content::body(&viewer, selection, files, pieces, offset..offset + length);
            let kind = [(CONTENT_TYPE, "application/octet-stream")];
            Ok((kind, [(CONTENT_LENGTH, length)], body.await?).into_response())
        }
        _ => Err(Failure::invalid("this serves only `yarn logs`: list a folder, or open a file")),
    }
}

/// The application whose folder it is, and the node whose file.
async fn find(viewer: &Viewer, path: &str) -> Result<(AppReport, Option<NodeContact>), Failure> {
    let missing = || Failure::new(Code::NotFound, format!("File /logs/{path} does not exist."));
    let (user, app, name) = match Vec::from_iter(path.split_terminator('/'))[..] {
        [user, _, _, app] => (user, app, None),
        [user, kind, _, app, name] if kind.starts_with("bucket-") => (user, app, Some(name)),
        _ => return Err(missing()),
    };
    let app = AppId::from_file_name(app.as_ref()).ok_or_else(missing)?;
    let app = viewer.call(GetApp { app: app.to_string() }).await?;
    if app.user != user {
        return Err(missing());
    } else if !app.state.is_over() {
        return Err(Failure::new(Code::NotFound, format!("{} has not finished", app.id)));
    }
    let node = name.map(|name| app.nodes.iter().find(|node| file_name(node) == name).cloned());
    Ok((app, node.map(|node| node.ok_or_else(missing)).transpose()?))
}

async fn settled(viewer: &Viewer, app: &AppReport, which: Selection) -> Result<Listing, Failure> {
    let until_ms = app.finished_ms.unwrap_or_default() as i64 + SETTLING_MS;
    loop {
        let listing = which.list(viewer).await?;
        let is_late = jiff::Timestamp::now().as_millisecond() >= until_ms;
        if is_late || listing.files.iter().all(|file| file.is_complete) {
            return Ok(listing);
        }
        tokio::time::sleep(SETTLING_STEP).await;
    }
}

fn lay_out(app: &AppReport, node: &NodeContact, files: &[File], lacking: &[String]) -> Vec<Piece> {
    let mut layout = Layout::new(&app.user);
    for files in files.chunk_by(|one, next| one.log.container == next.log.container) {
        layout.record(&ContainerId { app: app.id, number: files[0].log.container }.to_string());
        files.iter().for_each(|file| layout.log(&file.name, file.length()));
    }
    if lacking.contains(&node.name) {
        layout.record("unknown");
        layout.log("some of this node's logs are missing, and `creel logs` says why", 0);
    }
    layout.finish()
}

fn file_name(node: &NodeContact) -> String {
    records::NodeId::from(node).to_string().replace(':', "_")
}

fn length(pieces: &[Piece]) -> u64 {
    pieces.iter().map(Piece::length).sum()
}

/// A file's, or with no pieces, the folder's.
fn status(app: &AppReport, name: &str, pieces: Option<&[Piece]>) -> Value {
    let time = app.finished_ms.unwrap_or_default();
    json!({
        "pathSuffix": name,
        "type": if pieces.is_some() { "FILE" } else { "DIRECTORY" },
        "length": pieces.map_or(0, length),
        "owner": app.user,
        "group": app.user,
        "permission": if pieces.is_some() { "400" } else { "500" },
        "accessTime": time,
        "modificationTime": time,
        "blockSize": 1 << 27,
        "replication": 1,
    })
}
