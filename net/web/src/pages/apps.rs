//! Applications and their containers.

use super::Answer;
use crate::{Failure, Viewer};
use axum::Json;
use axum::extract::{Path, Query};
use creel_wire::client::{
    AppReport, AppState, ContainerReport, GetApp, Kill, ListApps, ListContainers,
};
use creel_wire::{Code, ContainerId};
use serde::Deserialize;
use serde_json::{Value, json};

const APPS_ON_A_PAGE: u32 = 50;
const CONTAINERS_ON_A_PAGE: u32 = 1000;

#[derive(Debug, Deserialize)]
pub(super) struct Search {
    #[serde(default)]
    search: String,
    /// With commas between them.
    states: Option<String>,
    user: Option<String>,
    queue: Option<String>,
    before: Option<u32>,
    after: Option<u32>,
    limit: Option<u32>,
}

/// The page that is next to `before` or `after`, newest first, and whether there are others.
pub(super) async fn list(viewer: Viewer, Query(search): Query<Search>) -> Answer<Value> {
    let Search { search, states, user, queue, before, after, limit } = search;
    let states = states.iter().flat_map(|states| states.split(',')).map(|state| {
        AppState::deserialize(Value::from(state)).map_err(|why| Failure::invalid(why.to_string()))
    });
    let limit = limit.unwrap_or(APPS_ON_A_PAGE).min(APPS_ON_A_PAGE);
    let call = ListApps {
        after: after.unwrap_or(0),
        before,
        newest_first: after.is_none(),
        limit: Some(limit + 1),
        states: states.collect::<Result<_, _>>()?,
        users: Vec::from_iter(user),
        queues: Vec::from_iter(queue),
        search,
        ..ListApps::default()
    };
    let mut apps = viewer.with(|client| client.find_apps(call)).await?;
    let has_more = apps.len() > limit as usize;
    apps.truncate(limit as usize);
    apps.sort_by_key(|app| std::cmp::Reverse(app.id));
    let [newer, older] =
        if after.is_some() { [has_more, true] } else { [before.is_some(), has_more] };
    let apps = Value::from_iter(apps.into_iter().map(app_json));
    Ok(Json(json!({ "apps": apps, "newer": newer, "older": older })))
}

pub(super) async fn one(viewer: Viewer, Path(app): Path<String>) -> Answer<Value> {
    let app = viewer.call(GetApp { app }).await?;
    let id = app.id.to_string();
    let why = match viewer.with(move |client| client.why(&id)).await {
        Err(failure) if failure.error.code == Code::Denied => None,
        why => Some(why?),
    };
    Ok(Json(json!({ "app": app_json(app), "why": why })))
}

pub(super) async fn kill(viewer: Viewer, Path(app): Path<String>) -> Answer<Value> {
    Ok(Json(app_json(viewer.call(Kill::new(app)).await?)))
}

#[derive(Debug, Deserialize)]
pub(super) struct Start {
    /// A container's id.
    from: Option<String>,
}

pub(super) async fn containers(
    viewer: Viewer,
    Path(app): Path<String>,
    Query(Start { from }): Query<Start>,
) -> Answer<Value> {
    let from = from.map(|id| id.parse::<ContainerId>()).transpose()?.map(|id| id.number);
    let limit = Some(CONTAINERS_ON_A_PAGE);
    let call = ListContainers { app, from, limit, running: false, newest_first: true };
    let found = viewer.call(call).await?;
    let next = found.next.zip(found.page.first());
    Ok(Json(json!({
        "next": next.map(|(number, first)| ContainerId { number, ..first.id }.to_string()),
        "forgotten": found.forgotten,
        "page": Value::from_iter(found.page.iter().map(container_json)),
    })))
}

/// Containers' numbers are too long for a script's, so they go as ids. Nodes may be thousands.
fn app_json(mut app: AppReport) -> Value {
    let nodes = std::mem::take(&mut app.nodes).len();
    let mut json = json!(app);
    json["nodes"] = nodes.into();
    for (at, attempt) in app.attempts.iter().enumerate() {
        let id = attempt.container.map(|number| ContainerId { app: app.id, number }.to_string());
        json["attempts"][at]["container"] = id.into();
    }
    json
}

pub(super) fn container_json(container: &ContainerReport) -> Value {
    json!({
        "id": container.id.to_string(),
        "app": container.id.app,
        "node": container.node.name,
        "size": container.size,
        "is_master": container.is_master,
        "started_ms": container.started_ms,
        "finished_ms": container.finished_ms,
        "state": container.exit.as_ref().map_or(json!("running"), |exit| json!(exit.outcome())),
        "exit": container.exit,
    })
}
