//! Delegation tokens.

use super::messages::{OneToken, Renewed, TokenRequest};
use crate::gateway::Call;
use crate::records::Empty;
use crate::{Exception, token};
use creel_wire::access::{CancelToken, IssueToken, RenewToken, TokenKind};

/// The call for a token with this renewer, whom clients name by its Kerberos principal.
pub fn delegation_terms(renewer: &str) -> IssueToken {
    let renewer = renewer.split(['/', '@']).next().filter(|name| !name.is_empty());
    let (kind, renewer) = (TokenKind::Delegation, renewer.map(String::from));
    IssueToken { kind, renewer, ..IssueToken::default() }
}

pub(super) async fn issue(call: &Call, request: TokenRequest) -> Result<OneToken, Exception> {
    let issued = call.native(delegation_terms(&request.renewer)).await?;
    let bearer = issued.login.token.ok_or_else(|| Exception::yarn("no token was issued"))?;
    // The client fills in the service.
    Ok(OneToken { token: token::delegation(&bearer, &issued.token, "") })
}

pub(super) async fn renew(call: &Call, request: OneToken) -> Result<Renewed, Exception> {
    let renewed = call.native(RenewToken { id: genuine(call, &request).await? }).await?;
    Ok(Renewed { expires_ms: renewed.expires_ms.unwrap_or(i64::MAX as u64) })
}

pub(super) async fn cancel(call: &Call, request: OneToken) -> Result<Empty, Exception> {
    call.native(CancelToken { id: genuine(call, &request).await? }).await?;
    Ok(Empty {})
}

/// The token's id, once the manager has accepted it. Another cluster's may have the same as ours.
async fn genuine(call: &Call, OneToken { token }: &OneToken) -> Result<u64, Exception> {
    let bearer = token::read_delegation(token)?;
    let (id, hello) = (bearer.id, creel_wire::hello::Hello::RemoteClient(bearer));
    call.gateway.open(call.caller.visitor.clone(), hello).await?;
    Ok(id)
}
