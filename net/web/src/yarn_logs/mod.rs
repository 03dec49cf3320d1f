//! What `yarn logs` reads: WebHDFS for a finished application, and a node's REST API for a running one.
//!
//! Both are views of Creel's own logs, read as the caller, so nothing is stored twice.

mod content;
mod listing;
mod node;
mod webhdfs;

use crate::auth::named_by_kernel;
use crate::{Failure, Site, Viewer};
use axum::middleware::from_fn;
use axum::routing::get;
use axum::{Json, Router};
use creel_wire::guest::Host;
use creel_wire::{ContainerId, NodeId};
use serde_json::json;

pub(crate) fn routes(host: Host) -> Router<Site> {
    // A client asks for its home folder before all else, and prints a trace if there is none.
    let home = Router::new().route("/webhdfs/v1/", get(async || Json(json!({"Path": "/"}))));
    match host {
        Host::Manager => home.route("/webhdfs/v1/logs/{*path}", get(webhdfs::serve)),
        Host::Agent => Router::new()
            .route("/ws/v1/node/containers/{id}/logs", get(node::list))
            .route("/ws/v1/node/containers/{id}/logs/{*file}", get(node::file))
            .route("/ws/v1/node/containerlogs/{id}/{*file}", get(node::file))
            .route_layer(from_fn(named_by_kernel)),
        Host::Standby => home,
    }
}

/// The names of a container's logs.
pub(crate) async fn names(
    viewer: &Viewer,
    node: NodeId,
    id: ContainerId,
) -> Result<Vec<String>, Failure> {
    let selection =
        listing::Selection { app: id.app, node: Some(node), container: Some(id.number) };
    Ok(selection.list(viewer).await?.files.into_iter().map(|file| file.name).collect())
}
