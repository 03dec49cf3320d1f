//! Nodes: all of them in brief for the heat map, and a page or one of them in full.

use super::Answer;
use super::apps::container_json;
use crate::{Failure, Viewer};
use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use creel_wire::Code;
use creel_wire::client::{ListNodeContainers, ListNodes, NodeReport, NodeState};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Mutex;

const NODES_ON_A_PAGE: usize = 50;
/// A tooltip has the start of a reason, and the node's own page has all of it.
const REASON_CHARS: usize = 120;
/// A list is kept for this long for each node in it, so large clusters are asked no more per second.
const KEPT_PER_NODE: Duration = Duration::from_micros(300);

/// Nodes by rack and name, and when they become stale. Every viewer may see the same of them.
#[derive(Clone, Debug, Default)]
pub(super) struct Snapshot(Arc<Mutex<Option<(Instant, Nodes)>>>);

type Nodes = Arc<[NodeReport]>;

impl Snapshot {
    async fn get(&self, viewer: &Viewer) -> Result<Nodes, Failure> {
        let mut kept = self.0.lock().await;
        if let Some((_, nodes)) = kept.as_ref().filter(|(stale, _)| Instant::now() < *stale) {
            return Ok(nodes.clone());
        }
        let mut nodes = viewer.with(|client| client.nodes()).await?;
        nodes.sort_by(|a, b| place(a).cmp(&place(b)));
        let stale = Instant::now() + KEPT_PER_NODE * nodes.len() as u32;
        Ok(kept.insert((stale, nodes.into())).1.clone())
    }
}

/// By length first, so that node-10 follows node-9.
fn place(NodeReport { contact, .. }: &NodeReport) -> [(usize, &str); 2] {
    [&contact.rack, &contact.name].map(|name| (name.len(), name.as_str()))
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Search {
    search: String,
    /// `running` or `closed`.
    state: String,
    /// What the map shows; each node's fullest if there is no such resource.
    resource: String,
    page: usize,
}

#[derive(Serialize)]
struct Listing<'a> {
    racks: Vec<Rack<'a>>,
    nodes: Vec<Value>,
    page: usize,
    pages: usize,
    found: usize,
}

#[derive(Serialize)]
struct Rack<'a> {
    name: &'a str,
    /// Each one's name, state, load in percent, and reason.
    nodes: Vec<(&'a str, NodeState, u64, String)>,
}

pub(super) async fn list(
    viewer: Viewer,
    Extension(snapshot): Extension<Snapshot>,
    Query(search): Query<Search>,
) -> Result<Response, Failure> {
    let all = snapshot.get(&viewer).await?;
    let named = viewer.welcome().resources.iter().map(String::as_str);
    let resource = ["memory", "cpu"].into_iter().chain(named).position(|it| it == search.resource);
    Ok(Json(listing(&all, &search, resource)).into_response())
}

fn listing<'a>(all: &'a [NodeReport], search: &Search, resource: Option<usize>) -> Listing<'a> {
    let is_running = |node: &NodeReport| node.contact.state == NodeState::Running;
    let words = search.search.to_lowercase();
    let has_words = |node: &NodeReport| {
        let NodeReport { contact, label, gpu_model, .. } = node;
        let text = format!("{} {} {}", contact.name, contact.rack, node.reason());
        let text = label.iter().chain(gpu_model).fold(text, |text, more| text + " " + more);
        let text = text.to_lowercase();
        words.split_whitespace().all(|word| text.contains(word))
    };
    let mut found = Vec::from_iter(all.iter().filter(|node| {
        let unwanted = if is_running(node) { "closed" } else { "running" };
        search.state != unwanted && (words.is_empty() || has_words(node))
    }));

    let cell = |node: &&'a NodeReport| {
        let reason = node.reason().chars().take(REASON_CHARS).collect();
        (node.contact.name.as_str(), node.contact.state, load(node, resource), reason)
    };
    let racks = found.chunk_by(|a, b| a.contact.rack == b.contact.rack);
    let racks = racks.map(|nodes| Rack {
        name: &nodes[0].contact.rack,
        nodes: nodes.iter().map(cell).collect(),
    });
    let racks = racks.collect();

    found.sort_by_key(|node| is_running(node));
    let pages = found.len().div_ceil(NODES_ON_A_PAGE);
    let page = search.page.min(pages.saturating_sub(1));
    let shown = found.iter().skip(page * NODES_ON_A_PAGE).take(NODES_ON_A_PAGE);
    Listing {
        racks,
        nodes: shown.map(|node| node_json(node)).collect(),
        page,
        pages,
        found: found.len(),
    }
}

/// In percent, where only nothing is 0 and only all is 100.
fn load(node: &NodeReport, resource: Option<usize>) -> u64 {
    let pairs = node.used.0.iter().zip(node.capacity.0).enumerate();
    let loads = pairs.filter(|(at, _)| resource.is_none_or(|resource| resource == *at));
    let percent = |(_, (&used, capacity)): (_, (&u32, u32))| {
        (u64::from(used) * 100)
            .checked_div(capacity.into())
            .map_or(0, |it| it.max(u64::from(used > 0)))
    };
    loads.map(percent).max().unwrap_or(0)
}

pub(super) async fn one(viewer: Viewer, Path(name): Path<String>) -> Answer<Value> {
    let node = find(&viewer, name).await?;
    let containers = viewer.call(ListNodeContainers { node: node.contact.id }).await?;
    let containers = Value::from_iter(containers.iter().map(container_json));
    Ok(Json(json!({ "node": node_json(&node), "containers": containers })))
}

pub(super) async fn find(viewer: &Viewer, name: String) -> Result<NodeReport, Failure> {
    let missing = Failure::new(Code::NotFound, format!("no node is named {name}"));
    viewer.call(ListNodes::named(name)).await?.pop().ok_or(missing)
}

pub(super) fn node_json(node: &NodeReport) -> Value {
    let mut json = json!(node);
    json["reason"] = node.reason().into();
    json
}
