//! The tokens of people, services and agents: checking, renewing and ending them.
//!
//! Each is an id and a random secret that the manager remembers, so it ends the moment that it is
//! cancelled. An expired one is kept while tokens that came from it last, to cancel them by.

mod issue;
mod scope;
mod table;

pub(super) use table::{Token, Tokens};

use super::{Agent, Caller, Central, Command, Proof};
use crate::clock::Now;
use creel_wire::access::{TokenKind, TokenReport, You};
use creel_wire::login::Bearer;
use creel_wire::{Code, Error, User};
use std::net::SocketAddr;
use std::ops::Bound;
use std::time::Duration;

const TOKENS_PER_PAGE: usize = 1000;
/// Expiries are dates, so they are looked at this often in case the clock has been set.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
/// A use renews a login only if that adds this share of its idle time, so few uses need the store.
const RENEWAL_STEPS: u32 = 32;
/// How long a link waits to be opened. It may be left in a terminal or a log.
const LINK_PATIENCE: Duration = Duration::from_secs(15 * 60);

/// The same words serve a wrong secret, so that a stranger learns nothing of which tokens exist.
pub(crate) fn ended(id: u64) -> Error {
    let message = format!(
        "token {id} has expired or been cancelled, or is not this cluster's; \
         `creel admin token` on the manager's machine makes another"
    );
    Error::new(Code::Unauthenticated, message)
}

impl Central {
    /// Names the user who has shown a token. [`Central::hang_up`] must follow in the end.
    pub fn greet_user(
        &mut self,
        bearer: &Bearer,
        address: Option<SocketAddr>,
        now: Now,
    ) -> Result<Caller, Error> {
        let report = &self.check_bearer(bearer, now)?.report;
        let proof = match report.kind {
            TokenKind::Link => Proof::Link(bearer.id),
            TokenKind::Login => Proof::Login(bearer.id),
            TokenKind::Delegation => Proof::Delegation(bearer.id),
            TokenKind::Join | TokenKind::Node => {
                let message = "this token is an agent's; give it to `creel agent --join`";
                return Err(Error::new(Code::Unauthenticated, message));
            }
        };
        let (user, real) = (User::new(&report.owner), report.real_user.clone().map(User::new));
        self.note_use(bearer.id, 1, now);
        Ok(Caller { user, real, proof, address })
    }

    /// A user's connection has closed.
    pub fn hang_up(&mut self, caller: &Caller, now: Now) {
        caller.token().into_iter().for_each(|id| self.note_use(id, -1, now));
    }

    /// Names the agent that has shown a token.
    pub fn greet_agent(&self, bearer: &Bearer, now: Now) -> Result<Agent, Error> {
        match self.check_bearer(bearer, now)?.report.kind {
            TokenKind::Join => Ok(Agent::Enrolling(bearer.id)),
            TokenKind::Node => Ok(Agent::Enrolled(bearer.id)),
            TokenKind::Link | TokenKind::Login | TokenKind::Delegation => {
                let message = "this token is a user's; an agent needs `creel admin token --agent`";
                Err(Error::new(Code::Unauthenticated, message))
            }
        }
    }

    fn check_bearer(&self, bearer: &Bearer, now: Now) -> Result<&Token, Error> {
        let token = self.live_token(bearer.id, now)?;
        (token.secret == bearer.secret).then_some(token).ok_or_else(|| ended(bearer.id))
    }

    pub(super) fn live_token(&self, id: u64, now: Now) -> Result<&Token, Error> {
        let token = self.tokens.table.get(&id);
        token.filter(|token| self.is_live(token, now)).ok_or_else(|| ended(id))
    }

    /// A token that is in use lasts to its maximum: a login with an open connection, or a delegation
    /// token with an unfinished application, whose client may have no way to renew it.
    fn is_live(&self, token: &Token, now: Now) -> bool {
        let TokenReport { id, kind, max_ms, .. } = token.report;
        let is_in_use = || match kind {
            TokenKind::Login => token.connections > 0,
            _ => self.apps.table.values().any(|app| app.token == Some(id) && !app.state.is_over()),
        };
        !token.has_expired(now.unix_ms()) || max_ms > Some(now.unix_ms()) && is_in_use()
    }

