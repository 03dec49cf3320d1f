//! `creel login` and `creel logout`, and the commands about tokens.

mod authority;
mod issue;
mod join;
pub mod kerberos;
mod tokens;
pub mod web;

pub use authority::authority;
pub use issue::Issue;
pub use join::join;
pub use tokens::Command;

use crate::cluster;
use crate::report::{local_time, print_json};
use crate::terminal::say;
use anyhow::{Context, Result};
use creel_client::{Client, Error};
use creel_wire::Code;
use creel_wire::access::{CancelToken, TokenKind, WhoAmI, You};
use creel_wire::login::{Login, Role};
use creel_wire::route::Route;
use serde_json::json;
use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::path::Path;

/// Reads a login from standard input, tries it, and only then saves it. One with no token gets it
/// from a Kerberos ticket, and need be given only once.
pub fn log_in(dir: &Path, json: bool) -> Result<()> {
    let saved = Login::load(dir, Role::User).ok().flatten();
    let login = match saved.filter(|saved| saved.kerberos.is_some()) {
        Some(saved) if io::stdin().is_terminal() || io::stdin().lock().fill_buf()?.is_empty() => {
            Login { token: None, ..saved }
        }
        _ => read_login()?,
    };
    let login = if login.token.is_some() { login } else { kerberos::log_in(dir, &login)? };
    let you = connect(dir, &login)?.call(WhoAmI {})?;
    let file = Role::User.file(dir);
    login.save(dir, Role::User).with_context(|| format!("cannot save {}", file.display()))?;
    if json {
        return Ok(print_json(&describe(&you))?);
    }
    let until = you.token.and_then(|token| match token.kind {
        TokenKind::Login => token.max_ms.zip(Some("at most")),
        _ => token.expires_ms.zip(Some("unless it is renewed")),
    });
    let until = until.map(|(ms, how)| format!(", until {} {how}", local_time(ms)));
    let until = until.unwrap_or_default();
    say(format_args!("logged in to {} as {}{until}", login.managers.join(", "), you.user));
    Ok(())
}

fn read_login() -> io::Result<Login> {
    let mut input = io::stdin().lock();
    if !input.is_terminal() {
        return Login::read(input);
    }
    say("paste the token, and press Enter");
    let mut line = Vec::new();
    input.by_ref().take(1 << 16).read_until(b'\n', &mut line)?;
    Login::read(&line[..])
}

fn connect(dir: &Path, login: &Login) -> creel_client::Result<Client> {
    Client::connect_by(Route::new(dir, Role::User, Some(login.clone())))
}

#[derive(clap::Args)]
pub struct Logout {
    /// Delete the saved login, and leave its token as it is
    #[arg(long)]
    forget: bool,
}

impl Logout {
    /// A login whose token could not be cancelled is kept, so that this can be tried again.
    pub fn run(self, dir: &Path, json: bool) -> Result<()> {
        let file = Role::User.file(dir);
        let cancelled = if self.forget { Vec::new() } else { cancel_saved(dir)? };
        let was_saved = match std::fs::remove_file(&file) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => false,
            gone => gone.map(|()| true).with_context(|| format!("cannot delete {file:?}"))?,
        };
        match json {
            true => print_json(&json!({"logged_out": was_saved, "cancelled": cancelled}))?,
            false if !was_saved => say(format_args!("no login is saved in {}", dir.display())),
            false if cancelled.is_empty() => say("logged out"),
            false => say(format_args!("logged out, and cancelled {}", tokens::named(&cancelled))),
        }
        Ok(())
    }
}

fn cancel_saved(dir: &Path) -> Result<Vec<u64>> {
    const REMEDY: &str = "cannot cancel the token; `creel logout --forget` only deletes it";
    let Some(login) = Login::load(dir, Role::User).context(REMEDY)? else { return Ok(Vec::new()) };
    let Some(id) = login.token.as_ref().map(|token| token.id) else { return Ok(Vec::new()) };
    match connect(dir, &login).and_then(|mut client| client.call(CancelToken { id })) {
        Err(Error::Disconnected(why) | Error::Refused(why))
            if why.code == Code::Unauthenticated =>
        {
            Ok(Vec::new())
        }
        cancelled => cancelled.context(REMEDY),
    }
}

/// Prints whom the cluster takes the user for.
pub fn who_am_i(dir: &Path, json: bool) -> Result<()> {
    let you = cluster::connect(dir)?.call(WhoAmI {})?;
    match json {
        true => Ok(print_json(&describe(&you))?),
        false => Ok(writeln!(io::stdout(), "{}", crate::terminal::printable(&you.user))?),
    }
}

fn describe(You { user, real_user, token, .. }: &You) -> serde_json::Value {
    json!({"user": user, "real_user": real_user, "token": token.as_ref().map(tokens::describe)})
}
