//! An agent's own page, and the ways from it to the manager's.

use super::Answer;
use super::nodes::{find, node_json};
use crate::server::Peer;
use crate::{Failure, Site, Viewer};
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::Redirect;
use axum::routing::get;
use axum::{Json, Router};
use creel_wire::client::ListNodeContainers;
use creel_wire::guest::GetNode;
use hashbrown::HashMap;
use serde_json::{Value, json};

pub(super) fn routes() -> Router<Site> {
    let routes = Router::new().route("/api/node", get(node)).route("/manager", get(at_manager));
    // Logs outlive a node, so the manager has their page.
    let theirs = ["/apps/{*page}", "/nodes", "/nodes/{name}", "/node/containerlogs/{*log}"];
    theirs.iter().fold(routes, |routes, path| routes.route(path, get(at_manager)))
}

/// The agent has the last word on what runs, and the manager on the node's state and on times.
async fn node(viewer: Viewer, State(site): State<Site>) -> Answer<Value> {
    let own = site.ask(GetNode {}).await?;
    let mut node = find(&viewer, own.name).await?;
    (node.used, node.containers) = (own.used, own.containers.len() as u32);
    let known = viewer.call(ListNodeContainers { node: node.contact.id }).await?;
    let starts: HashMap<_, _> = known.iter().map(|it| (it.id, it.started_ms)).collect();
    let containers = own.containers.iter().map(|container| {
        let state = match container.stopping {
            Some(_) => "stopping",
            None if container.is_waiting => "waiting",
            None => "running",
        };
        json!({
            "id": container.id.to_string(),
            "app": container.id.app,
            "task": container.task,
            "size": container.size,
            "is_master": container.is_master,
            "started_ms": starts.get(&container.id),
            "state": state,
        })
    });
    let containers = Value::from_iter(containers);
    Ok(Json(
        json!({ "node": node_json(&node), "containers": containers, "services": own.services }),
    ))
}

/// The same address at the manager, where `/manager` stands for this node's page.
async fn at_manager(State(site): State<Site>, request: Parts) -> Result<Redirect, Failure> {
    let origin = format!("{}://{}", Peer::of(&request.extensions).scheme(), site.manager().await?);
    let unusable = |why| Failure::invalid(format!("{origin} is no address for a browser: {why}"));
    let mut url = url::Url::parse(&origin).map_err(unusable)?;
    url.set_query(request.uri.query());
    if request.uri.path() == "/manager" {
        let name = site.ask(GetNode {}).await?.name;
        url.path_segments_mut().expect("it has a host").pop_if_empty().extend(["nodes", &name]);
    } else {
        url.set_path(request.uri.path());
    }
    Ok(Redirect::temporary(url.as_str()))
}
