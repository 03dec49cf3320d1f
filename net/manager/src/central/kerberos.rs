//! What a principal may become.

use super::Central;
use creel_trust::kerberos::{Acceptor, Mapped, Principal, Rules};
use creel_wire::access::{IssueToken, TokenKind};
use creel_wire::login::kerberos::Kerberos;
use creel_wire::{Code, Error, User};
use std::sync::Arc;

impl Central {
    /// What checks tickets, and the rules as the last refresh left them.
    pub fn kerberos(&self) -> Result<(&Acceptor, &Arc<Rules>), Error> {
        let rules = self.queues.config().kerberos.as_ref().map(|settings| &settings.rules);
        self.identity.presence.acceptor.as_ref().zip(rules).ok_or_else(|| {
            let message = "this manager has no [manager.kerberos]; ask its admin for a token";
            Error::new(Code::Unauthenticated, message)
        })
    }

    /// What the public login says of Kerberos.
    pub(super) fn kerberos_offer(&self) -> Option<Kerberos> {
        let written = &self.config.kerberos.as_ref()?.principal;
        let name = written.split_once('@').map_or(&**written, |(name, _)| name);
        let realm = self.identity.presence.acceptor.as_ref()?.principal().realm();
        Some(Kerberos { principal: format!("{name}@{realm}"), ..Kerberos::default() })
    }

    /// Privilege takes an outright rule, or whoever can add principals could take over the cluster.
    pub fn principals_user(
        &self,
        principal: &Principal,
        mapped: &Mapped,
        expected: Option<String>,
    ) -> Result<User, Error> {
        let user = User::checked(&mapped.user)?;
        if self.is_privileged(&user) && !mapped.is_outright {
            let message = format!(
                "{principal} would be {0}, which takes a rule that ends in s/.*/{0}/",
                user.name
            );
            return Err(Error::new(Code::Denied, message));
        }
        if let Some(expected) = expected.map(|name| User::checked(&name)).transpose()?
            && expected != user
        {
            let [was, is] = [expected.name, user.name];
            let message =
                format!("the login is {was}'s and the ticket {is}'s; `creel login` changes user");
            return Err(Error::new(Code::Denied, message));
        }
        Ok(user)
    }

    /// The token that a ticket gets. It is a login, so that its holder may be a proxy user, but as
    /// short as a delegation token, so that the KDC soon has its say again.
    pub fn ticket_terms(&self, principal: &Principal) -> IssueToken {
        let life = self.security().delegation_life.min(self.security().login_life);
        let mut note = principal.to_string();
        note.truncate(note.floor_char_boundary(crate::limits::MAX_NAME_BYTES));
        let life_ms = Some(life.as_millis() as u64);
        IssueToken { kind: TokenKind::Login, life_ms, note, ..IssueToken::default() }
    }
}
