//! TLS 1.3: whom a caller believes, and what a server shows.
//!
//! A cluster is either on one machine, where TCP is plain and stays on loopback, or it has an
//! authority and all its TCP is encrypted. Servers show certificates, and callers then show tokens.

use crate::socket::Address;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{CipherSuite, ClientConfig, NamedGroup, RootCertStore, ServerConfig};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::{fmt, io};

/// What a caller of the native protocol asks for, where the same port serves HTTPS.
pub(crate) const ALPN: &[u8] = b"creel";

/// Whom to believe. The default is that of a cluster on one machine.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Trust {
    /// The certificates, in DER, of which one must have signed a server's.
    authorities: Vec<ByteBuf>,
    /// The name in the managers' certificates.
    manager: String,
    /// The name in every node's, unless each has its own name there.
    node: Option<String>,
    #[serde(skip)]
    config: OnceLock<Arc<ClientConfig>>,
}

impl Trust {
    /// Believes servers that one of these authorities has given these names.
    pub fn new(authorities: Vec<ByteBuf>, manager: String, node: Option<String>) -> Self {
        Self { authorities, manager, node, config: OnceLock::new() }
    }

    /// Whether the cluster uses TLS.
    pub fn is_encrypted(&self) -> bool {
        !self.authorities.is_empty()
    }

    /// The authorities' certificates, in DER.
    pub fn authorities(&self) -> &[ByteBuf] {
        &self.authorities
    }

    /// Whether certificates name roles, as those that a cluster makes do, and not hosts.
    pub fn names_roles(&self) -> bool {
        self.node.is_some()
    }

    /// How to call a manager.
    pub fn manager(&self, address: SocketAddr) -> io::Result<Address> {
        self.server(address, &self.manager)
    }

    /// How to call the node with this name.
    pub fn node(&self, address: SocketAddr, name: &str) -> io::Result<Address> {
        self.server(address, self.node.as_deref().unwrap_or(name))
    }

    fn server(&self, address: SocketAddr, name: &str) -> io::Result<Address> {
        if !self.is_encrypted() {
            return Ok(Address::Tcp(address));
        }
        let name = ServerName::try_from(name.to_owned())
            .map_err(|_| io::Error::other(format!("no certificate can be for {name:?}")))?;
        if self.config.get().is_none() {
            let config = self.client_config().map_err(io::Error::other)?;
            self.config.get_or_init(|| config.into());
        }
        Ok(Address::Tls(
            address,
            Server { name, config: self.config.get().expect("it is set").clone() },
        ))
    }

    fn client_config(&self) -> Result<ClientConfig, rustls::Error> {
        let mut roots = RootCertStore::empty();
        self.authorities.iter().try_for_each(|der| roots.add(der.as_slice().into()))?;
        // Every agent shakes hands with a restarted manager at once. With P-384, which a server takes
        // whenever it is offered, that lasts so long that they give up and call again.
        let mut provider = Arc::unwrap_or_clone(provider());
        provider.kx_groups.retain(|group| group.name() == NamedGroup::X25519);
        provider
            .cipher_suites
            .sort_by_key(|it| it.suite() != CipherSuite::TLS13_AES_128_GCM_SHA256);
        let builder = ClientConfig::builder_with_provider(provider.into());
        let builder = builder.with_protocol_versions(&[&rustls::version::TLS13])?;
        let mut config = builder.with_root_certificates(roots).with_no_client_auth();
        config.alpn_protocols = vec![ALPN.into()];
        Ok(config)
    }
}

impl PartialEq for Trust {
    fn eq(&self, other: &Self) -> bool {
        (&self.authorities, &self.manager, &self.node)
            == (&other.authorities, &other.manager, &other.node)
    }
}

impl Eq for Trust {}

impl fmt::Debug for Trust {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_encrypted() { "<TLS>" } else { "<loopback>" })
    }
}

/// A server as a caller expects to find it.
#[derive(Clone, Debug)]
pub struct Server {
    name: ServerName<'static>,
    config: Arc<ClientConfig>,
}

impl Server {
    pub(crate) fn call(&self) -> Result<rustls::Connection, rustls::Error> {
        Ok(rustls::ClientConnection::new(self.config.clone(), self.name.clone())?.into())
    }

    /// A handshake in memory.
    fn accepts(&self, certificate: &Certificate) -> io::Result<()> {
        let server =
            rustls::ServerConnection::new(certificate.config()?).map_err(io::Error::other)?;
        let mut ends = [self.call().map_err(io::Error::other)?, server.into()];
        while ends[0].wants_write() {
            let mut bytes = Vec::new();
            while ends[0].wants_write() {
                ends[0].write_tls(&mut bytes)?;
            }
            let mut rest = &bytes[..];
            while !rest.is_empty() {
                ends[1].read_tls(&mut rest)?;
                ends[1].process_new_packets().map_err(io::Error::other)?;
            }
            ends.reverse();
        }
        Ok(())
    }
}

/// What a server shows, with its key.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Certificate {
    /// In DER: its own, then any between that and the authority's.
    pub chain: Vec<ByteBuf>,
    /// The private key, in DER.
    pub key: ByteBuf,
}

impl Certificate {
    /// Checks that callers of `address` would accept it, so that a server with one that has expired,
    /// or has another name or authority, fails at its start and not at every call.
    pub fn check(&self, address: &Address) -> io::Result<()> {
        let Address::Tls(_, server) = address else { return Ok(()) };
        let refused =
            |cause| io::Error::other(format!("callers would refuse the certificate: {cause}"));
        server.accepts(self).map_err(refused)
    }

    pub(crate) fn config(&self) -> io::Result<Arc<ServerConfig>> {
        let chain = self.chain.iter().map(|der| CertificateDer::from(der.to_vec())).collect();
        let key = PrivateKeyDer::try_from(self.key.to_vec()).map_err(io::Error::other)?;
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(io::Error::other)?;
        // Connections are few and long, so none is resumed.
        config.send_tls13_tickets = 0;
        Ok(config.into())
    }
}

impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<certificate and key>")
    }
}

/// The cryptography of all Creel's TLS.
#[allow(
    deprecated,
    reason = "ring has no post-quantum exchange, but builds in seconds with only a C compiler"
)]
pub fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}
