//! The store against a real ZooKeeper's secure port.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use creel_store::Store;
use creel_store::zookeeper::testing::Server;
use creel_store::zookeeper::{Access, Candidate, Election, Settings, Tls};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use crate::model::put;

/// An authority's certificate, and in one file a key with the certificate that it has signed.
struct Files {
    authority: PathBuf,
    keys: PathBuf,
    _folder: TempDir,
}

impl Files {
    fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "authority");
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let signed = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &issuer);
        let folder = TempDir::new().unwrap();
        let [authority, keys] = ["authority.pem", "keys.pem"].map(|name| folder.path().join(name));
        fs::write(&authority, issuer.pem()).unwrap();
        fs::write(&keys, key.serialize_pem() + &signed.unwrap().pem()).unwrap();
        fs::set_permissions(&keys, Permissions::from_mode(0o600)).unwrap();
        Self { authority, keys, _folder: folder }
    }

    fn tls(&self) -> Tls {
        let identity = Some((self.keys.clone(), self.keys.clone()));
        Tls { authority: self.authority.clone(), identity }
    }
}

#[test]
#[ignore = "needs ZooKeeper; run .ci/zookeeper"]
fn state_passes_over_tls_and_only_between_those_who_believe_each_other() {
    let (ours, theirs) = (Files::new(), Files::new());
    let server = Server::start_secure(&ours.keys, &ours.authority).unwrap();
    let settings = Settings { tls: Some(ours.tls()), ..server.settings() };
    let me = Candidate { name: "a".into(), address: "a:7000".into() };
    let win = || Election::new(settings.clone()).unwrap().campaign(&me, || {}).unwrap().unwrap();
    let (term, mut store) = win();
    store.commit(&put("large", vec![7; 3 << 20])).unwrap();
    drop(term);
    let (_term, mut store) = win();
    assert!(store.load().unwrap()[&b"large"[..]] == vec![7; 3 << 20]);

    let distrustful = Tls { authority: theirs.authority.clone(), ..ours.tls() };
    for tls in [Some(distrustful), Some(Tls { identity: None, ..ours.tls() }), None] {
        let brief = Settings { tls, session_timeout: Duration::from_secs(1), ..settings.clone() };
        let error = Election::new(brief).unwrap().roster().unwrap_err().to_string();
        assert!(error.contains("no server answers"), "{error}");
    }
}

#[test]
fn a_bad_file_is_named_before_any_call() {
    let files = Files::new();
    let failure = |tls| {
        let settings = Settings { tls: Some(tls), ..Settings::new("127.0.0.1:1", Access::Anyone) };
        Election::new(settings).err().unwrap().to_string()
    };
    let keyless = Some((files.keys.clone(), files.authority.clone()));
    fs::set_permissions(&files.authority, Permissions::from_mode(0o600)).unwrap();
    assert!(failure(Tls { identity: keyless, ..files.tls() }).contains("authority.pem: "));
    fs::set_permissions(&files.keys, Permissions::from_mode(0o644)).unwrap();
    assert!(
        failure(files.tls())
            .ends_with("keys.pem: other users have access to it; give it mode 0600")
    );
}
