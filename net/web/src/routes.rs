//! Which paths each kind of host serves. A handler is public unless it takes a [`Viewer`](crate::Viewer).

use crate::{Failure, Site, auth, metrics, pages, proxy, rest, yarn_logs};
use axum::Router;
use axum::http::Uri;
use creel_wire::Code;
use creel_wire::guest::Host;

pub(crate) fn routes(host: Host) -> Router<Site> {
    let routes = auth::routes(host)
        .merge(rest::routes(host))
        .merge(proxy::routes(host))
        .merge(pages::routes(host))
        .merge(yarn_logs::routes(host))
        .merge(metrics::routes(host));
    match host {
        Host::Standby => routes.fallback(crate::server::refer),
        Host::Manager | Host::Agent => routes.fallback(missing),
    }
}

async fn missing(uri: Uri) -> Failure {
    Failure::new(Code::NotFound, format!("there is nothing at {}", uri.path()))
}
