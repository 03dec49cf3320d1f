//! `creel web`: a link that logs its user in to the cluster's pages.

use crate::cluster::connect_running;
use crate::report::{local_time, print_json, time};
use crate::terminal::say;
use anyhow::Result;
use creel_client::Client;
use creel_wire::access::Issued;
use creel_wire::login::Role;
use creel_wire::route::Route;
use serde_json::json;
use std::io::{IsTerminal, Write};
use std::path::Path;

pub fn print_link(dir: &Path, json: bool) -> Result<()> {
    let (url, link, expires_ms) = link(connect_running(dir)?)?;
    if json {
        let expires = time(expires_ms).to_string();
        return Ok(print_json(&json!({"url": url, "link": link, "expires": expires}))?);
    }
    say(format_args!("this link logs you in once, until {}", local_time(expires_ms)));
    Ok(writeln!(std::io::stdout(), "{link}")?)
}

/// For `creel up`, whose folder may hold a login to some other cluster.
pub fn announce(dir: &Path) {
    // Whoever reads a log could use the link.
    if !std::io::stderr().is_terminal() {
        return tracing::info!("`creel web` prints a link to the pages");
    }
    let client = Client::connect_by(Route::new(dir, Role::User, None));
    match client.map_err(Into::into).and_then(link) {
        Ok((_, link, _)) => {
            tracing::info!("open {link} (it works once; `creel web` prints another)")
        }
        Err(why) => tracing::warn!("cannot make a link to the web pages: {why}"),
    }
}

/// The pages' address, the link, and when that expires.
fn link(mut client: Client) -> Result<(String, String, u64)> {
    let Issued { login, token } = client.call(creel_web::link_terms())?;
    let scheme = if login.trust.is_encrypted() { "https" } else { "http" };
    let url = format!("{scheme}://{}", login.managers[0]);
    let link = format!("{url}/{}", creel_web::link_fragment(&login));
    Ok((url, link, token.expires_ms.unwrap_or_default()))
}
