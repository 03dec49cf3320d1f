//! An application's report, in Hadoop's terms.

use super::messages::{Aggregation, AppState, ApplicationReport, Count, UsageReport};
use super::messages::{Timeout, TimeoutEntry};
use crate::gateway::Call;
use crate::records::{AttemptId, FinalStatus, MEMORY, Priority, Resource, VCORES};
use creel_wire::client::{self, AppReport, AttemptReport, AttemptState, GetCluster, Total};
use creel_wire::hello::Welcome;
use creel_wire::units::now_ms;
use creel_wire::{ContainerId, Error};

/// What Hadoop's reports have in place of a missing text.
pub(super) const ABSENT: &str = "N/A";
/// How Hadoop writes a date.
pub(super) const DATE: &str = "%Y-%m-%dT%H:%M:%S%.3f%z";

/// As in YARN, one whose master has unregistered has finished, even if that said it had failed.
pub fn app_state(app: &AppReport) -> AppState {
    match app.outcome.unwrap_or(app.state) {
        _ if app.exit_code.is_some() => AppState::Finished,
        client::AppState::Accepted => AppState::Accepted,
        client::AppState::Running | client::AppState::Finishing => AppState::Running,
        client::AppState::Succeeded => AppState::Finished,
        client::AppState::Failed => AppState::Failed,
        client::AppState::Killed | client::AppState::TimedOut => AppState::Killed,
    }
}

/// Every native state of which [`app_state`] can make this one.
pub fn native_states(state: AppState) -> &'static [client::AppState] {
    use client::AppState::{Accepted, Failed, Finishing, Killed, Running, Succeeded, TimedOut};
    match state {
        AppState::New | AppState::NewSaving | AppState::Submitted => &[],
        AppState::Accepted => &[Accepted],
        AppState::Running => &[Running],
        AppState::Finished => &[Finishing, Succeeded, Failed],
        AppState::Failed => &[Finishing, Failed],
        AppState::Killed => &[Finishing, Killed, TimedOut],
    }
}

/// How it ended, in its master's word if that gave one.
pub fn final_status(app: &AppReport) -> FinalStatus {
    match (app.exit_code, app_state(app)) {
        (Some(code), _) => FinalStatus::of_exit_code(code),
        (None, AppState::Failed) => FinalStatus::Failed,
        (None, AppState::Killed) => FinalStatus::Killed,
        (None, _) => FinalStatus::Undefined,
    }
}

/// The largest fraction of any resource.
pub(super) fn share(part: &Total, whole: &Total) -> f32 {
    let fractions = part.iter().zip(whole).filter(|&(_, &whole)| whole > 0);
    fractions.map(|(&part, &whole)| part as f32 / whole as f32).fold(0.0, f32::max)
}

/// Where a daemon's pages are.
pub(super) fn site(welcome: &Welcome, address: impl std::fmt::Display) -> String {
    format!("{}://{address}", if welcome.trust.is_encrypted() { "https" } else { "http" })
}

/// Where YARN has the page of a container's logs, on the node at `HOST:PORT`.
pub fn logs_link(welcome: &Welcome, node: &str, container: ContainerId, user: &str) -> String {
    format!("{}/node/containerlogs/{container}/{user}", site(welcome, node))
}

/// Where an attempt's master serves its clients. MapReduce's gives up on `N/A`, and else waits.
pub(super) fn host_and_port(app: &AppReport, attempt: &AttemptReport) -> (String, i32) {
    let is_serving = attempt.state == AttemptState::Running && attempt.port > 0;
    let has_host = matches!(attempt.state, AttemptState::Running | AttemptState::Finished);
    let host = if has_host && !app.is_censored { &attempt.host } else { ABSENT };
    (host.into(), if is_serving { attempt.port.into() } else { -1 })
}

/// The page that people are sent to, and the one that the master has named.
pub(super) fn tracking_urls(
    app: &AppReport,
    attempt: Option<&AttemptReport>,
    welcome: &Welcome,
) -> (String, String) {
    let own = welcome.address.map(|address| address.to_string());
    let manager = site(welcome, welcome.managers.first().cloned().or(own).unwrap_or_default());
    let original = app.tracking_url.as_deref().filter(|url| !url.is_empty()).unwrap_or(ABSENT);
    if app.is_censored {
        (ABSENT.into(), ABSENT.into())
    } else if attempt
        .is_some_and(|it| matches!(it.state, AttemptState::Failed | AttemptState::Killed))
    {
        let page = format!("{manager}/cluster/app/{}", app.id);
        (page.clone(), page)
    } else if app.is_unmanaged {
        (original.into(), original.into())
    } else {
        (format!("{manager}/proxy/{}/", app.id), original.into())
    }
}

