//! `/ws/v1/node`: what an agent holds. Its viewers are the manager's, and so are their rights.

use super::amounts::{Amount, total};
use super::ids::{app_id, node_id};
use super::input::{Params, choice};
use super::{Reply, listing, versions};
use crate::{Failure, Site, Viewer};
use axum::extract::{Path, State};
use axum::routing::get;
use axum::{Json, Router};
use creel_hadoop::client::logs_link;
use creel_hadoop::records::{NO_STATUS, ResourceTypeInfo};
use creel_wire::client::{ListApps, ListNodes, NodeContact};
use creel_wire::guest::{GetNode, Inventory, Resident};
use creel_wire::units::now_ms;
use creel_wire::{AppId, Code, ContainerId};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// YARN's states of an application on a node. Any that an agent lists is running.
#[derive(Clone, Copy, Debug, PartialEq)]
enum AppState {
    New,
    Initing,
    Running,
    FinishingContainersWait,
    ApplicationResourcesCleaningup,
    Finished,
}

pub(super) fn routes() -> Router<Site> {
    Router::new()
        .route("/ws/v1/node", get(info))
        .route("/ws/v1/node/", get(info))
        .route("/ws/v1/node/info", get(info))
        .route("/ws/v1/node/apps", get(apps))
        .route("/ws/v1/node/apps/{app}", get(app))
        .route("/ws/v1/node/containers", get(containers))
        .route("/ws/v1/node/containers/{id}", get(container))
        .route("/ws/v1/node/auxiliaryservices", get(services))
}

/// The node, as its agent and the manager know it.
struct Node {
    held: Inventory,
    contact: NodeContact,
}

impl Node {
    async fn find(site: &Site, viewer: &Viewer) -> Reply<Self> {
        let held = site.ask(GetNode {}).await?;
        let report = viewer.call(ListNodes::named(&held.name)).await?.pop();
        let unknown = || Failure::new(Code::Unavailable, "this node has not joined its cluster");
        Ok(Self { held, contact: report.ok_or_else(unknown)?.contact })
    }

    /// The owner of each application here.
    async fn users(&self, viewer: &Viewer) -> Reply<BTreeMap<AppId, String>> {
        let apps = self.held.apps.clone();
        let ask = move |client: &mut creel_client::Client| {
            let only = |app: &AppId| ListApps {
                after: app.number.saturating_sub(1),
                before: app.number.checked_add(1),
                ..ListApps::default()
            };
            let tickets =
                apps.iter().map(|app| client.send(only(app))).collect::<Result<Vec<_>, _>>()?;
            let mut users = BTreeMap::new();
            for ticket in tickets {
                users.extend(client.receive(ticket)?.into_iter().map(|app| (app.id, app.user)));
            }
            Ok(users)
        };
        viewer.with(ask).await
    }

    fn app(&self, id: AppId, user: &str) -> Value {
        let own = self.held.containers.iter().filter(|container| container.id.app == id);
        let ids = Vec::from_iter(own.map(|container| container.id.to_string()));
        json!({ "id": id.to_string(), "state": "RUNNING", "user": user, "containerids": ids })
    }

    fn container(&self, container: &Resident, user: &str, viewer: &Viewer) -> Value {
        let size = Amount::used(total(container.size), &self.held.resources);
        let state = match container {
            Resident { stopping: Some(_), .. } => "KILLING",
            Resident { is_waiting: true, .. } => "SCHEDULED",
            _ => "RUNNING",
        };
        let node = node_id(&self.contact);
        json!({
            "id": container.id.to_string(),
            "state": state,
            "exitCode": NO_STATUS,
            "diagnostics": "",
            "user": user,
            "totalMemoryNeededMB": size.mb(),
            "totalVCoresNeeded": size.cores(),
            "executionType": "GUARANTEED",
            "containerLogsLink": logs_link(viewer.welcome(), &node, container.id, user),
            "nodeId": node,
        })
    }
}

