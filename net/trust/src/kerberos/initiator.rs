//! The caller's side.

use super::gssapi::{Keys, MUTUAL, Name, Session};
use super::{Context, Error, Principal};

/// A caller that has made its token, and waits for the service to prove itself in turn.
#[derive(Debug)]
pub struct Initiator {
    session: Session,
    keys: Option<Keys>,
    name: Name,
    service: Principal,
}

impl Initiator {
    /// Makes a token for `service` from this user's ticket cache, asking the KDC if need be. The
    /// service is not given the user's credentials.
    pub fn start(service: &Principal, bindings: Option<&[u8]>) -> Result<(Self, Vec<u8>), Error> {
        Self::with(None, service, bindings)
    }

    pub(super) fn with(
        keys: Option<Keys>,
        service: &Principal,
        bindings: Option<&[u8]>,
    ) -> Result<(Self, Vec<u8>), Error> {
        let (name, mut session) = (Name::new(&service.to_string())?, Session::new());
        let token = session.initiate(keys.as_ref(), &name, bindings, None);
        let token = token.map_err(|error| error.during(format!("no ticket for {service}")))?;
        Ok((Self { session, keys, name, service: service.clone() }, token))
    }

    /// Checks the service's answer.
    pub fn finish(mut self, answer: &[u8]) -> Result<Context, Error> {
        let checked = self.session.initiate(self.keys.as_ref(), &self.name, None, Some(answer));
        let is_mutual = self.session.flags & MUTUAL != 0;
        checked
            .and_then(|_| is_mutual.then_some(()).ok_or_else(|| Error::new("it gave no proof")))
            .map_err(|error| error.during(format!("the server may not be {}", self.service)))?;
        Ok(Context::new(self.session, self.service))
    }
}
