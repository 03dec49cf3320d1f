//! Looking at applications.

use super::messages::{AppRequest, AppState, ApplicationReport, Apps, AppsRequest, OneApp, Scope};
use super::report::{Reporter, app_state, native_states};
use super::{name, or_no_app};
use crate::gateway::Call;
use crate::{Exception, token};
use creel_wire::access::WhoAmI;
use creel_wire::client::{AppReport, AttemptState, GetCredentials, GetSummary, ListApps};
use creel_wire::{Code, Error};

pub(super) async fn get(call: &Call, request: AppRequest) -> Result<OneApp, Exception> {
    let app = call.native(GetSummary { app: name(request.id) }).await.map_err(or_no_app)?;
    let mut report = Reporter::new(call).await?.report(&app);
    match app.attempts.last().filter(|_| !app.is_censored).map(|last| (last.attempt, last.state)) {
        Some((_, AttemptState::Launched)) if app.is_unmanaged => {
            match call.native(GetCredentials { app: name(request.id) }).await {
                Ok(own) => report.master_token = Some(token::master(&own.token)),
                Err(Error { code: Code::Denied, .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Some((attempt, AttemptState::Running)) => {
            let you = call.native(WhoAmI {}).await?;
            // A master would let its holder do all that the user may, such as kill the job.
            if !you.token.is_some_and(|shown| shown.view_only) {
                let key = call.gateway.client_key(app.id, attempt).await?;
                report.client_token = Some(token::client(&key, app.id, attempt, &you.user));
            }
        }
        _ => {}
    }
    Ok(OneApp { report })
}

pub(super) async fn list(call: &Call, mut request: AppsRequest) -> Result<Apps, Exception> {
    let (scope, states) = (request.scope(), Vec::from_iter(request.states()));
    let native = Vec::from_iter(states.iter().flat_map(|&state| native_states(state)).copied());
    let mut is_hopeless = native.is_empty() && !request.states.is_empty();
    if scope == Scope::Own {
        let own = call.native(WhoAmI {}).await?.user;
        is_hopeless |= !request.users.is_empty() && !request.users.contains(&own);
        request.users = vec![own];
    }
    let limit = request.limit.map_or(usize::MAX, |limit| limit.try_into().unwrap_or(0));
    let list = ListApps {
        states: native,
        users: request.users,
        queues: request.queues,
        kinds: request.kinds,
        tags: request.tags,
        name: request.name,
        submitted_ms: range(request.started_from_ms, request.started_to_ms),
        finished_ms: range(request.finished_from_ms, request.finished_to_ms),
        ..ListApps::default()
    };
    let is_wanted = |app: &AppReport| {
        let is_in = |states: &[AppState]| states.is_empty() || states.contains(&app_state(app));
        is_in(&states) && !(scope == Scope::Viewable && app.is_censored)
    };
    let limit = if is_hopeless { 0 } else { limit };
    Ok(Apps { reports: find(call, list, is_wanted, limit).await? })
}

/// The first applications, up to `limit`, that are in a list and wanted.
pub(super) async fn find(
    call: &Call,
    list: ListApps,
    is_wanted: impl Fn(&AppReport) -> bool,
    limit: usize,
) -> Result<Vec<ApplicationReport>, Error> {
    let (reporter, mut reports) = (Reporter::new(call).await?, Vec::new());
    let mut next = Some(ListApps { limit: limit.try_into().ok(), ..list });
    while let Some(list) = next.filter(|_| reports.len() < limit) {
        let page = call.native(list.clone()).await?;
        let wanted = page.iter().filter(|app| is_wanted(app)).take(limit - reports.len());
        reports.extend(wanted.map(|app| reporter.report(app)));
        next = list.further(&page);
    }
    Ok(reports)
}

fn range(from: Option<i64>, to: Option<i64>) -> Option<[u64; 2]> {
    from.or(to)?;
    Some([from.unwrap_or(0), to.unwrap_or(i64::MAX)].map(|time| time.max(0) as u64))
}