    fn note_use(&mut self, id: u64, connections: i32, now: Now) {
        let step = (self.security().login_idle / RENEWAL_STEPS).as_millis() as u64;
        if let Ok(Token { report, .. }) = self.live_token(id, now)
            && report.kind == TokenKind::Login
            && let Some((old, new)) = report.expires_ms.zip(self.renewed_expiry(report, now))
            && new > old + step
        {
            self.tokens.set_expiry(id, new);
        }
        if let Some(token) = self.tokens.table.get_mut(&id) {
            token.connections = token.connections.saturating_add_signed(connections);
        }
    }

    /// When a token would expire if it were renewed now.
    fn renewed_expiry(&self, token: &TokenReport, now: Now) -> Option<u64> {
        let interval = match token.kind {
            TokenKind::Link => LINK_PATIENCE,
            TokenKind::Login => self.security().login_idle,
            TokenKind::Delegation => self.security().delegation_renewal,
            TokenKind::Join | TokenKind::Node => return token.max_ms,
        };
        token.max_ms.min(Some(now.unix_ms().saturating_add(interval.as_millis().max(1) as u64)))
    }

    pub fn renew_token(&mut self, id: u64, now: Now) -> Result<TokenReport, Error> {
        let expired = |_| Error::new(Code::Invalid, format!("token {id} has expired"));
        let token = self.live_token(id, now).map_err(expired)?;
        let expiry = self.renewed_expiry(&token.report, now).filter(|_| token.user().is_some());
        let fixed = || Error::new(Code::Invalid, "an agent's token is never renewed");
        self.tokens.set_expiry(id, expiry.ok_or_else(fixed)?);
        Ok(self.tokens.table[&id].report.clone())
    }

    /// Returns the ids of all that it has ended.
    pub fn cancel_token(&mut self, id: u64) -> Vec<u64> {
        let (mut family, mut next) = (vec![id], 0);
        while let Some(&parent) = family.get(next) {
            family.extend(self.tokens.children(parent));
            next += 1;
        }
        let mut tokens = family.iter().filter_map(|id| self.tokens.table.get(id));
        if tokens.any(|token| token.report.kind == TokenKind::Node) {
            self.suspect_keys();
        }
        family.iter().for_each(|&id| self.tokens.remove(id));
        self.commands.push(Command::TokensEnded(family.clone()));
        family
    }

    pub(super) fn expire_tokens(&mut self, now: Now) {
        let mut ended = Vec::new();
        while let Some(id) = self.tokens.pop_expired(now.unix_ms()) {
            if self.renew_token(id, now).is_err() {
                ended.push(id);
                if self.tokens.children(id).next().is_none() {
                    self.tokens.remove(id);
                }
            }
        }
        if !ended.is_empty() {
            self.commands.push(Command::TokensEnded(ended));
        }
        let sleep = |due: u64| Duration::from_millis(due - now.unix_ms()).min(LONGEST_SLEEP);
        self.tokens.next_look = self.tokens.next_expiry().map(|due| now.uptime + sleep(due));
    }

    pub fn list_tokens(&self, user: &User, after: u64) -> Vec<TokenReport> {
        let (person, later) = (self.person(user), (Bound::Excluded(after), Bound::Unbounded));
        let tokens = self.tokens.table.range(later).map(|(_, token)| token);
        let theirs = tokens.filter(|token| self.may_cancel(&person, token));
        theirs.take(TOKENS_PER_PAGE).map(|token| token.report.clone()).collect()
    }

    pub fn who_is(&self, caller: &Caller) -> You {
        let token = caller.token().and_then(|id| self.tokens.table.get(&id));
        let certificates = self.identity.presence.certificates.as_ref();
        let made = certificates.filter(|all| all.trust.names_roles());
        You {
            certificate: made.and_then(|all| all.manager.chain.first().cloned()),
            user: caller.user.name.clone(),
            real_user: caller.real.as_ref().map(|real| real.name.clone()),
            token: token.map(|token| token.report.clone()),
            login: Some(self.login(None)).filter(|login| login.trust.is_encrypted()),
        }
    }
}
