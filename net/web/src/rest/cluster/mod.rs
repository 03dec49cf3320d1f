//! `/ws/v1/cluster`. Its replies are made from the reports that Hadoop's RPC gives, so the two agree.

mod app;
mod apps;
mod attempts;
mod changes;
pub(super) mod nodes;
pub(super) mod overview;
mod queue;
pub(super) mod scheduler;
mod submit;
mod tokens;

use super::{Reply, app_id};
use crate::auth::named_by_kernel;
use crate::{Failure, Site, Viewer};
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{StatusCode, Uri};
use axum::middleware::from_fn;
use axum::routing::{any, get, post, put};
use creel_wire::client::{AppReport, GetSummary};

const ROOT: &str = "/ws/v1/cluster";
/// Room for its credentials and thousands of files.
const MAX_SUBMISSION_BYTES: usize = 4 << 20;
const UNSUPPORTED: [&str; 13] = [
    "/reservation/{*rest}",
    "/scheduler-conf",
    "/scheduler-conf/{*rest}",
    "/scheduler-overview",
    "/scheduler/{*rest}",
    "/queues/{queue}/access",
    "/add-node-labels",
    "/remove-node-labels",
    "/replace-node-to-labels",
    "/nodes/{node}/replace-labels",
    "/get-node-to-labels",
    "/get-rm-node-labels",
    "/label-mappings",
];

pub(super) fn routes() -> Router<Site> {
    let apps =
        get(apps::list).post(submit::submit).layer(DefaultBodyLimit::max(MAX_SUBMISSION_BYTES));
    let routes = Router::new()
        // `yarn logs -am` looks here for the master's container.
        .route("/apps/{app}/appattempts", get(attempts::list).layer(from_fn(named_by_kernel)))
        .route("/metrics", get(overview::metrics))
        .route("/userinfo", get(overview::user))
        .route("/scheduler", get(scheduler::get))
        .route("/appstatistics", get(apps::statistics))
        .route("/apps", apps.clone())
        .route("/apps/", apps)
        .route("/apps/new-application", post(submit::reserve))
        .route("/apps/{app}", get(apps::one))
        .route("/apps/{app}/state", get(changes::state).put(changes::kill))
        .route("/apps/{app}/queue", get(changes::queue).put(changes::move_app))
        .route("/apps/{app}/priority", get(changes::priority).put(changes::set_priority))
        .route("/apps/{app}/timeouts", get(changes::timeouts))
        .route("/apps/{app}/timeouts/{kind}", get(changes::timeout))
        .route("/apps/{app}/timeout", put(changes::set_timeout))
        .route("/apps/{app}/appattempts/{attempt}", get(attempts::one))
        .route("/apps/{app}/appattempts/{attempt}/containers", get(attempts::containers))
        .route("/apps/{app}/appattempts/{attempt}/containers/{container}", get(attempts::container))
        .route("/containers/{container}/signal/{command}", post(changes::signal))
        .route("/nodes", get(nodes::list))
        .route("/nodes/", get(nodes::list))
        .route("/nodes/{node}", get(nodes::one))
        .route("/nodes/{node}/resource", post(nodes::resize))
        .route("/nodes/{node}/get-labels", get(nodes::labels_of_one))
        .route("/get-node-labels", get(nodes::labels))
        .route("/delegation-token", post(tokens::issue).delete(tokens::cancel))
        .route("/delegation-token/expiration", post(tokens::renew));
    let routes =
        UNSUPPORTED.iter().fold(routes, |routes, path| routes.route(path, any(unsupported)));
    standby_routes().nest(ROOT, routes)
}

/// What tells a client which manager is active, and so needs no login.
pub(super) fn standby_routes() -> Router<Site> {
    let add =
        |routes: Router<Site>, end| routes.route(&format!("{ROOT}{end}"), get(overview::info));
    ["", "/", "/info"].into_iter().fold(Router::new(), add)
}

async fn unsupported(uri: Uri) -> Failure {
    let message = format!("{ROOT}{} is not supported by Creel", uri.path());
    Failure::invalid(message).with_status(StatusCode::NOT_IMPLEMENTED)
}

/// Its summary, by its whole id: a path names no application by `last` or by its tail.
async fn find_app(viewer: &Viewer, id: &str) -> Reply<AppReport> {
    viewer.call(GetSummary { app: app_id(id)?.to_string() }).await
}
