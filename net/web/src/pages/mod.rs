//! The pages: one public shell with its scripts, and beneath `/api` the data that they ask for.

mod agent;
mod apps;
mod assets;
mod logs;
mod nodes;
mod profile;

use crate::{Failure, Site, Viewer};
use axum::extract::Query;
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use creel_wire::client::{ListQueues, QueueReport};
use creel_wire::guest::Host;
use creel_wire::metrics::{GetHistory, GetTotals, Sample, TotalsReport};

type Answer<T> = Result<Json<T>, Failure>;

/// `assets/app/routes.js` picks the page. Those beneath `/cluster` and `/node` are YARN's addresses.
const MANAGER_PAGES: [&str; 13] = [
    "/",
    "/apps",
    "/apps/{app}",
    "/apps/{app}/logs",
    "/queues",
    "/nodes",
    "/nodes/{name}",
    "/profile",
    "/cluster",
    "/cluster/",
    "/cluster/{*page}",
    "/node",
    "/node/{*page}",
];
const AGENT_PAGES: [&str; 3] = ["/", "/node", "/node/{*page}"];

pub(crate) fn routes(host: Host) -> Router<Site> {
    let (routes, pages) = match host {
        Host::Standby => return Router::new(),
        Host::Manager => (manager_routes(), &MANAGER_PAGES[..]),
        Host::Agent => (agent::routes(), &AGENT_PAGES[..]),
    };
    let routes =
        routes.route("/assets/{*path}", get(assets::file)).route("/api/totals", get(totals));
    pages.iter().fold(routes, |routes, page| routes.route(page, get(assets::shell)))
}

fn manager_routes() -> Router<Site> {
    Router::new()
        .route("/api/history", get(history))
        .route("/api/queues", get(queues))
        .route("/api/profile", get(profile::profile))
        .route("/api/apps", get(apps::list))
        .route("/api/apps/{app}", get(apps::one))
        .route("/api/apps/{app}/containers", get(apps::containers))
        .route("/api/apps/{app}/kill", post(apps::kill))
        .route("/api/apps/{app}/logs", get(logs::read))
        .route("/api/nodes", get(nodes::list).layer(Extension(nodes::Snapshot::default())))
        .route("/api/nodes/{name}", get(nodes::one))
}

async fn totals(viewer: Viewer) -> Answer<TotalsReport> {
    viewer.call(GetTotals {}).await.map(Json)
}

async fn history(viewer: Viewer, Query(call): Query<GetHistory>) -> Answer<Vec<Sample>> {
    viewer.call(call).await.map(Json)
}

async fn queues(viewer: Viewer) -> Answer<Vec<QueueReport>> {
    viewer.call(ListQueues {}).await.map(Json)
}
