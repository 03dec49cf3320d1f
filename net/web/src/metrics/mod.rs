//! Prometheus metrics, and the probes of health and readiness. `docs/monitoring.md` lists them.

mod agent;
mod manager;
mod scrape;

use crate::{Failure, Site, Viewer};
use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use creel_wire::client::ListQueues;
use creel_wire::guest::{GetNode, Host};
use creel_wire::metrics::GetTotals;
use creel_wire::profile::GetProfile;
use scrape::Scrape;

/// The paths of health and readiness, which tell anyone only yes or no.
pub(crate) const PROBES: [&str; 2] = ["/healthz", "/readyz"];

pub(crate) fn routes(host: Host) -> Router<Site> {
    let metrics = match host {
        Host::Manager => get(of_manager),
        // It knows no user, and so says only what its readiness does.
        Host::Standby => get(async || manager::standby()),
        Host::Agent => get(of_agent),
    };
    Router::new()
        .route("/metrics", metrics)
        .route(PROBES[0], get(health))
        .route(PROBES[1], get(readiness))
}

async fn of_manager(viewer: Viewer) -> Result<Scrape, Failure> {
    let (totals, queues, shards) = viewer
        .with(|client| {
            Ok((
                client.call(GetTotals {})?,
                client.call(ListQueues {})?,
                client.call(GetProfile {})?,
            ))
        })
        .await?;
    Ok(manager::active(&totals, queues, &shards))
}

async fn of_agent(State(site): State<Site>, _: Viewer) -> Result<Scrape, Failure> {
    Ok(agent::scrape(&site.ask(GetNode {}).await?))
}

/// Anyone may ask, so the answer gives no reason.
fn verdict(is_good: bool) -> (StatusCode, &'static str) {
    if is_good { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, "no\n") }
}

/// Whether the host's own loop answers.
async fn answers(site: Site) -> bool {
    let entered = tokio::task::spawn_blocking(move || site.enter().map(drop)).await;
    matches!(entered, Ok(Ok(()) | Err(creel_client::Error::Standby(_))))
}

async fn health(State(site): State<Site>) -> (StatusCode, &'static str) {
    verdict(answers(site).await)
}

async fn readiness(State(site): State<Site>) -> (StatusCode, &'static str) {
    verdict(match site.host() {
        Host::Manager => answers(site).await,
        Host::Standby => false,
        Host::Agent => {
            site.ask(GetNode {}).await.is_ok_and(|node| node.is_joined && node.problem.is_none())
        }
    })
}
