//! A browser's login: a token in its storage, which `session.js` sends with each call.
//!
//! It is no cookie, since every port of a host is sent those, and users run servers of their own there.

use super::Credential;
use crate::{Failure, Site, Viewer};
use axum::extract::State;
use axum::http::{header::CONTENT_TYPE, request::Parts};
use axum::routing::{get, post};
use axum::{Json, Router};
use creel_wire::access::{CancelToken, IssueToken, TokenKind};
use creel_wire::guest::Host;
use creel_wire::login::Login;
use serde_json::{Value, json};
use std::time::Duration;

pub(super) const LOGIN: &str = "/auth/login";
/// A node can read the token that its page is given, so that one is short, and only looks.
const NODE_VISIT: Duration = Duration::from_secs(3600);

pub(crate) fn routes(host: Host) -> Router<Site> {
    if host == Host::Standby {
        return Router::new();
    }
    let script = ([(CONTENT_TYPE, "text/javascript; charset=utf-8")], include_str!("session.js"));
    Router::new()
        .route("/auth/session.js", get(script))
        .route("/auth/session", get(describe).delete(log_out))
        .route(LOGIN, post(log_in))
        .route("/auth/node-link", post(link_to_node))
}

/// The call that gets a link for its caller.
pub fn link_terms() -> IssueToken {
    IssueToken { kind: TokenKind::Link, note: "a browser".into(), ..IssueToken::default() }
}

/// What makes any page's address a link with this token. Browsers send it to no server.
pub fn link_fragment(link: &Login) -> String {
    format!("#login={}", bearer_text(link))
}

fn bearer_text(login: &Login) -> String {
    login.token.as_ref().map(|token| token.to_text()).unwrap_or_default()
}

async fn describe(viewer: Viewer) -> Json<Value> {
    Json(json!({ "user": viewer.user(), "view_only": viewer.is_view_only() }))
}

/// Trades a link, a ticket or a pasted token for a browser's own. A link can do nothing else, and
/// so makes no viewer.
async fn log_in(State(site): State<Site>, request: Parts) -> Result<Json<Value>, Failure> {
    let caller = Credential::of(&request)?;
    // This spends a link. For anything else it gets one, which is then spent.
    let trade = |caller| site.with(caller, |client| client.call(link_terms()));
    let mut issued = trade(caller.clone()).await?;
    if issued.token.kind == TokenKind::Link {
        let link = issued.login.token.expect("an issued login has a token");
        issued = trade(caller.holding(link)).await?;
    }
    Ok(Json(json!({ "token": bearer_text(&issued.login), "user": issued.token.owner })))
}

async fn log_out(viewer: Viewer) -> Result<(), Failure> {
    if let Some(token) = &viewer.credential().token {
        viewer.call(CancelToken { id: token.id }).await?;
    }
    Ok(())
}

async fn link_to_node(viewer: Viewer) -> Result<Json<Value>, Failure> {
    let (life_ms, note) = (Some(NODE_VISIT.as_millis() as u64), "a node's page".into());
    let issued = viewer.call(IssueToken { view_only: true, life_ms, note, ..link_terms() }).await?;
    Ok(Json(json!({ "fragment": link_fragment(&issued.login) })))
}
