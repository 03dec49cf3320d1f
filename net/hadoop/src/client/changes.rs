//! Changing and ending applications.

use super::messages::{AttemptRequest, DeadlineRequest, KillRequest, Killed, MoveRequest};
use super::messages::{NewDeadlines, NewPriority, PriorityRequest, SignalRequest};
use super::{NO_CONTAINER, find_app, name, or_no_app};
use crate::Exception;
use crate::exception::NO_ATTEMPT;
use crate::gateway::Call;
use crate::node::signal_number;
use crate::records::{ApplicationId, Empty, Priority};
use creel_wire::client::{
    AppReport, FailAttempt, Kill, Move, SetDeadline, SetPriority, SignalContainer,
};
use creel_wire::{Code, Error};
use std::time::Duration;

/// Well within a client's patience. It calls again until the kill is complete.
const KILL_WAIT: Duration = Duration::from_secs(20);

pub(super) async fn kill(call: &Call, request: KillRequest) -> Result<Killed, Exception> {
    let kill = call.native(Kill { app: name(request.id), reason: request.reason });
    let app = call.gateway.timeout(KILL_WAIT, kill).await.transpose().map_err(or_no_app)?;
    Ok(Killed { is_complete: app.is_some_and(|app| app.state.is_over()) })
}

pub(super) async fn fail_attempt(call: &Call, request: AttemptRequest) -> Result<Empty, Exception> {
    let app = find_app(call, request.id.application).await?.id.to_string();
    let fail = async { call.native(FailAttempt { app, attempt: request.id.native()?.1 }).await };
    fail.await.map_err(|error| Exception::if_missing(NO_ATTEMPT, error))?;
    Ok(Empty {})
}

pub(super) async fn signal(call: &Call, request: SignalRequest) -> Result<Empty, Exception> {
    find_app(call, request.id.attempt.application).await?;
    let signal =
        signal_number(request.command).ok_or_else(|| Exception::not_supported("that signal"))?;
    let send =
        async { call.native(SignalContainer { container: request.id.native()?, signal }).await };
    send.await.map_err(|error| Exception::if_missing(NO_CONTAINER, error))?;
    Ok(Empty {})
}

pub(super) async fn move_app(call: &Call, request: MoveRequest) -> Result<Empty, Exception> {
    let app = find_app(call, request.id).await?.id.to_string();
    call.native(Move { app, queue: request.queue }).await?;
    Ok(Empty {})
}

pub(super) async fn set_priority(
    call: &Call,
    PriorityRequest { id, priority }: PriorityRequest,
) -> Result<NewPriority, Exception> {
    let changed = call.native(SetPriority { app: name(id), priority: priority.for_app() }).await;
    let app = unless_ended(call, id, changed).await?;
    Ok(NewPriority { priority: Priority::of_app(app.priority) })
}

pub(super) async fn set_deadline(
    call: &Call,
    DeadlineRequest { id, deadlines }: DeadlineRequest,
) -> Result<NewDeadlines, Exception> {
    let date = &deadlines.last().ok_or_else(|| Exception::yarn("no timeout is given"))?.date;
    let at_ms = date_ms(date)?;
    let changed = call.native(SetDeadline { app: name(id), at_ms }).await;
    unless_ended(call, id, changed).await?;
    Ok(NewDeadlines { deadlines })
}

/// As in YARN, an application that has ended keeps its priority and lifetime, with no error.
async fn unless_ended(
    call: &Call,
    id: ApplicationId,
    changed: Result<AppReport, Error>,
) -> Result<AppReport, Exception> {
    match changed {
        Err(refusal) if refusal.code == Code::Invalid => {
            let app = find_app(call, id).await?;
            if app.outcome.is_some() { Ok(app) } else { Err(refusal.into()) }
        }
        changed => changed.map_err(or_no_app),
    }
}

/// A date that a client has written, in milliseconds since 1970.
pub fn date_ms(date: &str) -> Result<u64, Error> {
    let invalid = |why| Error::new(Code::Invalid, format!("{date:.64} {why}"));
    let end = date.parse::<jiff::Timestamp>();
    let end = end.map_err(|_| invalid("is not a date such as 2030-01-31T12:00:00.000+0000"))?;
    u64::try_from(end.as_millisecond()).map_err(|_| invalid("has passed"))
}
