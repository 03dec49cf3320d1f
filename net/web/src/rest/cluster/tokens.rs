//! Delegation tokens, in Hadoop's wrapping.

use crate::auth::read_hadoop_token;
use crate::rest::Reply;
use crate::rest::input::Body;
use crate::{Failure, Viewer};
use axum::Json;
use axum::http::HeaderMap;
use creel_hadoop::client::delegation_terms;
use creel_hadoop::token;
use creel_wire::access::{CancelToken, Issued, RenewToken};
use serde::Deserialize;
use serde_json::json;

/// Names the token that a call is about, and not its caller.
const SUBJECT: &str = "Hadoop-YARN-RM-Delegation-Token";

#[derive(Deserialize)]
pub(super) struct Terms {
    #[serde(default)]
    renewer: String,
}

pub(super) async fn issue(viewer: Viewer, Body(terms): Body<Terms>) -> Reply {
    let Issued { login, token } = viewer.call(delegation_terms(&terms.renewer)).await?;
    let bearer = login.token.expect("an issued login has a token");
    Ok(Json(json!({
        "token": token::delegation(&bearer, &token, "").to_url_string(),
        "renewer": token.renewer,
        "owner": token.owner,
        "kind": token::DELEGATION,
        "expiration-time": token.expires_ms,
        "max-validity": token.max_ms,
    })))
}

pub(super) async fn renew(viewer: Viewer, headers: HeaderMap) -> Reply {
    let renewed = viewer.call(RenewToken { id: subject(&viewer, &headers).await? }).await?;
    Ok(Json(json!({ "expiration-time": renewed.expires_ms })))
}

pub(super) async fn cancel(viewer: Viewer, headers: HeaderMap) -> Reply<()> {
    viewer.call(CancelToken { id: subject(&viewer, &headers).await? }).await.map(drop)
}

/// The token's id, once the manager has accepted it. Another cluster's may have the same as ours.
async fn subject(viewer: &Viewer, headers: &HeaderMap) -> Reply<u64> {
    let text = headers
        .get(SUBJECT)
        .ok_or_else(|| Failure::invalid(format!("give the token in {SUBJECT}")))?;
    let bearer = read_hadoop_token(text.as_bytes()).map_err(Failure::about_body)?;
    viewer.try_token(bearer.clone()).await.map(|()| bearer.id).map_err(Failure::about_body)
}
