//! Which paths each kind of host serves. A handler is public unless it takes a [`Viewer`](crate::Viewer).

use crate::{Failure, Site};
use axum::Router;
use axum::http::Uri;
use creel_wire::Code;
use creel_wire::guest::Host;

pub(crate) fn routes(host: Host) -> Router<Site> {
    let routes = Router::new();
    // One line for each module.
    let routes = routes.merge(crate::auth::routes(host));
    let routes = routes.merge(crate::rest::routes(host));
    let routes = routes.merge(crate::proxy::routes(host));
    let routes = routes.merge(crate::pages::routes(host));
    let routes = routes.merge(crate::yarn_logs::routes(host));
    let routes = routes.merge(crate::metrics::routes(host));
    match host {
        Host::Standby => routes.fallback(crate::server::refer),
        Host::Manager | Host::Agent => routes.fallback(missing),
    }
}

async fn missing(uri: Uri) -> Failure {
    Failure::new(Code::NotFound, format!("there is nothing at {}", uri.path()))
}