fn absent(what: impl std::fmt::Display) -> Failure {
    Failure::new(Code::NotFound, format!("{what} is not on this node"))
}

async fn info(State(site): State<Site>, viewer: Viewer) -> Reply {
    let Node { held, contact } = Node::find(&site, &viewer).await?;
    let capacity = Amount::room(total(held.capacity), &held.resources);
    let kinds = ResourceTypeInfo::all(&held.resources).into_iter().map(|kind| match &*kind.units {
        "" => kind.name,
        units => format!("{} (unit={units})", kind.name),
    });
    let info = json!({
        "id": node_id(&contact),
        "nodeHostName": creel_hadoop::records::host(&contact),
        "nodeHealthy": held.problem.is_none(),
        "healthReport": held.problem.unwrap_or_default(),
        "totalVmemAllocatedContainersMB": capacity.mb(),
        "totalPmemAllocatedContainersMB": capacity.mb(),
        "totalVCoresAllocatedContainers": capacity.cores(),
        "vmemCheckEnabled": false,
        "pmemCheckEnabled": true,
        "resourceTypes": Vec::from_iter(kinds).join(", "),
        "lastNodeUpdateTime": now_ms(),
        "nmStartupTime": site.started_ms(),
    });
    Ok(Json(json!({ "nodeInfo": versions("nodeManager", info) })))
}

async fn apps(State(site): State<Site>, viewer: Viewer, params: Params) -> Reply {
    use AppState::*;
    let all =
        [New, Initing, Running, FinishingContainersWait, ApplicationResourcesCleaningup, Finished];
    let state = params.get("state").map(|word| choice(word, &all)).transpose();
    let is_wanted = state.map_err(Failure::illegal)?.is_none_or(|state| state == Running);
    let node = Node::find(&site, &viewer).await?;
    let mut users = node.users(&viewer).await?;
    users.retain(|_, user| is_wanted && params.get("user").is_none_or(|wanted| wanted == user));
    Ok(Json(json!({ "apps": listing("app", users.iter().map(|(&id, user)| node.app(id, user))) })))
}

async fn app(State(site): State<Site>, viewer: Viewer, Path(id): Path<String>) -> Reply {
    let (id, node) = (app_id(&id)?, Node::find(&site, &viewer).await?);
    let user = node.users(&viewer).await?.remove(&id).ok_or_else(|| absent(id))?;
    Ok(Json(json!({ "app": node.app(id, &user) })))
}

async fn containers(State(site): State<Site>, viewer: Viewer) -> Reply {
    let node = Node::find(&site, &viewer).await?;
    let users = node.users(&viewer).await?;
    let each = |it: &Resident| Some(node.container(it, users.get(&it.id.app)?, &viewer));
    Ok(Json(
        json!({ "containers": listing("container", node.held.containers.iter().filter_map(each)) }),
    ))
}

async fn container(State(site): State<Site>, viewer: Viewer, Path(id): Path<String>) -> Reply {
    let (id, node) = (id.parse::<ContainerId>()?, Node::find(&site, &viewer).await?);
    let found = node.held.containers.iter().find(|container| container.id == id);
    let user = node.users(&viewer).await?.remove(&id.app);
    let (found, user) = found.zip(user).ok_or_else(|| absent(id))?;
    let mut container = node.container(found, &user, &viewer);
    let files = match crate::yarn_logs::names(&viewer, node.contact.id, id).await {
        Err(failure) if failure.error.code == Code::Denied => Vec::new(),
        files => files?,
    };
    container["containerLogFiles"] = files.into();
    Ok(Json(json!({ "container": container })))
}

async fn services(State(site): State<Site>, _: Viewer) -> Reply {
    let since = super::time(site.started_ms(), "%Y-%m-%d %H:%M:%S");
    let service = |name| json!({ "name": name, "version": super::BUILD_VERSION, "description": "", "startTime": since });
    let services = site.ask(GetNode {}).await?.services.into_iter().map(service);
    Ok(Json(json!({ "services": listing("service", services) })))
}
