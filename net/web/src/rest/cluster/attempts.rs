//! An application's attempts, and their containers.

use crate::rest::amounts::Amount;
use crate::rest::ids::{attempt_id, node_id};
use crate::rest::{Reply, app_id, constant, listing};
use crate::{Failure, Turn, Viewer};
use axum::Json;
use axum::extract::Path;
use creel_hadoop::client::{attempt_report, container_report, is_held_by, list_one, logs_link};
use creel_wire::client::{AppReport, AttemptReport, ContainerReport, GetApp, ListContainers};
use creel_wire::hello::Welcome;
use creel_wire::units::now_ms;
use creel_wire::{Code, ContainerId};
use serde_json::{Value, json};

pub(super) async fn list(viewer: Viewer, Path(app): Path<String>) -> Reply {
    let app = whole_report(&viewer, &app).await?;
    let describe = |attempt: &AttemptReport| {
        let report = attempt_report(&app, attempt, viewer.welcome());
        let node = app.nodes.iter().find(|node| Some(&node.name) == attempt.node.as_ref());
        let node = node.map(node_id).unwrap_or_default();
        let container = attempt.container.map(|number| ContainerId { app: app.id, number });
        let logs = container.filter(|_| !node.is_empty());
        json!({
            "id": attempt.attempt,
            "startTime": report.started_ms,
            "finishedTime": report.finished_ms,
            "containerId": container.map(|id| id.to_string()).unwrap_or_default(),
            "nodeHttpAddress": node,
            "nodeId": node,
            "logsLink": logs.map(|id| logs_link(viewer.welcome(), &node, id, &app.user)).unwrap_or_default(),
            "blacklistedNodes": "",
            "nodesBlacklistedBySystem": "",
            "appAttemptId": report.id.to_string(),
            "exportPorts": "null",
            "appAttemptState": constant(report.state()),
        })
    };
    Ok(Json(json!({ "appAttempts": listing("appAttempt", app.attempts.iter().map(describe)) })))
}

/// The application, and the attempt's place in its list.
async fn find(viewer: &Viewer, app: &str, attempt: &str) -> Reply<(AppReport, usize)> {
    let (id, app) = (attempt_id(attempt)?, whole_report(viewer, app).await?);
    let at = app.attempts.iter().position(|own| (app.id, own.attempt) == id);
    let missing = || Failure::new(Code::NotFound, format!("{} has no {attempt}", app.id));
    at.ok_or_else(missing).map(|at| (app, at))
}

pub(super) async fn one(viewer: Viewer, Path((app, attempt)): Path<(String, String)>) -> Reply {
    let (app, at) = find(&viewer, &app, &attempt).await?;
    let report = attempt_report(&app, &app.attempts[at], viewer.welcome());
    let container = app.attempts[at].container.map(|number| ContainerId { app: app.id, number });
    Ok(Json(json!({ "appAttempt": {
        "appAttemptId": report.id.to_string(),
        "appAttemptState": constant(report.state()),
        "host": report.host,
        "rpcPort": report.port,
        "trackingUrl": report.tracking_url,
        "originalTrackingUrl": report.original_tracking_url,
        "diagnosticsInfo": report.diagnostics,
        "amContainerId": container.map(|id| id.to_string()).unwrap_or_default(),
        "startedTime": report.started_ms,
        "finishedTime": report.finished_ms,
    }})))
}

/// Those that run.
pub(super) async fn containers(
    Turn(viewer): Turn,
    Path((app, attempt)): Path<(String, String)>,
) -> Reply {
    let (app, at) = find(&viewer, &app, &attempt).await?;
    let attempt = app.attempts[at].attempt;
    let (mut all, mut from) = (Vec::new(), None);
    loop {
        let list =
            ListContainers { app: app.id.to_string(), from, running: true, ..Default::default() };
        let found = viewer.call(list).await?;
        let own = found.page.iter().filter(|it| is_held_by(&app, attempt, it));
        all.extend(own.map(|container| describe(&app, container, viewer.welcome())));
        from = found.next;
        if from.is_none() {
            return Ok(Json(listing("container", all)));
        }
    }
}

pub(super) async fn container(
    viewer: Viewer,
    Path((app, attempt, id)): Path<(String, String, String)>,
) -> Reply {
    let (id, (app, _)) = (id.parse::<ContainerId>()?, find(&viewer, &app, &attempt).await?);
    let list = list_one(ContainerId { app: app.id, number: id.number });
    let found = viewer.call(list).await?.page.pop().filter(|found| found.id == id);
    let missing = || Failure::new(Code::NotFound, format!("{id} has not started, or is forgotten"));
    Ok(Json(json!({ "container": describe(&app, &found.ok_or_else(missing)?, viewer.welcome()) })))
}

fn describe(app: &AppReport, container: &ContainerReport, welcome: &Welcome) -> Value {
    let report = container_report(app, container, welcome);
    let ended_ms = container.finished_ms.unwrap_or_else(now_ms);
    let size = Amount(report.resource.clone());
    let mut described = json!({
        "containerId": container.id.to_string(),
        "allocatedMB": size.mb(),
        "allocatedVCores": size.cores(),
        "assignedNodeId": report.node.to_string(),
        "priority": report.priority.priority,
        "startedTime": report.started_ms,
        "finishedTime": report.finished_ms,
        "elapsedTime": container.started_ms.map_or(0, |started| ended_ms.saturating_sub(started)),
        "logUrl": report.log_url,
        "containerExitStatus": report.exit_status,
        "containerState": constant(report.state()),
        "nodeHttpAddress": report.node_url,
        "nodeId": report.node.to_string(),
        "allocatedResources": size.entries(),
        "exposedPorts": "",
    });
    if let Some(diagnostics) = report.diagnostics {
        described["diagnosticsInfo"] = diagnostics.into();
    }
    described
}

async fn whole_report(viewer: &Viewer, id: &str) -> Reply<AppReport> {
    viewer.call(GetApp { app: app_id(id)?.to_string() }).await
}
