//! How Hadoop's own HTTP clients, such as `yarn logs`, are named. They send no token.

use crate::server::{Local, is_browser, parameter};
use axum::extract::Request;
use axum::http::header::{AUTHORIZATION, COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, Uri};
use axum::middleware::Next;
use axum::response::{AppendHeaders, IntoResponse, Response};
use creel_wire::guest::{Shown, peer};
use url::form_urlencoded;

const NAME_COOKIE: &str = "hadoop.auth";
/// What a reverse proxy adds. Its callers are not whoever runs it.
const RELAY_HEADERS: [&str; 4] = ["forwarded", "via", "x-forwarded-for", "x-real-ip"];

/// Lets the kernel name a caller on this machine, for the paths that lead to logs. A browser is
/// never named so, since it calls for any page that its user opens.
pub(crate) async fn named_by_kernel(mut request: Request, next: Next) -> Response {
    let headers = request.headers();
    let is_direct = !is_browser(headers)
        && !headers.contains_key(AUTHORIZATION)
        && !RELAY_HEADERS.iter().any(|&name| headers.contains_key(name));
    if let Some(Local(socket)) = request.extensions().get().filter(|_| is_direct).cloned()
        && let Ok(Ok(uid)) = tokio::task::spawn_blocking(move || peer::uid(&socket)).await
    {
        request.extensions_mut().insert(Shown::Uid(uid));
    }
    next.run(request).await
}

/// Answers the `OPTIONS` with which they begin. Only that has their name, so a cookie is to repeat
/// it. It proves nothing, and counts for what `user.name` does.
pub(crate) fn greet(uri: &Uri) -> Response {
    let cookie = parameter(uri, "user.name").map(|name| {
        let value =
            form_urlencoded::Serializer::new(String::new()).append_pair("u", &name).finish();
        (SET_COOKIE, format!("{NAME_COOKIE}=\"{value}\"; Path=/; HttpOnly"))
    });
    AppendHeaders(cookie).into_response()
}

/// The name that the cookie of [`greet`] repeats.
pub(super) fn claimed_name(headers: &HeaderMap) -> Option<String> {
    let cookies = headers.get(COOKIE).filter(|_| !is_browser(headers))?.to_str().ok()?.split(';');
    let mut cookies = cookies.filter_map(|cookie| cookie.trim().split_once('='));
    let (_, value) = cookies.find(|&(name, _)| name == NAME_COOKIE)?;
    let (key, name) = form_urlencoded::parse(value.trim_matches('"').as_bytes()).next()?;
    (key == "u").then(|| name.into_owned())
}
