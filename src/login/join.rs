//! `creel agent --join`: trading a join token for the node's own.

use super::read_login;
use crate::terminal::say;
use anyhow::{Context, Result, ensure};
use creel_client::Client;
use creel_wire::access::Enroll;
use creel_wire::login::{Login, Role};
use creel_wire::route::Route;
use std::path::Path;

/// Saves a token for the node with this name. A script may run this at every boot, so a node that
/// has joined the cluster before goes on with its own token when it cannot get a new one.
pub fn join(dir: &Path, node: &str) -> Result<()> {
    let given = read_login().context("cannot read the join token from stdin")?;
    ensure!(given.token.is_some(), "this has no token; `creel admin token --agent` makes one");
    let route = Route::new(dir, Role::Agent, Some(given.clone()));
    let enroll = |mut client: Client| client.call(Enroll { node: node.into() });
    match Client::connect_by(route).and_then(enroll) {
        // The addresses that have just worked are the ones to keep.
        Ok(own) => Login { token: own.token, ..given }
            .save(dir, Role::Agent)
            .with_context(|| format!("cannot keep the token in {dir:?}")),
        Err(cause) => {
            let saved = Login::load(dir, Role::Agent)?;
            if saved.is_none_or(|saved| saved.trust != given.trust) {
                return Err(cause).context("cannot join");
            }
            say(format_args!("going on with this node's own token, since: {cause}"));
            Ok(())
        }
    }
}
