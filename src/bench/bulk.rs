//! Many calls, applications and masters at once.

use anyhow::{Context, Result};
use creel_client::{Client, Driver, SessionId, registration};
use creel_wire::call::Call;
use creel_wire::client::{Credentials, Kill, MasterSpec, Submit, Submitted};
use creel_wire::{AppId, Launch, Size};
use std::collections::HashMap;

/// How many calls are made before their answers are read.
pub const WINDOW: usize = 500;
/// About what `creel run` sends, with its environment.
const PAYLOAD_BYTES: usize = 2048;

/// A job like one of `creel run`'s.
pub fn job() -> Submit {
    let launch = Launch { command: vec!["true".into()], ..Launch::default() };
    let master = Some(MasterSpec { launch, size: Size::new(32, 0), ..MasterSpec::default() });
    let payload = vec![b'x'; PAYLOAD_BYTES].into();
    Submit { nonce: fastrand::u64(1..), master, payload, ..Submit::default() }
}

/// Makes every call, even if some are refused.
pub fn call_all<C: Call>(
    client: &mut Client,
    calls: impl Iterator<Item = C>,
) -> Result<Vec<creel_client::Result<C::Reply>>> {
    let (mut calls, mut replies) = (calls.peekable(), Vec::new());
    while calls.peek().is_some() {
        let tickets = calls.by_ref().take(WINDOW).map(|call| client.send(call));
        let tickets = tickets.collect::<Result<Vec<_>, _>>()?;
        replies.extend(tickets.into_iter().map(|ticket| client.receive(ticket)));
    }
    Ok(replies)
}

/// The same, where one refusal fails them all.
pub fn call_each<C: Call>(
    client: &mut Client,
    calls: impl Iterator<Item = C>,
) -> Result<Vec<C::Reply>> {
    Ok(call_all(client, calls)?.into_iter().collect::<Result<_, _>>()?)
}

pub fn kill_all(client: &mut Client, apps: impl Iterator<Item = AppId>) -> Result<()> {
    call_each(client, apps.map(|app| Kill::new(app.to_string()))).map(drop)
}

/// Opens a master's session for each application. `link_of` gets its place in the list and its
/// credentials, and those for which it gives one number share a connection.
pub fn open_sessions(
    apps: Vec<Submitted>,
    link_of: impl Fn(usize, &Credentials) -> usize,
) -> Result<(Driver, Vec<SessionId>)> {
    let (mut driver, mut links, mut sessions) = (Driver::new()?, HashMap::new(), Vec::new());
    for (place, app) in apps.into_iter().enumerate() {
        let credentials = app.credentials.context("the manager gave no credentials")?;
        let link = links
            .entry(link_of(place, &credentials))
            .or_insert_with(|| driver.link(credentials.managers));
        sessions.push(driver.open(*link, registration(credentials.token)));
    }
    Ok((driver, sessions))
}
