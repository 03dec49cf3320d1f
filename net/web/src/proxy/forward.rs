//! One request to a master, and its reply. Only listed headers pass, so no login or cookie does.

use super::aim::{self, unreachable};
use super::rewrite::Rewriter;
use super::{PASS, VIA, may_be_order};
use crate::server::is_navigation;
use crate::{Failure, Site, Viewer};
use axum::body::Body;
use axum::extract::Request;
use axum::http::header::{CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE, ETAG, LOCATION};
use axum::http::{HeaderMap, HeaderValue};
use axum::response::{IntoResponse, Redirect, Response};
use creel_wire::Code;
use creel_wire::client::AppReport;
use futures_util::{StreamExt, stream};
use hyper_util::rt::TokioIo;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;
use tokio::net::TcpSocket;
use url::{Position, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ASKED: &str = "accept accept-language content-length content-type if-modified-since \
    if-none-match range user-agent x-requested-with";
const ANSWERED: &str = "accept-ranges content-disposition content-encoding content-language \
    content-length content-range content-security-policy content-type etag last-modified retry-after";
/// Without `allow-same-origin`, the page is of no origin at all.
const SANDBOX: &str = "sandbox allow-scripts allow-forms allow-modals allow-downloads allow-popups \
    allow-popups-to-escape-sandbox";
/// A page of no origin is foreign even to its own files. Its pass guards them.
const SHARING: [(&str, &str); 2] =
    [("access-control-allow-origin", "*"), ("cross-origin-resource-policy", "cross-origin")];

/// What a request is for.
pub(super) struct Place<'a> {
    pub app: AppReport,
    pub pass: Option<&'a str>,
    /// What follows the application's id, with the query.
    pub rest: &'a str,
}

impl Place<'_> {
    fn prefix(&self) -> String {
        self.pass.map(|pass| format!("{PASS}{pass}")).unwrap_or_default()
    }

    fn base(&self) -> String {
        format!("/proxy/{}", self.app.id)
    }

    /// Leads a redirect within the master's page back through the proxy.
    fn relocate(&self, page: &Url, asked: &Url, location: &HeaderValue) -> Option<HeaderValue> {
        let target = asked.join(location.to_str().ok()?).ok()?;
        let (path, base) = (&target[Position::BeforePath..], self.base());
        let within = || path.strip_prefix(root(page)).filter(|_| target.origin() == page.origin());
        let own = path.strip_prefix(&base).or_else(within).map(|rest| self.prefix() + &base + rest);
        own.unwrap_or_else(|| target.to_string()).try_into().ok()
    }
}

/// The path beneath which a master's page is.
fn root(page: &Url) -> &str {
    page.path().trim_end_matches('/')
}

pub(super) fn preflight() -> Response {
    (SHARING, [("access-control-allow-methods", "*"), ("access-control-allow-headers", "*")])
        .into_response()
}

