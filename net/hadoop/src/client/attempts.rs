//! Looking at attempts and containers.

use super::messages::{AppRequest, AttemptReport, AttemptRequest, AttemptState, Attempts};
use super::messages::{ContainerReport, ContainerRequest, Containers, OneAttempt, OneContainer};
use super::report::{host_and_port, logs_link, site, tracking_urls};
use super::{NO_CONTAINER, find_app, or_no_app};
use crate::Exception;
use crate::exception::NO_ATTEMPT;
use crate::gateway::Call;
use crate::records::{self, AttemptId, ContainerId, ContainerState, NodeId, Resource};
use creel_wire::client::{self, AppReport, ListContainers};
use creel_wire::hello::Welcome;

pub(super) async fn get(call: &Call, request: AttemptRequest) -> Result<OneAttempt, Exception> {
    let app = find_app(call, request.id.application).await?;
    Ok(OneAttempt { report: attempt_report(&app, find(&app, request.id)?, call.link()?.welcome()) })
}

pub(super) async fn list(call: &Call, request: AppRequest) -> Result<Attempts, Exception> {
    let (app, welcome) = (find_app(call, request.id).await?, call.link()?.welcome());
    let reports = app.attempts.iter().map(|attempt| attempt_report(&app, attempt, welcome));
    Ok(Attempts { reports: reports.collect() })
}

pub(super) async fn get_container(
    call: &Call,
    ContainerRequest { id }: ContainerRequest,
) -> Result<OneContainer, Exception> {
    let app = find_app(call, id.attempt.application).await?;
    find(&app, id.attempt)?;
    let id = id.native().map_err(|error| Exception::if_missing(NO_CONTAINER, error))?;
    let found = call.native(list_one(id)).await.map_err(or_no_app)?.page.pop();
    let found = found.filter(|found| found.id == id).ok_or_else(|| {
        Exception::new(NO_CONTAINER, format!("{id} has not started, or is forgotten"))
    })?;
    Ok(OneContainer { report: container_report(&app, &found, call.link()?.welcome()) })
}

/// Those that run.
pub(super) async fn list_containers(
    call: &Call,
    request: AttemptRequest,
) -> Result<Containers, Exception> {
    let (app, welcome) = (find_app(call, request.id.application).await?, call.link()?.welcome());
    let attempt = find(&app, request.id)?.attempt;
    let (mut reports, mut from) = (Vec::new(), None);
    loop {
        let list =
            ListContainers { app: app.id.to_string(), from, running: true, ..Default::default() };
        let client::Containers { page, next, .. } = call.native(list).await.map_err(or_no_app)?;
        let own = page.iter().filter(|it| is_held_by(&app, attempt, it));
        reports.extend(own.map(|container| container_report(&app, container, welcome)));
        from = next;
        if from.is_none() {
            return Ok(Containers { reports });
        }
    }
}

/// The call whose page has this container, or another if the manager does not know it.
pub fn list_one(id: creel_wire::ContainerId) -> ListContainers {
    let (from, limit) = (Some(id.number), Some(1));
    ListContainers { app: id.app.to_string(), from, limit, ..Default::default() }
}

/// Whether a running container is this attempt's. The last has what earlier ones have left it.
pub fn is_held_by(app: &AppReport, attempt: u16, container: &client::ContainerReport) -> bool {
    usize::from(attempt) == app.attempts.len() || container.id.number.attempt() == attempt
}

fn find(app: &AppReport, id: AttemptId) -> Result<&client::AttemptReport, Exception> {
    let found = app.attempts.iter().find(|attempt| i32::from(attempt.attempt) == id.attempt);
    found.ok_or_else(|| Exception::new(NO_ATTEMPT, format!("there is no attempt {id}")))
}

/// One of an application's attempts.
pub fn attempt_report(
    app: &AppReport,
    attempt: &client::AttemptReport,
    welcome: &Welcome,
) -> AttemptReport {
    let (host, port) = host_and_port(app, attempt);
    let (tracking_url, original_tracking_url) = tracking_urls(app, Some(attempt), welcome);
    let state = match attempt.state {
        client::AttemptState::Scheduled => AttemptState::Scheduled,
        client::AttemptState::Launched => AttemptState::Launched,
        client::AttemptState::Running => AttemptState::Running,
        client::AttemptState::Finished if !app.state.is_over() => AttemptState::Finishing,
        client::AttemptState::Finished => AttemptState::Finished,
        client::AttemptState::Failed => AttemptState::Failed,
        client::AttemptState::Killed => AttemptState::Killed,
    };
    // What a master says on unregistering is kept with its application.
    let has_own = attempt.state != client::AttemptState::Finished;
    AttemptReport {
        id: AttemptId::new(app.id, attempt.attempt),
        host,
        port,
        tracking_url,
        diagnostics: if has_own { &attempt.diagnostics } else { &app.diagnostics }.clone(),
        state: state.into(),
        container: attempt.container.map(|number| ContainerId::new(app.id, number)),
        original_tracking_url,
        started_ms: attempt.started_ms as i64,
        finished_ms: attempt.finished_ms.unwrap_or(0) as i64,
    }
}

/// One of an application's containers.
pub fn container_report(
    app: &AppReport,
    container: &client::ContainerReport,
    welcome: &Welcome,
) -> ContainerReport {
    let (node, exit) = (NodeId::from(&container.node), container.exit.as_ref());
    let state = if exit.is_some() { ContainerState::Complete } else { ContainerState::Running };
    ContainerReport {
        id: container.id.into(),
        resource: Resource::of(container.size, &welcome.resources),
        log_url: logs_link(welcome, &node.to_string(), container.id, &app.user),
        node_url: site(welcome, &node),
        node,
        started_ms: container.started_ms.unwrap_or(0) as i64,
        finished_ms: container.finished_ms.unwrap_or(0) as i64,
        diagnostics: exit.map(records::diagnostics),
        exit_status: exit.map_or(0, records::exit_status),
        state: state.into(),
        ..ContainerReport::default()
    }
}
