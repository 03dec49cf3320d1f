//! `/proxy/APP/`: the page that a master serves, for those who may view its application.
//!
//! That page is its owner's code, on the address whose storage has the viewer's login. So it is
//! served in a sandbox, which has no storage and shows no login. A browser first trades its login
//! for a pass to that one page, which then starts every path: `/pass/PASS/proxy/APP/`.

mod aim;
mod forward;
mod passes;
mod rewrite;

use crate::rest::app_id;
use crate::server::{Peer, is_browser, is_navigation};
use crate::{Failure, Site, Viewer};
use axum::extract::{FromRequestParts, Path, Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::{Method, Uri};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{any, get, post};
use axum::{Extension, Json, Router};
use creel_wire::client::{AppReport, GetSummary};
use creel_wire::guest::Host;
use creel_wire::{AppId, Code};
use forward::Place;
use passes::Passes;
use serde_json::{Value, json};

/// Starts the paths that a sandboxed page calls. They take no login, so any site may call them.
pub(crate) const PASS: &str = "/pass/";
/// Marks the proxy's own requests.
pub(crate) const VIA: &str = "1.1 creel";

pub(crate) fn routes(host: Host) -> Router<Site> {
    if host != Host::Manager {
        return Router::new();
    }
    let script = |text| {
        let kind = (CONTENT_TYPE.as_str(), "text/javascript; charset=utf-8");
        get(([kind, ("cross-origin-resource-policy", "cross-origin")], text))
    };
    Router::new()
        .route("/proxy/{*rest}", any(directly))
        .route("/auth/pass/{app}", post(issue_pass))
        .route("/auth/doorway.js", script(include_str!("doorway.js")))
        .route("/pass/{pass}/proxy/{*rest}", any(by_pass))
        .route(rewrite::STORAGE, script(include_str!("storage.js")))
        .layer(Extension(Passes::new()))
}

/// The application in a path that starts with `/proxy/`, and what follows it with the query.
fn split(path: &str) -> Result<(AppId, &str), Failure> {
    let path = path.strip_prefix("/proxy/").unwrap_or(path);
    // A master sends those who have called it directly to this form.
    let path = path.strip_prefix("redirect/").unwrap_or(path);
    let (app, rest) = path.split_at(path.find(['/', '?']).unwrap_or(path.len()));
    Ok((app_id(app)?, rest))
}

fn whole(uri: &Uri) -> String {
    uri.path_and_query().map(ToString::to_string).unwrap_or_default()
}

/// Whether a master may take a request as an order. Spark kills a job for a GET with a query.
fn may_be_order(method: &Method, uri: &Uri) -> bool {
    !method.is_safe() || uri.query().is_some()
}

async fn viewable(viewer: &Viewer, app: AppId) -> Result<AppReport, Failure> {
    let app = viewer.call(GetSummary { app: app.to_string() }).await?;
    if app.is_censored {
        return Err(Failure::new(
            Code::Denied,
            format!("you may not view {}, which is {}'s", app.id, app.user),
        ));
    }
    Ok(app)
}

async fn directly(State(site): State<Site>, request: Request) -> Result<Response, Failure> {
    let (mut parts, body) = request.into_parts();
    let path = whole(&parts.uri);
    let (app, rest) = split(&path)?;
    if is_browser(&parts.headers) && !parts.headers.contains_key(AUTHORIZATION) {
        // Even our own link takes a click, since another master's redirect comes from this origin.
        let is_typed = parts.headers.get("sec-fetch-site").is_some_and(|it| it == "none");
        let must_ask = !is_typed && may_be_order(&parts.method, &parts.uri);
        let page = include_str!("doorway.html").replace("{app}", &app.to_string());
        return Ok(Html(page.replace("{ask}", &must_ask.to_string())).into_response());
    }
    let viewer = Viewer::from_request_parts(&mut parts, &site).await?;
    let place = Place { app: viewable(&viewer, app).await?, pass: None, rest };
    forward::forward(&site, &viewer, place, Request::from_parts(parts, body)).await
}

async fn issue_pass(
    viewer: Viewer,
    Extension(passes): Extension<Passes>,
    Path(app): Path<String>,
) -> Result<Json<Value>, Failure> {
    let app = viewable(&viewer, app_id(&app)?).await?;
    let pass = passes.issue(viewer.user(), viewer.credential().clone(), app.id)?;
    Ok(Json(json!({ "prefix": format!("{PASS}{pass}") })))
}

async fn by_pass(
    State(site): State<Site>,
    Extension(passes): Extension<Passes>,
    request: Request,
) -> Result<Response, Failure> {
    let whole = whole(request.uri());
    let (pass, path) = whole[PASS.len()..].split_at(whole[PASS.len()..].find('/').unwrap_or(0));
    let ((app, rest), [_, from]) = (split(path)?, Peer::of(request.extensions()).ends);
    let viewer = match passes.holder(pass, app, from.ip()) {
        Some(credential) => Viewer::new(&site, request.extensions(), credential).await,
        None => {
            Err(Failure::new(Code::Unauthenticated, "this page's pass has ended; load it again"))
        }
    };
    match viewer {
        Err(_) if is_navigation(request.headers()) => Ok(Redirect::to(path).into_response()),
        Ok(_) if request.method() == Method::OPTIONS => Ok(forward::preflight()),
        viewer => {
            let viewer = viewer?;
            let place = Place { app: viewable(&viewer, app).await?, pass: Some(pass), rest };
            forward::forward(&site, &viewer, place, request).await
        }
    }
}
