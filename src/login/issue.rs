//! Making a token, and printing the one command that uses it.

use super::tokens::describe;
use crate::config::value;
use crate::report::{local_time, print_json};
use crate::terminal::say;
use anyhow::{Context, Result};
use creel_client::Client;
use creel_wire::access::{IssueToken, Issued, TokenKind, WhoAmI};
use creel_wire::login::Login;
use serde_json::json;
use std::io::Write;
use std::time::Duration;

/// What `creel admin token` is asked for.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("whom").required(true))]
pub struct Issue {
    /// For joining nodes
    #[arg(long, group = "whom", conflicts_with_all = ["delegation", "renewer", "view_only", "bearer"])]
    agent: bool,
    /// For this user to log in with
    #[arg(long, group = "whom", value_name = "NAME")]
    user: Option<String>,
    /// With no token: it is no secret, and serves those who log in by Kerberos
    #[arg(long, group = "whom", conflicts_with = "Terms")]
    public: bool,
    #[command(flatten)]
    terms: Terms,
}

#[derive(Clone, clap::Args)]
pub struct Terms {
    /// Make a delegation token, for a job or a service: use does not renew it
    #[arg(long)]
    delegation: bool,
    /// Make a delegation token that this user renews, in place of its owner
    #[arg(long, value_name = "NAME")]
    renewer: Option<String>,
    /// Make one that can only read reports and logs, as for a dashboard
    #[arg(long)]
    view_only: bool,
    /// Print only what HTTP's `Authorization: Bearer` takes
    #[arg(long)]
    bearer: bool,
    /// How long it lasts at most, such as 12h or 90d [default: the manager's setting]
    #[arg(long, value_name = "T", value_parser = value::time)]
    life: Option<Duration>,
    /// What it is for, to show in lists
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

impl Issue {
    pub fn run(self, mut client: Client, json: bool) -> Result<()> {
        if self.agent {
            let call = IssueToken { kind: TokenKind::Join, ..self.terms.call() };
            return self.terms.issue(client, call, json);
        } else if !self.public {
            let call = IssueToken { user: self.user, ..self.terms.call() };
            return self.terms.issue(client, call, json);
        }
        let login = client.call(WhoAmI {})?.login.context(Login::NONE_IF_LOCAL)?;
        print(&login, "login", json.then(|| json!({})))
    }
}

impl Terms {
    /// For the caller.
    pub fn call(&self) -> IssueToken {
        let Self { delegation, renewer, view_only, life, note, .. } = self.clone();
        let is_delegation = delegation || renewer.is_some();
        let kind = if is_delegation { TokenKind::Delegation } else { TokenKind::Login };
        let life_ms = life.map(|life| life.as_millis().try_into().unwrap_or(u64::MAX));
        IssueToken { kind, user: None, renewer, life_ms, note: note.unwrap_or_default(), view_only }
    }

    pub fn issue(&self, mut client: Client, call: IssueToken, json: bool) -> Result<()> {
        let Issued { login, token } = client.call(call)?;
        let (id, owner) = (token.id, &token.owner);
        let [expires, max] = [token.expires_ms, token.max_ms].map(|ms| local_time(ms.unwrap_or(0)));
        let (verb, advice) = match token.kind {
            TokenKind::Login => ("login", format!("logs {owner} in. Use renews it, up to {max}")),
            TokenKind::Delegation => {
                ("login", format!("acts as {owner} until {expires}, or if renewed, up to {max}"))
            }
            _ => ("agent --join", format!("joins any number of nodes until {max}; they then stay")),
        };
        if !json {
            say(format_args!("token {id} {advice}.\nKeep it secret: nothing shows it again."));
        }
        let bearer = login.token.as_ref().context("the manager has sent no token")?.to_text();
        if self.bearer && !json {
            return Ok(writeln!(std::io::stdout(), "{bearer}")?);
        }
        let mut described = describe(&token);
        described["bearer"] = bearer.into();
        print(&login, verb, json.then_some(described))
    }
}

/// `echo` is part of every shell, so the token is in no process's arguments.
fn print(login: &Login, verb: &str, json: Option<serde_json::Value>) -> Result<()> {
    let text = login.to_text();
    let command = format!("echo {text} | creel {verb}");
    let Some(mut json) = json else { return Ok(writeln!(std::io::stdout(), "{command}")?) };
    (json["token"], json["command"]) = (text.into(), command.into());
    Ok(print_json(&json)?)
}
