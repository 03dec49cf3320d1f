//! Logging in with Kerberos: two calls, on a TLS connection that serves nothing else.

use crate::call::Call;
use crate::frame::Kind;
use crate::hello::Hello;
use crate::login::Bearer;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// The largest body of an [`Authenticate`]. Active Directory's tickets stay under 64 KiB.
pub const MAX_TICKET_BYTES: usize = 96 << 10;

/// The part of a [`Login`](crate::login::Login) that lets a ticket get its token.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Kerberos {
    /// The managers' principal, in which `_HOST` is any host. No manager is given a ticket for
    /// another, which it could show to that service.
    pub principal: String,
    /// Whose the token is, if there is one.
    pub user: Option<String>,
    /// When half its life is over, in milliseconds since 1970.
    pub stale_ms: u64,
}

/// The hello of a caller who has a ticket and no token. Its answer is the manager's principal.
#[derive(Clone, Copy, Debug)]
pub struct Negotiate;

impl From<Negotiate> for Hello {
    fn from(_: Negotiate) -> Self {
        Self::Kerberos
    }
}

impl Call for Negotiate {
    const KIND: Kind = Kind::Hello;
    type Envelope = Hello;
    type Reply = String;
}

/// The one call that may follow [`Negotiate`].
#[derive(Clone, Serialize, Deserialize)]
pub struct Authenticate {
    /// GSSAPI's first token, bound to [`Hub::binding`](crate::hub::Hub::binding).
    pub ticket: ByteBuf,
    /// If it is given, a ticket of any other user gets no token.
    pub user: Option<String>,
}

impl Call for Authenticate {
    const KIND: Kind = Kind::Hello;
    type Envelope = Self;
    type Reply = Authenticated;
}

/// What a good ticket gets.
#[derive(Clone, Serialize, Deserialize)]
pub struct Authenticated {
    /// GSSAPI's answer, by which the manager proves itself.
    pub proof: ByteBuf,
    /// The user that the caller is.
    pub user: String,
    /// That user's token.
    pub token: Bearer,
    /// How long it lasts at most.
    pub life_ms: u64,
}