/// Makes reports, with no tokens.
pub struct Reporter<'a> {
    welcome: &'a Welcome,
    capacity: Total,
    now_ms: u64,
}

impl<'a> Reporter<'a> {
    pub(super) async fn new(call: &'a Call) -> Result<Self, Error> {
        let capacity = call.native(GetCluster {}).await?.capacity;
        Ok(Self::with(call.link()?.welcome(), capacity))
    }

    /// For a cluster of this capacity, as it is now.
    pub fn with(welcome: &'a Welcome, capacity: Total) -> Self {
        Self { welcome, capacity, now_ms: now_ms() }
    }

    /// One application's.
    pub fn report(&self, app: &AppReport) -> ApplicationReport {
        let (last, is_decided) = (app.attempts.last(), app.outcome.is_some());
        let (host, port) = last.map(|last| host_and_port(app, last)).unwrap_or_default();
        let (tracking_url, original_tracking_url) = tracking_urls(app, last, self.welcome);
        let is_waiting = app.state == client::AppState::Accepted;
        let aggregation = match app.state.is_over() {
            true => Aggregation::Succeeded,
            false => Aggregation::NotStarted,
        };
        ApplicationReport {
            id: app.id.into(),
            user: app.user.clone(),
            queue: app.queue.clone(),
            name: if app.is_censored { ABSENT.into() } else { app.name.clone() },
            host,
            port,
            client_token: None,
            state: app_state(app).into(),
            tracking_url,
            diagnostics: if is_waiting { &app.reason } else { &app.diagnostics }.clone(),
            started_ms: app.submitted_ms as i64,
            finished_ms: app.finished_ms.unwrap_or(if is_decided { self.now_ms } else { 0 }) as i64,
            final_status: final_status(app).into(),
            usage: self.usage(app),
            original_tracking_url,
            attempt: last.map(|last| AttemptId::new(app.id, last.attempt)),
            progress: if is_decided { 1.0 } else { app.progress },
            kind: app.kind.clone(),
            master_token: None,
            tags: app.tags.clone(),
            log_aggregation: aggregation.into(),
            is_unmanaged: app.is_unmanaged,
            priority: Priority::of_app(app.priority),
            label: app.label.as_deref().unwrap_or("<Not set>").into(),
            master_label: app.master_label.as_deref().unwrap_or("<DEFAULT_PARTITION>").into(),
            timeouts: vec![TimeoutEntry { timeout: self.timeout(app), ..TimeoutEntry::default() }],
            launched_ms: app.started_ms.unwrap_or(0) as i64,
            submitted_ms: app.submitted_ms as i64,
        }
    }

    fn usage(&self, app: &AppReport) -> UsageReport {
        let names = &self.welcome.resources;
        let (used, booked) = (Resource::used(app.used, names), app.booked_seconds);
        let (memory_seconds, vcore_seconds) = (booked[0] as i64, (booked[1] / 1000) as i64);
        let count = |name: &str, value| Count { name: name.into(), value };
        let mut seconds = vec![count(MEMORY, memory_seconds), count(VCORES, vcore_seconds)];
        let named = Resource::total_room(booked, names).named;
        seconds.extend(named.iter().map(|named| count(&named.name, named.value)));
        let percent = 100.0 * share(&app.used, &self.capacity);
        UsageReport {
            containers: app.containers as i32,
            needed: used.clone(),
            used,
            memory_seconds,
            vcore_seconds,
            queue_percent: percent,
            cluster_percent: percent,
            seconds,
            preempted_seconds: vec![count(MEMORY, 0), count(VCORES, 0)],
            ..UsageReport::default()
        }
    }

    fn timeout(&self, app: &AppReport) -> Timeout {
        let timeout = |limit: u64| {
            let end = app.started_ms.unwrap_or(self.now_ms).saturating_add(limit);
            let date = jiff::Timestamp::from_millisecond(end.try_into().ok()?).ok()?;
            let left_ms = if app.outcome.is_some() { 0 } else { end.saturating_sub(self.now_ms) };
            let seconds_left = (left_ms / 1000) as i64;
            Some(Timeout { date: date.strftime(DATE).to_string(), seconds_left, kind: 1 })
        };
        app.time_limit_ms.and_then(timeout).unwrap_or_default()
    }
}
