//! What is checked before any handler runs, and the headers that every reply gets.

use super::Peer;
use crate::auth::{greet, negotiated};
use crate::{Failure, Site, proxy};
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN, USER_AGENT, VIA, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use creel_wire::Code;
use creel_wire::guest::Host;
use std::net::IpAddr;
use std::time::Duration;

/// For reading a request's body and starting its reply.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(90);

/// A handler that sets one of these keeps its own.
const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
         font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
         frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

/// This server, as a request has named it: `SCHEME://HOST:PORT`.
#[derive(Clone, Debug)]
pub(crate) struct Origin(pub String);

pub(super) async fn admit(State(site): State<Site>, request: Request, next: Next) -> Response {
    let mut response = answer(&site, request, next).await.into_response();
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().append(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

async fn answer(site: &Site, mut request: Request, next: Next) -> Result<Response, Failure> {
    // Probers often have no TLS and name no host, and some take a redirect for success.
    if crate::metrics::PROBES.contains(&request.uri().path()) {
        return Ok(next.run(request).await);
    }
    let (peer, headers) = (Peer::of(request.extensions()), request.headers());
    let host = text(headers, HOST.as_str()).and_then(|host| host.parse::<Authority>().ok());
    let host = host.ok_or_else(|| Failure::invalid("the request has no valid Host header"))?;
    if peer.needs_tls && !peer.has_tls {
        return insist_on_tls(&host, &request);
    } else if !peer.has_tls && site.host() != Host::Standby {
        // A standby may lack its cluster's certificate, and has nothing to give away.
        check_host(&host)?;
    }
    // The proxy calls from the manager's address and account, which must earn a master's owner nothing.
    if headers.get_all(VIA).iter().any(|via| via == proxy::VIA) {
        return Err(Failure::new(Code::Denied, "a tracking URL may not lead to Creel's own pages"));
    }
    let origin = format!("{}://{host}", peer.scheme());
    check_site(&request, &origin)?;
    if request.method() == Method::OPTIONS && !is_browser(headers) {
        return Ok(greet(request.uri()));
    }
    request.extensions_mut().insert(Origin(origin));
    let late = |_| Failure::new(Code::Unavailable, "the request took too long");
    tokio::time::timeout(REQUEST_TIMEOUT, negotiated(site, request, next)).await.map_err(late)?
}

/// A program that has sent a secret in the clear is not redirected, so that its owner finds out.
fn insist_on_tls(host: &Authority, request: &Request) -> Result<Response, Failure> {
    if !request.method().is_safe() || request.headers().contains_key(AUTHORIZATION) {
        return Err(Failure::invalid(format!("this cluster is encrypted; call https://{host}")));
    }
    let rest = request.uri().path_and_query().map_or("/", |rest| rest.as_str());
    Ok(Redirect::temporary(&format!("https://{host}{rest}")).into_response())
}

/// Another site could point its own name at this machine. Under TLS the certificate prevents that.
fn check_host(host: &Authority) -> Result<(), Failure> {
    let name = host.host().trim_matches(['[', ']']);
    if name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok() {
        return Ok(());
    }
    let message = format!("this cluster answers to localhost or an IP address, and not to {name}");
    Err(Failure::new(Code::Denied, message).with_status(StatusCode::MISDIRECTED_REQUEST))
}

/// A browser shows its Kerberos ticket and its address for any page, so another site may only link here.
fn check_site(request: &Request, origin: &str) -> Result<(), Failure> {
    let headers = request.headers();
    let is_own = match text(headers, "sec-fetch-site") {
        Some(site) => matches!(site, "same-origin" | "none"),
        None => headers.get(ORIGIN).is_none_or(|theirs| theirs == origin),
    };
    let is_link = is_navigation(headers) && request.method().is_safe();
    if is_own || is_link || request.uri().path().starts_with(proxy::PASS) {
        return Ok(());
    }
    Err(Failure::new(Code::Denied, "a page of another site may not call this one"))
}

/// Whether a browser is to show the reply as a tab's page.
pub(crate) fn is_navigation(headers: &HeaderMap) -> bool {
    text(headers, "sec-fetch-dest") == Some("document")
}

/// No page can remove all these marks.
pub(crate) fn is_browser(headers: &HeaderMap) -> bool {
    headers.contains_key("sec-fetch-site")
        || headers.contains_key(ORIGIN)
        || text(headers, USER_AGENT.as_str()).is_some_and(|agent| agent.starts_with("Mozilla"))
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
