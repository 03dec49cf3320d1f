//! Nodes and their labels.

use crate::rest::amounts::{Amount, Asked, rest, total};
use crate::rest::ids::node_id;
use crate::rest::input::{Body, Params, choice};
use crate::rest::{HADOOP_VERSION, Reply, constant, listing, long_listing};
use crate::{Failure, Turn, Viewer};
use axum::Json;
use axum::extract::Path;
use axum::response::Response;
use creel_client::Client;
use creel_hadoop::records::{self, NodeState, Resource};
use creel_wire::Code;
use creel_wire::admin::ResizeNode;
use creel_wire::client::{GetCluster, ListNodes, NodeReport};
use creel_wire::units::now_ms;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeSet;

const STATES: [NodeState; 8] = {
    use NodeState::{
        Decommissioned, Decommissioning, Lost, New, Rebooted, Running, Shutdown, Unhealthy,
    };
    [New, Running, Unhealthy, Decommissioned, Lost, Rebooted, Decommissioning, Shutdown]
};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::rest) struct Node {
    pub rack: String,
    pub state: String,
    pub id: String,
    pub node_host_name: String,
    #[serde(rename = "nodeHTTPAddress")]
    node_http_address: String,
    pub last_health_update: u64,
    version: &'static str,
    pub health_report: String,
    pub num_containers: u32,
    #[serde(rename = "usedMemoryMB")]
    pub used_memory_mb: i64,
    #[serde(rename = "availMemoryMB")]
    pub avail_memory_mb: i64,
    used_virtual_cores: i64,
    available_virtual_cores: i64,
    mem_utilization: f32,
    cpu_utilization: f32,
    num_running_opport_containers: u32,
    #[serde(rename = "usedMemoryOpportGB")]
    used_memory_opport_gb: u32,
    used_virtual_cores_opport: u32,
    num_queued_containers: u32,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    node_labels: Vec<String>,
    allocation_tags: Nothing,
    resource_utilization: Utilization,
    used_resource: Amount,
    available_resource: Amount,
    node_attributes_info: Nothing,
    total_resource: Amount,
}

#[derive(Default, Serialize)]
struct Nothing {}

/// The manager is not told what a node really uses.
#[derive(Default, Serialize)]
struct Utilization {
    #[serde(rename = "nodePhysicalMemoryMB")]
    physical: u32,
    #[serde(rename = "nodeVirtualMemoryMB")]
    r#virtual: u32,
    #[serde(rename = "nodeCPUUsage")]
    cpu: f32,
    #[serde(rename = "aggregatedContainersPhysicalMemoryMB")]
    containers_physical: u32,
    #[serde(rename = "aggregatedContainersVirtualMemoryMB")]
    containers_virtual: u32,
    #[serde(rename = "containersCPUUsage")]
    containers_cpu: f32,
}

impl Node {
    pub fn new(node: &NodeReport, names: &[String]) -> Self {
        let (capacity, used, id) = (total(node.capacity), total(node.used), node_id(&node.contact));
        let (free, used) = (Amount::room(rest(capacity, used), names), Amount::used(used, names));
        Self {
            rack: records::rack(&node.contact),
            state: constant(NodeState::from(node.contact.state)),
            node_host_name: records::host(&node.contact),
            node_http_address: if node.contact.state.is_joined() {
                id.clone()
            } else {
                String::new()
            },
            id,
            last_health_update: if node.contact.state.is_joined() { now_ms() } else { 0 },
            version: HADOOP_VERSION,
            health_report: node.problem.clone().unwrap_or_default(),
            num_containers: node.containers,
            used_memory_mb: used.mb(),
            avail_memory_mb: free.mb(),
            used_virtual_cores: used.cores(),
            available_virtual_cores: free.cores(),
            node_labels: node.label.iter().cloned().collect(),
            used_resource: used,
            available_resource: free,
            total_resource: Amount::room(capacity, names),
            ..Self::default()
        }
    }
}

pub(super) async fn list(Turn(viewer): Turn, params: Params) -> Reply<Response> {
    let states = params.list("states").into_iter().map(|word| choice(&word, &STATES));
    let states = states.collect::<Reply<Vec<_>>>().map_err(Failure::illegal)?;
    let (mut nodes, names) =
        (viewer.with(Client::nodes).await?, viewer.welcome().resources.clone());
    nodes.retain(|node| states.is_empty() || states.contains(&node.contact.state.into()));
    let nodes = nodes.into_iter().map(move |node| Node::new(&node, &names));
    Ok(long_listing(viewer, ["nodes", "node"], nodes))
}

/// A node that has gone may have had the same port as one that is here.
async fn find(viewer: &Viewer, id: &str) -> Reply<NodeReport> {
    let Some((host, _)) = id.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok())
    else {
        return Err(Failure::invalid(format!("{id:?} is not a node's HOST:PORT")).illegal());
    };
    // Most nodes have their host's name, and need no search.
    let named = viewer.call(ListNodes::named(host)).await?.pop();
    if let Some(node) =
        named.filter(|it| it.contact.state.is_joined() && node_id(&it.contact) == id)
    {
        return Ok(node);
    }
    viewer.take_turn().await;
    let nodes = viewer.with(Client::nodes).await?.into_iter();
    let found = nodes.filter(|node| node_id(&node.contact) == id);
    let found = found.max_by_key(|node| node.contact.state.is_joined());
    found.ok_or_else(|| Failure::new(Code::NotFound, format!("there is no node {id}")))
}

pub(super) async fn one(viewer: Viewer, Path(id): Path<String>) -> Reply {
    Ok(Json(json!({ "node": Node::new(&find(&viewer, &id).await?, &viewer.welcome().resources) })))
}

#[derive(Deserialize)]
pub(super) struct NewSize {
    resource: Asked,
}

pub(super) async fn resize(
    viewer: Viewer,
    Path(id): Path<String>,
    Body(new): Body<NewSize>,
) -> Reply {
    let (node, names) = (find(&viewer, &id).await?, &viewer.welcome().resources);
    let capacity = Resource::from(new.resource).in_place_of(node.capacity, names)?;
    viewer.call(ResizeNode { node: node.contact.name, capacity }).await?;
    Ok(Json(json!({ "resourceInfo": Amount::room(total(capacity), names) })))
}

async fn label_list(viewer: &Viewer, labels: impl IntoIterator<Item = String>) -> Reply {
    let shared = viewer.call(GetCluster {}).await?.shared_labels;
    let describe = |name| json!({ "name": name, "exclusivity": !shared.contains(&name) });
    Ok(Json(listing("nodeLabelInfo", labels.into_iter().map(describe))))
}

pub(super) async fn labels(Turn(viewer): Turn) -> Reply {
    let nodes = viewer.with(Client::nodes).await?.into_iter();
    let joined = nodes.filter(|node| node.contact.state.is_joined());
    label_list(&viewer, BTreeSet::from_iter(joined.filter_map(|node| node.label))).await
}

pub(super) async fn labels_of_one(viewer: Viewer, Path(id): Path<String>) -> Reply {
    label_list(&viewer, find(&viewer, &id).await?.label).await
}
