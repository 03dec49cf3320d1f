//! SPNEGO: a Kerberos ticket in a request's `Authorization` header.

use super::credential::authorization;
use crate::server::is_browser;
use crate::{Failure, Site};
use axum::extract::Request;
use axum::http::header::WWW_AUTHENTICATE;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use creel_wire::Code;
use creel_wire::guest::Shown;

/// Checks a request's ticket, if it has one, for the handler's [`Viewer`](crate::Viewer).
pub(crate) async fn negotiated(
    site: &Site,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let Some(ticket) = authorization(request.headers(), "Negotiate") else {
        // A challenge can make a browser ask for a password, so a page gets one only when it logs in.
        let may_challenge = site.settings().keytab.is_some()
            && (!is_browser(request.headers()) || request.uri().path() == super::session::LOGIN);
        let mut response = next.run(request).await;
        if may_challenge && response.status() == StatusCode::UNAUTHORIZED {
            response.headers_mut().append(WWW_AUTHENTICATE, HeaderValue::from_static("Negotiate"));
        }
        return Ok(response);
    };
    let refused = |why: String| Failure::new(Code::Unauthenticated, why);
    let keytab = site.settings().keytab.clone();
    let keytab = keytab.ok_or_else(|| refused("this server has no keytab; use a token".into()))?;
    let ticket =
        BASE64_STANDARD.decode(ticket).map_err(|_| refused("the ticket is not base64".into()))?;
    let check = move || creel_trust::kerberos::negotiate(&keytab, &ticket);
    let checked = tokio::task::spawn_blocking(check).await?;
    let (principal, proof) = checked.map_err(|why| refused(why.to_string()))?;
    request.extensions_mut().insert(Shown::Principal(principal.to_string()));
    let mut response = next.run(request).await;
    if !proof.is_empty() {
        let proof = format!("Negotiate {}", BASE64_STANDARD.encode(proof));
        response.headers_mut().append(WWW_AUTHENTICATE, proof.try_into().expect("it is base64"));
    }
    Ok(response)
}
