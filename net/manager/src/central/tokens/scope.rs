//! Callers who have fewer rights than their user: links, view-only tokens and agents' visitors.

use crate::central::{Caller, Central, Proof, UserCall};
use creel_wire::access::TokenKind;
use creel_wire::client::ClientCall as C;
use creel_wire::{Code, Error};

impl Central {
    /// Refuses a call that is beyond what the caller has shown, whoever they are.
    pub(in crate::central) fn check_scope(
        &self,
        caller: &Caller,
        call: &UserCall,
    ) -> Result<(), Error> {
        let token = caller.token().and_then(|id| self.tokens.table.get(&id));
        let is_view_only = token.is_some_and(|token| token.report.view_only);
        let is_link = token.is_some_and(|token| token.report.kind == TokenKind::Link);
        let why = match (caller.proof, call) {
            (Proof::Link(id), _) if !is_link => return Err(super::ended(id)),
            (Proof::Link(_), UserCall::Client(C::IssueToken(_))) => return Ok(()),
            (Proof::Link(_), _) => "a link can only log a browser in",
            (_, UserCall::Client(C::CancelToken(it))) if caller.token() == Some(it.id) => {
                return Ok(());
            }
            (_, UserCall::Client(call)) if only_looks(call) => return Ok(()),
            (Proof::Relayed, _) => "a node's visitor can only look; call the manager",
            _ if is_view_only => "this login can only look",
            _ => return Ok(()),
        };
        Err(Error::new(Code::Denied, why))
    }

    /// Ends the browsers' logins that a manager without TLS has left. While it was gone, any user
    /// of the machine could take its port, and read them from the pages that were still open.
    pub(in crate::central) fn end_fleeting_tokens(&mut self) {
        let fleeting = self.tokens.table.iter().filter(|(_, token)| token.is_fleeting);
        for id in Vec::from_iter(fleeting.map(|(&id, _)| id)) {
            self.cancel_token(id);
        }
    }
}

fn only_looks(call: &C) -> bool {
    matches!(
        call,
        C::GetApp(_)
            | C::GetSummary(_)
            | C::ListApps(_)
            | C::Watch(_)
            | C::Why(_)
            | C::GetLogAccess(_)
    ) || matches!(call, C::ListNodes(_) | C::ListQueues(_) | C::ListManagers(_) | C::WhoAmI(_))
        || matches!(call, C::GetCluster(_) | C::GetTotals(_) | C::GetHistory(_) | C::GetProfile(_))
        || matches!(call, C::ListContainers(_) | C::ListNodeContainers(_) | C::ListQueueTerms(_))
}
