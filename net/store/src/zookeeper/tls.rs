//! Encrypting the traffic to ZooKeeper, which carries the credential and the cluster's keys.

use std::path::PathBuf;

use zookeeper_client::Connector;

/// The PEM files for ZooKeeper's secure port. Each new session reads them again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tls {
    /// The authorities, of which one must have signed each server's certificate.
    pub authority: PathBuf,
    /// The manager's certificate and private key, which ZooKeeper demands by default.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl Tls {
    #[cfg(feature = "tls")]
    pub(super) fn secure(&self, connector: Connector) -> Result<Connector, String> {
        use super::settings::read_file;
        use std::path::Path;
        use zookeeper_client::TlsOptions;

        fn about<E: std::fmt::Display>(path: &Path) -> impl FnOnce(E) -> String {
            move |cause| format!("cannot use {}: {cause}", path.display())
        }
        // The client takes the process's provider. This fails only if there is one already.
        #[expect(deprecated, reason = "ring is the one provider that Creel uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let read = |path, closed| read_file(path, closed).map_err(about(path));
        let options = TlsOptions::new().with_pem_ca(&read(&self.authority, 0)?);
        let mut options = options.map_err(about(&self.authority))?;
        if let Some((chain, key)) = &self.identity {
            let identified = options.with_pem_identity(&read(chain, 0)?, &read(key, 0o007)?);
            options = identified.map_err(about(key))?;
        }
        Ok(connector.with_tls(options))
    }

    #[cfg(not(feature = "tls"))]
    pub(super) fn secure(&self, _: Connector) -> Result<Connector, String> {
        let path = self.authority.display();
        Err(format!("cannot use {path}: TLS needs a build with `--features zookeeper-tls`"))
    }
}
