//! The file with the caller's delegation token.

use super::folder::Folder;
use super::settings::Cluster;
use anyhow::{Context, Result};
use creel_client::Client;
use creel_hadoop::credentials::Credentials;
use creel_hadoop::token::{self, Token};
use creel_wire::access::{IssueToken, RenewToken, TokenKind, TokenReport, You};
use creel_wire::login::{Bearer, Login, Role};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const FILE: &str = "token";

/// `dir` stands for the cluster. The file also gets the other tokens that the caller's tools load now.
pub fn save(
    folder: &mut Folder,
    dir: &Path,
    client: &mut Client,
    you: &You,
    cluster: &Cluster,
) -> Result<(PathBuf, TokenReport)> {
    let read = |path: &Path| Credentials::read(&std::fs::read(path).ok()?).ok();
    let saved = read(&folder.private(FILE)).unwrap_or_default();
    let last = saved.tokens.iter().find_map(|(_, token)| token::read_delegation(token).ok());
    let last = last.filter(|_| folder.state.cluster == cluster.started);
    let (bearer, report) = obtain(dir, client, you, last)?;

    let loaded = std::env::var_os("HADOOP_TOKEN_FILE_LOCATION").and_then(|it| read(it.as_ref()));
    let mut credentials = loaded.unwrap_or(saved);
    credentials.tokens.retain(|(_, token)| token::read_delegation(token).is_err());
    // A client looks for the address that it has dialled, or if so set, for the name.
    let addresses = cluster.addresses.iter().map(ToString::to_string);
    let services = BTreeSet::from_iter(addresses.chain(cluster.managers.iter().cloned()));
    let token = token::delegation(&bearer, &report, &Vec::from_iter(services.clone()).join(","));
    for service in services {
        let kind = format!("{} delegation", cluster.webhdfs().to_uppercase());
        credentials
            .tokens
            .push((format!("logs at {service}"), Token { kind, service, ..token.clone() }));
    }
    credentials.add(token);
    folder.state.cluster = cluster.started;
    Ok((folder.put_private(FILE, &credentials.to_bytes())?, report))
}

/// The last token is renewed while it has half its life left, since running clients hold it.
fn obtain(
    dir: &Path,
    client: &mut Client,
    you: &You,
    last: Option<Bearer>,
) -> Result<(Bearer, TokenReport)> {
    // Such a login can get no other token.
    if let Some(report) = you.token.as_ref().filter(|shown| shown.kind == TokenKind::Delegation)
        && let Some(bearer) = Login::load(dir, Role::User)?.and_then(|login| login.token)
    {
        return Ok((bearer, report.clone()));
    }
    let now_ms = creel_wire::units::now_ms();
    if let Some(bearer) = last
        && let Ok(report) = client.call(RenewToken { id: bearer.id })
        && report.owner == you.user
        && report.max_ms.is_some_and(|max_ms| now_ms < max_ms.midpoint(report.issued_ms))
    {
        return Ok((bearer, report));
    }
    let note = "creel hadoop-conf".into();
    let issued =
        client.call(IssueToken { kind: TokenKind::Delegation, note, ..Default::default() })?;
    Ok((issued.login.token.context("the manager has sent no token")?, issued.token))
}
