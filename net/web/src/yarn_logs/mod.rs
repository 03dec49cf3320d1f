//! What `yarn logs` reads: WebHDFS for a finished application, and a node's REST API for a running one.
//!
//! Both are views of Creel's own logs, read as the caller, so nothing is stored twice.

mod content;
mod listing;
mod node;
mod webhdfs;

use crate::Site;
use axum::Router;
use axum::routing::get;
use creel_wire::guest::Host;

pub(crate) fn routes(host: Host) -> Router<Site> {
    // Hadoop's client starts with this method, to learn whether it must log in.
    let file = get(node::file).options(async || ());
    match host {
        Host::Manager => Router::new().route("/webhdfs/v1/logs/{*path}", get(webhdfs::serve)),
        Host::Agent => Router::new()
            .route("/ws/v1/node/containers/{id}/logs", get(node::list).options(async || ()))
            .route("/ws/v1/node/containers/{id}/logs/{*file}", file.clone())
            .route("/ws/v1/node/containerlogs/{id}/{*file}", file),
        Host::Standby => Router::new(),
    }
}