pub(super) async fn forward(
    site: &Site,
    viewer: &Viewer,
    place: Place<'_>,
    request: Request,
) -> Result<Response, Failure> {
    let (app, page) = (&place.app, aim::tracking_url(&place.app));
    let Some(page) = page.clone().filter(|_| app.outcome.is_none()) else {
        return without_page(app, page, request.headers());
    };
    if !place.rest.starts_with('/') {
        let to = format!("{}{}/{}", place.prefix(), place.base(), place.rest);
        return Ok(Redirect::temporary(&to).into_response());
    }
    // The master would let it do all that its user may.
    if viewer.is_view_only() && may_be_order(request.method(), request.uri()) {
        let why = "this token may only look, so it opens only a master's addresses with no query";
        return Err(Failure::new(Code::Denied, why));
    }
    let address = aim::address(app, &page).await?;
    aim::check_rivals(site, viewer, app.id, address).await?;
    let asked = match place.rest {
        "/" => Ok(page.clone()),
        rest => Url::parse(&format!("{}{}{rest}", &page[..Position::BeforePath], root(&page))),
    };
    let asked = asked.map_err(|why| Failure::invalid(why.to_string()))?;

    let (parts, body) = request.into_parts();
    let mut request = Request::builder()
        .method(parts.method)
        .uri(&asked[Position::BeforePath..Position::AfterQuery])
        .header("host", &page[Position::BeforeHost..Position::AfterPort])
        .header("via", VIA)
        .header("cookie", format!("proxy-user={}", viewer.user()))
        .body(body)
        .map_err(|why| Failure::invalid(why.to_string()))?;
    request.headers_mut().extend(only(ASKED, &parts.headers));
    let reply = send(viewer.welcome().address, address, request).await;
    let silent =
        |why| unreachable(format!("the page of {} does not answer at {address}: {why}", app.id));
    let (parts, mut body) = reply.map_err(silent)?.into_parts();

    let mut headers = only(ANSWERED, &parts.headers);
    if let Some(location) = parts.headers.get(LOCATION) {
        if location.to_str().is_ok_and(|to| to.contains("/proxy/redirect/")) {
            let why = "the master takes this manager for a stranger; check its yarn-site.xml";
            return Err(unreachable(why.into()));
        }
        headers.extend(place.relocate(&page, &asked, location).map(|to| (LOCATION, to)));
    }
    headers.append(CONTENT_SECURITY_POLICY, HeaderValue::from_static(SANDBOX));
    // Browsers show no sandboxed page that has any other.
    headers.insert("cross-origin-opener-policy", HeaderValue::from_static("unsafe-none"));
    if place.pass.is_none() {
        return Ok((parts.status, headers, body).into_response());
    }
    if headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html")) {
        headers.remove(CONTENT_LENGTH);
        headers.remove(ETAG);
        body = rewritten(body, Rewriter::new(place.prefix(), place.base()));
    }
    Ok((parts.status, headers, SHARING, [("cache-control", "private, no-cache")], body)
        .into_response())
}

/// A person is sent to what an ended master has named, such as its history, or else to our own page.
fn without_page(
    app: &AppReport,
    last: Option<Url>,
    request: &HeaderMap,
) -> Result<Response, Failure> {
    let last =
        last.filter(|url| app.exit_code.is_some() && matches!(url.scheme(), "http" | "https"));
    if is_navigation(request) {
        return Ok(Redirect::to(&last.map_or_else(|| format!("/apps/{}", app.id), Into::into))
            .into_response());
    }
    let why = if app.outcome.is_some() { "has ended" } else { "has named no page" };
    let see = last.map(|url| format!("; see {url}")).unwrap_or_default();
    Err(Failure::new(Code::NotFound, format!("the master of {} {why}{see}", app.id)))
}

fn only(names: &str, headers: &HeaderMap) -> HeaderMap {
    let listed =
        headers.iter().filter(|(name, _)| names.split_whitespace().any(|it| it == name.as_str()));
    listed.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// Hadoop's masters serve only the address at which they know the manager.
async fn send(
    manager: Option<SocketAddr>,
    to: SocketAddr,
    request: Request,
) -> io::Result<Response> {
    let socket = if to.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    if let Some(manager) = manager.filter(|manager| manager.is_ipv4() == to.is_ipv4()) {
        // Behind a translator that address is not ours, and the kernel chooses.
        let _ = socket.bind((manager.ip(), 0).into());
    }
    let stream = tokio::time::timeout(CONNECT_TIMEOUT, socket.connect(to)).await??;
    let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.map_err(io::Error::other)?;
    tokio::spawn(connection);
    Ok(sender.send_request(request).await.map_err(io::Error::other)?.map(Body::new))
}

fn rewritten(body: Body, mut rewriter: Rewriter) -> Body {
    let pieces = body.into_data_stream().map(Some).chain(stream::iter([None]));
    Body::from_stream(
        pieces.map(move |piece| piece.transpose().map(|it| rewriter.push(it.as_deref()))),
    )
}
