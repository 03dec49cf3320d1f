//! The cluster as a whole.

use crate::rest::amounts::{Amount, rest};
use crate::rest::{Reply, versions};
use crate::{Site, Viewer};
use axum::Json;
use axum::extract::State;
use creel_wire::client::{AppState, NodeState};
use creel_wire::guest::Host;
use creel_wire::metrics::{GetHistory, GetTotals, TotalsReport};
use serde_json::json;

pub(super) async fn info(State(site): State<Site>) -> Reply {
    let (started_ms, is_active) = (site.started_ms(), site.host() == Host::Manager);
    let welcome = move || is_active.then(|| site.enter().map(|host| host.welcome().clone()));
    let welcome = tokio::task::spawn_blocking(welcome).await?.transpose()?;
    let is_alone = welcome.as_ref().is_some_and(|welcome| welcome.managers.is_empty());
    let info = json!({
        "id": welcome.map_or(started_ms, |welcome| welcome.cluster),
        "startedOn": started_ms,
        "state": "STARTED",
        "haState": if is_active { "ACTIVE" } else { "STANDBY" },
        "rmStateStoreName": if is_alone { "file" } else { "zookeeper" },
        "haZooKeeperConnectionState": if is_active && !is_alone { "CONNECTED" } else { "" },
    });
    Ok(Json(json!({ "clusterInfo": versions("resourceManager", info) })))
}

pub(super) async fn user(viewer: Viewer) -> Reply {
    let own = creel_wire::User::current().map(|user| user.name).unwrap_or_default();
    Ok(Json(json!({ "rmLoginUser": own, "requestedUser": viewer.user() })))
}

/// The cluster's numbers.
pub(in crate::rest) struct Totals {
    pub all: TotalsReport,
    pub grants_per_s: u64,
}

impl Totals {
    pub async fn get(viewer: &Viewer) -> Reply<Self> {
        let recent = viewer.call(GetHistory { span_ms: Some(10_000), points: Some(1) }).await?;
        let grants_per_s = recent.last().map_or(0, |sample| sample.grants_per_s as u64);
        Ok(Self { all: viewer.call(GetTotals {}).await?, grants_per_s })
    }

    pub fn apps(&self, states: &[AppState]) -> u64 {
        states.iter().filter_map(|state| self.all.apps.get(state)).sum()
    }

    pub fn nodes(&self, state: NodeState) -> u64 {
        self.all.nodes.get(&state).copied().unwrap_or(0)
    }

    /// What there is, what is used and what is free.
    pub fn amounts(&self) -> [Amount; 3] {
        let TotalsReport { capacity, used, resources, .. } = &self.all;
        let room = |total| Amount::room(total, resources);
        [room(*capacity), Amount::used(*used, resources), room(rest(*capacity, *used))]
    }
}

pub(super) async fn metrics(viewer: Viewer) -> Reply {
    use AppState::{Accepted, Failed, Finishing, Killed, Running, Succeeded, TimedOut};
    let totals = Totals::get(&viewer).await?;
    let [capacity, used, free] = totals.amounts();
    let mut metrics = json!({
        "appsSubmitted": totals.all.submitted,
        "appsCompleted": totals.apps(&[Succeeded]),
        "appsPending": totals.apps(&[Accepted]),
        "appsRunning": totals.apps(&[Running, Finishing]),
        "appsFailed": totals.apps(&[Failed]),
        "appsKilled": totals.apps(&[Killed, TimedOut]),
        "availableMB": free.mb(),
        "allocatedMB": used.mb(),
        "totalMB": capacity.mb(),
        "availableVirtualCores": free.cores(),
        "allocatedVirtualCores": used.cores(),
        "totalVirtualCores": capacity.cores(),
        "containersAllocated": totals.all.containers,
        "containersPending": totals.all.pending,
        "containerAssignedPerSecond": totals.grants_per_s,
        "totalNodes": totals.all.nodes.values().sum::<u64>(),
        "activeNodes": totals.nodes(NodeState::Running),
        "lostNodes": totals.nodes(NodeState::Lost),
        "unhealthyNodes": totals.nodes(NodeState::Unhealthy),
        "decommissioningNodes": totals.nodes(NodeState::Draining),
        "shutdownNodes": totals.nodes(NodeState::Shutdown),
        "totalUsedResourcesAcrossPartition": used,
        "totalClusterResourcesAcrossPartition": capacity,
        "totalReservedResourcesAcrossPartition": Amount::default(),
        "totalAllocatedContainersAcrossPartition": totals.all.containers,
        "crossPartitionMetricsAvailable": true,
    });
    let uncounted = "reservedMB reservedVirtualCores containersReserved pendingMB pendingVirtualCores \
        utilizedMB utilizedVirtualCores utilizedMBPercent utilizedVirtualCoresPercent \
        rmSchedulerBusyPercent rmEventQueueSize schedulerEventQueueSize decommissionedNodes rebootedNodes";
    uncounted.split_whitespace().for_each(|key| metrics[key] = 0.into());
    Ok(Json(json!({ "clusterMetrics": metrics })))
}
