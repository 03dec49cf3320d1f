//! Making tokens. Who may ask for which is in `access`.

use super::Token;
use crate::central::{Caller, Central, Proof};
use crate::clock::{Now, span};
use crate::limits::{MAX_NAME_BYTES, MAX_TOKENS, MAX_USER_TOKENS, within};
use creel_wire::access::{Enroll, IssueToken, Issued, TokenKind, TokenReport};
use creel_wire::login::{Bearer, Login};
use creel_wire::token::Secret;
use creel_wire::{Code, Error, User};
use std::time::Duration;

/// Longer than anyone means, and still a date.
const LONGEST_LIFE: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

impl Central {
    /// `secret` is fresh from the system's random source.
    pub fn issue_token(
        &mut self,
        caller: &Caller,
        call: IssueToken,
        secret: Secret,
        now: Now,
    ) -> Result<Issued, Error> {
        if let Proof::Link(id) = caller.proof {
            return self.redeem_link(id, secret, now);
        }
        let IssueToken { kind, user, renewer, life_ms, note, view_only } = call;
        within("the bytes in a token's note", note.len(), MAX_NAME_BYTES)?;
        let invalid = |message: &str| Err(Error::new(Code::Invalid, message));
        let settings = self.security();
        let usual = match kind {
            TokenKind::Node => return invalid("a node gets its token by joining"),
            TokenKind::Join if user.is_some() => return invalid("a join token names no user"),
            TokenKind::Join if !self.identity.presence.trust().is_encrypted() => {
                return invalid(Login::NONE_IF_LOCAL);
            }
            TokenKind::Join | TokenKind::Login | TokenKind::Link if renewer.is_some() => {
                return invalid("only a delegation token has a renewer");
            }
            TokenKind::Join => settings.join_life,
            TokenKind::Login => settings.login_life,
            TokenKind::Link => settings.delegation_life.min(settings.login_life),
            TokenKind::Delegation => settings.delegation_life,
        };
        let life = life_ms.map_or(usual, Duration::from_millis);
        if life.is_zero() {
            return invalid("a token with no life would be of no use");
        } else if life > usual && self.check_admin(&caller.user).is_err() {
            let message = format!("only an admin may have a token last over {}", span(usual));
            return Err(Error::new(Code::Limit, message));
        }
        let checked = |name: Option<String>| name.map(|name| User::checked(&name)).transpose();
        let owner = checked(user)?.unwrap_or_else(|| caller.user.clone());
        let renewer = checked(renewer)?.unwrap_or_else(|| owner.clone());

        let shown = caller.token().and_then(|id| self.tokens.table.get(&id));
        let max_ms = (now.unix_ms() + life.min(LONGEST_LIFE).as_millis() as u64)
            .min(shown.and_then(|shown| shown.report.max_ms).unwrap_or(u64::MAX));
        let is_users = kind != TokenKind::Join;
        // What an admin hands to others must outlast the admin's own logging out.
        let parent = caller.token().filter(|_| is_users && owner == caller.user);
        if is_users {
            let theirs = self.tokens.count(Some(&owner.name)) + 1;
            within(&format!("{}'s tokens", owner.name), theirs, MAX_USER_TOKENS)?;
        }
        if is_users && !self.is_privileged(&caller.user) {
            let all = self.tokens.table.len() - self.tokens.count(None) + 1;
            within("users' tokens", all, MAX_TOKENS)?;
        }
        let report = TokenReport {
            kind,
            owner: if is_users { owner.name } else { String::new() },
            renewer: is_users.then_some(renewer.name),
            real_user: caller.real.as_ref().map(|real| real.name.clone()),
            issuer: caller.real.as_ref().unwrap_or(&caller.user).name.clone(),
            parent,
            note,
            view_only,
            max_ms: Some(max_ms),
            ..TokenReport::default()
        };
        self.add_token(report, secret, now)
    }

    /// Makes a link the login that it stands for. What was in the address bar then opens nothing.
    fn redeem_link(&mut self, id: u64, secret: Secret, now: Now) -> Result<Issued, Error> {
        let link = self.live_token(id, now)?.report.clone();
        let login = TokenReport { kind: TokenKind::Login, ..link };
        let expiry = self.renewed_expiry(&login, now).expect("a user's token has a maximum");
        self.tokens.set_expiry(id, expiry);
        let token = self.tokens.table.get_mut(&id).expect("it is live");
        (token.report.kind, token.secret) = (login.kind, secret);
        let token = token.report.clone();
        Ok(Issued { login: self.login(Some(Bearer { id, secret })), token })
    }

    /// Makes a node's own token, for an agent that has shown the join token `parent`.
    pub fn enroll(
        &mut self,
        parent: u64,
        call: Enroll,
        secret: Secret,
        now: Now,
    ) -> Result<Issued, Error> {
        within("the bytes in the node's name", call.node.len(), MAX_NAME_BYTES)?;
        let issuer = self.live_token(parent, now)?.report.issuer.clone();
        let (kind, owner, parent) = (TokenKind::Node, call.node, Some(parent));
        self.add_token(
            TokenReport { kind, owner, issuer, parent, ..Default::default() },
            secret,
            now,
        )
    }

    fn add_token(
        &mut self,
        report: TokenReport,
        secret: Secret,
        now: Now,
    ) -> Result<Issued, Error> {
        if let Some(full) = &self.saving.blocked {
            return Err(Error::new(full.code, "no token can be made while the store is full"));
        }
        let (id, issued_ms) = (self.tokens.last_id + 1, now.unix_ms());
        let login = self.login(Some(Bearer { id, secret }));
        let report = TokenReport { id, issued_ms, ..report };
        let report = TokenReport { expires_ms: self.renewed_expiry(&report, now), ..report };
        let is_fleeting = report.kind == TokenKind::Link && !login.trust.is_encrypted();
        let token = Token { report: report.clone(), secret, is_fleeting, connections: 0 };
        if token.user().is_none() {
            within("agents' tokens", self.tokens.count(None) + 1, MAX_TOKENS)?;
        }
        self.tokens.insert(token);
        self.tokens.changed.insert(id);
        Ok(Issued { login, token: report })
    }
}
