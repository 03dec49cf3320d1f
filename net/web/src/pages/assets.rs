//! The files of `assets/`, which are built into the program.

use crate::{Failure, Site};
use axum::extract::{Path, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::{Html, IntoResponse};
use creel_wire::Code;
use creel_wire::guest::Host;

macro_rules! files {
    ($($path:literal,)*) => { &[$(($path, include_str!(concat!("../../assets/", $path)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "app/address.js",
    "app/api.js",
    "app/frame.css",
    "app/frame.js",
    "app/login.js",
    "app/main.js",
    "app/routes.js",
    "app/states.css",
    "app/states.js",
    "app/theme.js",
    "icon.svg",
    "kit/chart.js",
    "kit/dom.js",
    "kit/format.js",
    "kit/kit.css",
    "kit/parts.js",
    "kit/plot.css",
    "kit/plot.js",
    "kit/scale.js",
    "pages/agent.js",
    "pages/app.js",
    "pages/apps.js",
    "pages/logs.js",
    "pages/node.js",
    "pages/nodes.js",
    "pages/overview.js",
    "pages/pages.css",
    "pages/profile.js",
    "pages/queues.js",
    "widgets/app-header.js",
    "widgets/app-table.js",
    "widgets/blocks.css",
    "widgets/containers.js",
    "widgets/controls.css",
    "widgets/controls.js",
    "widgets/counts.js",
    "widgets/heat-map.js",
    "widgets/icon.js",
    "widgets/log-lines.js",
    "widgets/log-view.css",
    "widgets/log-view.js",
    "widgets/timeline.js",
    "widgets/tones.css",
];

pub(super) async fn shell(State(site): State<Site>) -> Html<String> {
    let host = if site.host() == Host::Agent { "agent" } else { "manager" };
    // Otherwise each level of imports would cost a round trip.
    let scripts = FILES.iter().map(|(path, _)| path).filter(|path| path.ends_with(".js"));
    let preloads =
        scripts.map(|path| format!(r#"<link rel="modulepreload" href="/assets/{path}">"#));
    let page = include_str!("../../assets/index.html").replace("{host}", host);
    Html(page.replace("<!-- preloads -->", &String::from_iter(preloads)))
}

pub(super) async fn file(Path(path): Path<String>) -> Result<impl IntoResponse, Failure> {
    let missing = || Failure::new(Code::NotFound, format!("there is no asset {path}"));
    let &(_, text) = FILES.iter().find(|(name, _)| *name == path).ok_or_else(missing)?;
    let kind = match path.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        _ => "image/svg+xml",
    };
    Ok(([(CONTENT_TYPE, kind)], text))
}
