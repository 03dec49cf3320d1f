//! A web server's side: the token of HTTP's `Negotiate`.

use super::acceptor::{admit, keys};
use super::gssapi::{Name, Session};
use super::library::Oid;
use super::{Error, Principal};
use std::path::Path;

/// Checks a ticket for any `HTTP/HOST` in the keytab, whether bare or wrapped in SPNEGO. Gives its
/// holder, and the answer to send back.
pub fn negotiate(keytab: &Path, token: &[u8]) -> Result<(Principal, Vec<u8>), Error> {
    let keys = keys(keytab, || Name::of_service("HTTP"), &[Oid::KERBEROS, Oid::SPNEGO])?;
    let mut session = Session::new();
    let accepted = session.accept(&keys, None, token);
    let named = accepted.and_then(|(name, answer)| Ok((admit(&session, &name)?, answer)));
    named.map_err(|error| error.during("the ticket is refused"))
}
