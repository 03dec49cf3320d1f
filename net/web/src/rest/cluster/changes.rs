//! The parts of an application that can be read and set: state, queue, priority and lifetime.

use super::app::Lifetime;
use super::apps::{STATES, describe};
use super::{ROOT, find_app};
use crate::rest::input::{Body, Loose, choice};
use crate::rest::{Reply, app_id, constant};
use crate::{Failure, Viewer};
use axum::Json;
use axum::extract::Path;
use axum::http::{StatusCode, header::LOCATION};
use axum::response::{IntoResponse, Response};
use creel_client::{Client, Error::Timeout};
use creel_hadoop::client::messages::AppState;
use creel_hadoop::client::{app_state, date_ms};
use creel_hadoop::node::signal_number;
use creel_hadoop::records::Priority;
use creel_wire::Code;
use creel_wire::client::{
    AppReport, GetApp, Kill, Move, SetDeadline, SetPriority, SignalContainer,
};
use serde::Deserialize;
use serde_json::{Value, json};
use std::time::Duration;

/// How long a kill is given to finish before its reply says that it is under way.
const KILL_WAIT: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
pub(super) struct NewState {
    state: String,
    #[serde(default)]
    diagnostics: String,
}

fn state_of(app: &AppReport) -> Json<Value> {
    Json(json!({ "state": constant(app_state(app)) }))
}

pub(super) async fn state(viewer: Viewer, Path(id): Path<String>) -> Reply {
    Ok(state_of(&find_app(&viewer, &id).await?))
}

pub(super) async fn kill(
    viewer: Viewer,
    Path(id): Path<String>,
    Body(new): Body<NewState>,
) -> Reply<Response> {
    let (app, wanted) = (find_app(&viewer, &id).await?, choice(&new.state, &STATES)?);
    if wanted == app_state(&app) {
        return Ok(state_of(&app).into_response());
    } else if wanted != AppState::Killed {
        return Err(Failure::invalid("the only state that can be set is KILLED"));
    }
    let name = app.id.to_string();
    let kill = move |mut client: Client| {
        let killed = client.send(Kill { app: name.clone(), reason: new.diagnostics })?;
        // Once this is answered, the kill has been refused or has begun.
        client.call(GetApp { app: name })?;
        client.set_timeout(Some(KILL_WAIT));
        Ok(client.receive(killed))
    };
    match viewer.with_own(kill).await? {
        Ok(app) if app.state.is_over() => Ok(state_of(&app).into_response()),
        Ok(_) | Err(Timeout(KILL_WAIT)) => {
            let location = [(LOCATION, format!("{ROOT}/apps/{}/state", app.id))];
            Ok((StatusCode::ACCEPTED, location, Json(json!({ "state": "KILLING" })))
                .into_response())
        }
        Err(error) => Err(error.into()),
    }
}

#[derive(Deserialize)]
pub(super) struct NewQueue {
    queue: String,
}

pub(super) async fn queue(viewer: Viewer, Path(id): Path<String>) -> Reply {
    Ok(Json(json!({ "queue": find_app(&viewer, &id).await?.queue })))
}

pub(super) async fn move_app(
    viewer: Viewer,
    Path(id): Path<String>,
    Body(new): Body<NewQueue>,
) -> Reply {
    let app = find_app(&viewer, &id).await?.id.to_string();
    let moved = viewer.call(Move { app, queue: new.queue }).await.map_err(Failure::about_body)?;
    Ok(Json(json!({ "queue": moved.queue })))
}

#[derive(Deserialize)]
pub(super) struct NewPriority {
    priority: Loose<i32>,
}

fn priority_of(app: &AppReport) -> Json<Value> {
    Json(json!({ "priority": Priority::of_app(app.priority).priority }))
}

pub(super) async fn priority(viewer: Viewer, Path(id): Path<String>) -> Reply {
    Ok(priority_of(&find_app(&viewer, &id).await?))
}

pub(super) async fn set_priority(
    viewer: Viewer,
    Path(id): Path<String>,
    Body(new): Body<NewPriority>,
) -> Reply {
    let (app, priority) =
        (app_id(&id)?.to_string(), Priority { priority: new.priority.0 }.for_app());
    let changed = viewer.call(SetPriority { app, priority }).await;
    Ok(priority_of(&unless_ended(&viewer, &id, changed).await?))
}

/// As in YARN, an application that has ended keeps its priority and lifetime, with no error.
async fn unless_ended(viewer: &Viewer, id: &str, changed: Reply<AppReport>) -> Reply<AppReport> {
    match changed {
        Err(refusal) if refusal.error.code == Code::Invalid => {
            let app = find_app(viewer, id).await?;
            if app.outcome.is_some() { Ok(app) } else { Err(refusal) }
        }
        changed => changed,
    }
}

#[derive(Deserialize)]
pub(super) struct NewTimeout {
    timeout: Deadline,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Deadline {
    r#type: String,
    expiry_time: String,
}

pub(super) async fn timeouts(viewer: Viewer, Path(id): Path<String>) -> Reply {
    let app = describe(&viewer, &find_app(&viewer, &id).await?).await?;
    Ok(Json(json!({ "timeouts": app.timeouts })))
}

pub(super) async fn timeout(viewer: Viewer, Path((id, kind)): Path<(String, String)>) -> Reply {
    check_kind(&kind)?;
    lifetime_of(&viewer, &find_app(&viewer, &id).await?).await
}

pub(super) async fn set_timeout(
    viewer: Viewer,
    Path(id): Path<String>,
    Body(new): Body<NewTimeout>,
) -> Reply {
    check_kind(&new.timeout.r#type)?;
    let (app, at_ms) = (app_id(&id)?.to_string(), date_ms(&new.timeout.expiry_time)?);
    let changed = viewer.call(SetDeadline { app, at_ms }).await;
    let app = unless_ended(&viewer, &id, changed).await?;
    lifetime_of(&viewer, &app).await
}

async fn lifetime_of(viewer: &Viewer, app: &AppReport) -> Reply {
    Ok(Json(json!({ "timeout": describe(viewer, app).await?.timeouts.timeout[0] })))
}

fn check_kind(kind: &str) -> Reply<()> {
    let other = || Failure::invalid(format!("the only timeout is {}", Lifetime::TYPE));
    kind.eq_ignore_ascii_case(Lifetime::TYPE).then_some(()).ok_or_else(other)
}

#[derive(Clone, Copy, Debug)]
enum Command {
    OutputThreadDump = 1,
    GracefulShutdown,
    ForcefulShutdown,
}

pub(super) async fn signal(
    viewer: Viewer,
    Path((id, command)): Path<(String, String)>,
) -> Reply<&'static str> {
    let all = [Command::OutputThreadDump, Command::GracefulShutdown, Command::ForcefulShutdown];
    let signal = signal_number(choice(&command, &all)? as i32).expect("each command has one");
    viewer.call(SignalContainer { container: id.parse()?, signal }).await?;
    Ok("signal success")
}
