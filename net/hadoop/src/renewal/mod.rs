//! Keeps applications' HDFS delegation tokens alive, and cancels them at the end.
//!
//! A submission's tokens are stored as its payload. Each file system in the settings has a thread,
//! which asks the manager what runs, so it needs no state of its own after a restart or a failover.

mod ledger;
mod namenodes;
mod renewer;
#[cfg(test)]
mod tests;

pub(crate) use renewer::Renewer;

use crate::bounded;
use crate::credentials::Credentials;
use crate::gateway::Gateway;
use crate::records::ContainerLaunchContext;
use crate::token::{HDFS as KIND, Token};
use creel_wire::{AppId, Code, Error};
use prost::Message;

/// Starts a payload that holds a [`Note`]. The digit is the format's version.
const PREFIX: &[u8] = b"hdfs-tokens-1";
/// The most of one application's. A job has one for each file system that it uses.
const MAX_TOKENS: usize = 256;

#[derive(Message)]
struct Note {
    #[prost(message, repeated, tag = "1")]
    tokens: Vec<Token>,
    /// Whether they are to outlast the application.
    #[prost(bool, tag = "2")]
    keep: bool,
}

/// The payload of a submission with this master. `cancel` is whether its tokens end with it.
pub fn payload(master: &ContainerLaunchContext, cancel: bool) -> Result<Vec<u8>, Error> {
    let all = Credentials::read(master.tokens.as_deref().unwrap_or_default())?.tokens;
    let tokens = Vec::from_iter(all.into_iter().map(|(_, token)| token).filter(is_renewable));
    match tokens.len() {
        0 => Ok(Vec::new()),
        1..=MAX_TOKENS => Ok([PREFIX, &Note { tokens, keep: !cancel }.encode_to_vec()].concat()),
        count => {
            let message = format!("{count} HDFS tokens are over the limit of {MAX_TOKENS}");
            Err(Error::new(Code::Limit, message))
        }
    }
}

/// Warns of a token in a payload that nothing will renew.
pub(crate) fn warn_of_unlisted(gateway: &Gateway, app: AppId, payload: &[u8]) {
    let Note { tokens, .. } = Note::read(payload);
    if tokens.is_empty() {
        return;
    }
    let (own, listed) = (gateway.clone(), gateway.config().file_systems.clone());
    let look = move || {
        let listed = Vec::from_iter(listed.iter().map(namenodes::Services::of));
        let is_unlisted = |token: &Token| !listed.iter().any(|services| services.include(token));
        if let Some(Token { service, .. }) = tokens.into_iter().find(is_unlisted) {
            tracing::warn!(
                "nothing will renew the HDFS token of {app} for {:?}; list that file system under \
                 [manager.hadoop.file_systems]",
                &service[..service.floor_char_boundary(256)]
            );
        }
    };
    gateway.spawn(async move { drop(own.blocking(look).await) });
}

/// A job opts out of renewal with a token that names no renewer.
fn is_renewable(token: &Token) -> bool {
    let mut identifier = crate::writable::Reader(&token.identifier);
    let (version, owner, renewer) = (identifier.take(1), identifier.text(), identifier.text());
    token.kind == KIND && version.and(owner).and(renewer).is_ok_and(|name| !name.is_empty())
}

impl Note {
    /// Any application may have any payload, so this too is its user's input.
    fn read(payload: &[u8]) -> Self {
        let note: Option<Self> = payload
            .strip_prefix(PREFIX)
            .and_then(|bytes| bounded::decode(bytes, bounded::USUAL).ok());
        note.filter(|note| note.tokens.len() <= MAX_TOKENS).unwrap_or_default()
    }
}
