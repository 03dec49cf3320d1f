//! The error that one peer sends another.

use serde::{Deserialize, Serialize};

/// What a program should do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// The bytes break the protocol. The connection closes.
    Malformed,
    /// The peer speaks another version of the protocol. The connection closes.
    Version,
    /// A stated limit on size or number was passed.
    Limit,
    /// The caller is unnamed, or its token is forged, expired or used.
    Unauthenticated,
    /// The caller is known, and may not do this.
    Denied,
    /// No such application, queue, node, container or ask.
    NotFound,
    /// Retention has deleted it.
    Expired,
    /// The request is well formed but can never succeed as it stands.
    Invalid,
    /// The session is unknown: register again, then resend what is outstanding.
    Resync,
    /// The attempt or node is over: stop.
    Shutdown,
    /// The attempt is over because its master has unregistered.
    Unregistered,
    /// Try again later.
    Unavailable,
    /// A code from a newer peer.
    #[serde(other)]
    Other,
}

/// A refusal, with a message written for the person who will read it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The kind of refusal.
    pub code: Code,
    /// The cause, and the remedy where there is one.
    pub message: String,
}

impl Error {
    /// An error of the given kind.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    /// A breach of the protocol.
    pub fn malformed(message: impl Into<String>) -> Self {
        Self::new(Code::Malformed, message)
    }
}
