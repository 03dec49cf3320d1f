//! What two sides share once they know each other.

use super::gssapi::Session;
use super::{Error, Principal};

/// The other side's proven name, and a key that only the two know.
#[derive(Debug)]
pub struct Context {
    session: Session,
    peer: Principal,
}

impl Context {
    pub(super) fn new(session: Session, peer: Principal) -> Self {
        Self { session, peer }
    }

    /// Who the other side is.
    pub fn peer(&self) -> &Principal {
        &self.peer
    }

    /// Signs a message, and encrypts it if asked.
    pub fn wrap(&mut self, message: &[u8], encrypt: bool) -> Result<Vec<u8>, Error> {
        require(encrypt, self.session.wrap(message, encrypt)?)
    }

    /// Reads the other side's next message. One that is altered, repeated or out of order is
    /// refused, as is one that should be `encrypted` and is not.
    pub fn unwrap(&mut self, token: &[u8], encrypted: bool) -> Result<Vec<u8>, Error> {
        require(encrypted, self.session.unwrap(token)?)
    }
}

fn require(encryption: bool, (bytes, is_encrypted): (Vec<u8>, bool)) -> Result<Vec<u8>, Error> {
    if encryption && !is_encrypted {
        return Err(Error::new("the message is not encrypted"));
    }
    Ok(bytes)
}
