//! A cluster's certificates: those that it makes itself, and an operator's own.

use creel_wire::tls::{Certificate, Trust};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rcgen::{ExtendedKeyUsagePurpose, KeyUsagePurpose};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// The names in a cluster's own certificates. They name roles, so that machines can change address.
const MANAGER: &str = "manager.creel.internal";
const NODE: &str = "node.creel.internal";
const MAX_PEM_BYTES: u64 = 1 << 20;

/// All that a cluster needs for TLS.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Certificates {
    /// What its callers believe.
    pub trust: Trust,
    /// What its managers show.
    pub manager: Certificate,
    /// What its nodes show, unless each has its own.
    pub node: Option<Certificate>,
}

impl Certificates {
    /// Makes an authority, and has it sign one certificate for managers and one for nodes. Its key
    /// is then dropped, so nobody can make a third.
    pub fn generate() -> io::Result<Self> {
        Self::sign().map_err(io::Error::other)
    }

    /// Strict clients of HTTPS, such as Python's, insist on the extensions that RFC 5280 requires.
    fn sign() -> Result<Self, rcgen::Error> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        authority.distinguished_name.push(DnType::CommonName, "Creel");
        let authority = CertifiedIssuer::self_signed(authority, new_key()?)?;
        let sign = |name: &str| {
            let (mut params, key) = (CertificateParams::new([name.into()])?, new_key()?);
            params.distinguished_name.push(DnType::CommonName, name);
            params.use_authority_key_identifier_extension = true;
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            let chain = vec![params.signed_by(&key, &authority)?.der().to_vec().into()];
            Ok::<_, rcgen::Error>(Certificate { chain, key: key.serialize_der().into() })
        };
        let trust =
            Trust::new(vec![authority.der().to_vec().into()], MANAGER.into(), Some(NODE.into()));
        Ok(Self { trust, manager: sign(MANAGER)?, node: Some(sign(NODE)?) })
    }
}

/// On P-256, since a handshake with rcgen's P-384 costs both ends many times as much.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

/// The certificates in a PEM file.
pub fn read_authorities(path: &Path) -> io::Result<Vec<ByteBuf>> {
    let pem = read_pem(path, 0)?;
    let chain = CertificateDer::pem_slice_iter(&pem).map(|der| der.map(|der| der.to_vec().into()));
    match chain.collect::<Result<Vec<_>, _>>() {
        Ok(chain) if chain.is_empty() => {
            Err(about(path, "it has no BEGIN CERTIFICATE line; give it as PEM"))
        }
        chain => chain.map_err(|cause| about(path, cause)),
    }
}

/// A chain and its key, from PEM files.
pub fn read_certificate(chain: &Path, key: &Path) -> io::Result<Certificate> {
    // The parser's own error may quote the file.
    let no_key = |_| about(key, "it has no private key in PEM that is free of a passphrase");
    let der = PrivateKeyDer::from_pem_slice(&read_pem(key, 0o007)?).map_err(no_key)?;
    Ok(Certificate { chain: read_authorities(chain)?, key: der.secret_der().to_vec().into() })
}

fn read_pem(path: &Path, forbidden_mode: u32) -> io::Result<Vec<u8>> {
    let read = || {
        let (file, mut bytes) = (File::open(path)?, Vec::new());
        if file.metadata()?.mode() & forbidden_mode != 0 {
            return Err(io::Error::other("every user may read it; `chmod 600` it"));
        }
        file.take(MAX_PEM_BYTES).read_to_end(&mut bytes)?;
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned().into_bytes())
    };
    read().map_err(|cause| about(path, cause))
}

fn about(path: &Path, cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("cannot use {path:?}: {cause}"))
}
