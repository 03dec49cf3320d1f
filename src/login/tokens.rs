//! `creel token`: a user's own tokens, and for an admin, everyone's.

use super::issue::Terms;
use crate::cluster::connect_running;
use crate::report::{local_time, or_dash, print_json, print_list, time, word};
use crate::terminal::say;
use anyhow::Result;
use creel_client::Client;
use creel_wire::access::{CancelToken, ListTokens, RenewToken, TokenReport};
use serde_json::{Value, json};
use std::path::Path;

/// More ids than this are counted instead.
const MOST_NAMED: usize = 10;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List your tokens, or if you are an admin, all
    List,
    /// Make a token for yourself, to use on another machine or in a script
    New(Terms),
    /// Put off a token's expiry, up to its maximum life
    Renew(Id),
    /// End a token, those that came from it, and their connections
    Cancel(Id),
}

#[derive(clap::Args)]
pub struct Id {
    /// The token's number, as `creel token list` shows it
    // Parsed here, since the parser's own error would repeat a token that was given by mistake.
    id: String,
}

impl Id {
    fn number(&self) -> Result<u64> {
        let remedy = "give the token's number, as `creel token list` shows it";
        self.id.parse().map_err(|_| anyhow::anyhow!(remedy))
    }
}

impl Command {
    pub fn run(self, dir: &Path, json: bool) -> Result<()> {
        let mut client = connect_running(dir)?;
        match self {
            Self::List => list(client, json)?,
            Self::New(terms) => terms.issue(client, terms.call(), json)?,
            Self::Renew(id) => match client.call(RenewToken { id: id.number()? })? {
                token if json => print_json(&describe(&token))?,
                token => say(format_args!("token {} expires {}", token.id, date(token.expires_ms))),
            },
            Self::Cancel(id) => match client.call(CancelToken { id: id.number()? })? {
                ids if json => print_json(&json!({"cancelled": ids}))?,
                ids => say(format_args!("cancelled {}", named(&ids))),
            },
        }
        Ok(())
    }
}

fn list(mut client: Client, json: bool) -> Result<()> {
    let mut tokens = Vec::<TokenReport>::new();
    loop {
        match client.call(ListTokens { after: tokens.last().map_or(0, |last| last.id) })? {
            page if page.is_empty() => break,
            page => tokens.extend(page),
        }
    }
    if json {
        return Ok(print_json(&tokens.iter().map(describe).collect())?);
    }
    let row = |token: TokenReport| {
        let TokenReport { id, kind, owner, issuer, parent, expires_ms, max_ms, note, .. } = token;
        let parent = parent.map(|id| id.to_string()).unwrap_or_default();
        let [expires, max] = [expires_ms, max_ms].map(date);
        let kind = word(kind) + if token.view_only { " (view)" } else { "" };
        [id.to_string(), kind, owner, issuer, parent, expires, max, note].map(or_dash)
    };
    let header = ["ID", "KIND", "OWNER", "ISSUER", "FROM", "EXPIRES", "MAXIMUM", "NOTE"];
    Ok(print_list(header, tokens.into_iter().map(row))?)
}

fn date(ms: Option<u64>) -> String {
    ms.map_or_else(|| "never".into(), local_time)
}

pub fn named(ids: &[u64]) -> String {
    match ids {
        [id] => format!("token {id}"),
        [id, rest @ ..] if rest.len() > MOST_NAMED => {
            format!("token {id} and the {} that came from it", rest.len())
        }
        _ => format!("tokens {}", Vec::from_iter(ids.iter().map(u64::to_string)).join(", ")),
    }
}

pub fn describe(token: &TokenReport) -> Value {
    let date = |ms: Option<u64>| ms.map(|ms| time(ms).to_string());
    json!({
        "id": token.id,
        "kind": token.kind,
        "owner": token.owner,
        "renewer": token.renewer,
        "real_user": token.real_user,
        "issuer": token.issuer,
        "parent": token.parent,
        "note": token.note,
        "view_only": token.view_only,
        "issued": date(Some(token.issued_ms)),
        "expires": date(token.expires_ms),
        "maximum": date(token.max_ms),
    })
}
