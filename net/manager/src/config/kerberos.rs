//! How people log in with Kerberos.

use creel_trust::kerberos::{Acceptor, Error, Principal, Rules};
use std::path::PathBuf;
use std::sync::Arc;

/// The manager as a Kerberos service.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KerberosConfig {
    /// The file with its keys.
    pub keytab: PathBuf,
    /// Its name, in which `_HOST` stands for its host's. The realm may be left out.
    pub principal: String,
    /// Which user each principal is.
    pub rules: Arc<Rules>,
}

impl KerberosConfig {
    /// The defaults: the principal `creel/_HOST`, and no rules.
    pub fn new(keytab: PathBuf) -> Self {
        Self { keytab, principal: "creel/_HOST".into(), rules: Arc::default() }
    }

    /// Takes the rules of `new`, and says whether anything else differs.
    pub(super) fn refresh(own: &mut Option<Self>, new: Option<Self>) -> bool {
        if let Some((own, new)) = own.as_mut().zip(new.as_ref()) {
            own.rules = new.rules.clone();
        }
        *own != new
    }
}

impl super::Config {
    /// Checks the keytab, if there is one. The host is the one that is advertised, or else this machine.
    pub fn acceptor(&self) -> Result<Option<Acceptor>, Error> {
        let Some(KerberosConfig { keytab, principal, .. }) = &self.kerberos else {
            return Ok(None);
        };
        let host = self.network.advertise.clone().unwrap_or_else(creel_wire::machine::host_name);
        Acceptor::new(keytab, &Principal::on_host(principal, &host)).map(Some)
    }
}
