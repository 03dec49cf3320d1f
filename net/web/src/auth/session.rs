//! A browser's login.

use crate::{Failure, Site, Viewer};
use axum::routing::get;
use axum::{Json, Router};
use creel_wire::access::WhoAmI;
use creel_wire::guest::Host;
use serde_json::{Value, json};

pub(crate) fn routes(host: Host) -> Router<Site> {
    match host {
        Host::Standby => Router::new(),
        Host::Manager | Host::Agent => Router::new().route("/auth/session", get(describe)),
    }
}

async fn describe(viewer: Viewer) -> Result<Json<Value>, Failure> {
    Ok(Json(json!({ "user": viewer.call(WhoAmI {}).await?.user })))
}
