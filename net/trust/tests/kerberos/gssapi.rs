use crate::kdc::Kdc;
use creel_trust::kerberos::{Acceptor, Context, Error, Initiator};
use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

const SERVICE: &str = "creel/alder@HOME.TEST";

/// GSSAPI finds its settings through the environment, so the calling test runs again in a child,
/// where `test` is given the service's keytab and Ann's ticket.
fn with_ticket(test: impl FnOnce(&Path)) {
    if let Some(keytab) = std::env::var_os("CREEL_TEST_KEYTAB") {
        return test(keytab.as_ref());
    }
    let kdc = Kdc::start();
    kdc.kinit("ann@HOME.TEST", "1h");
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--ignored", "--exact", std::thread::current().name().unwrap()]);
    let output = child.envs(kdc.variables()).env("CREEL_TEST_KEYTAB", kdc.keytab(SERVICE)).output();
    let said = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(said.contains("ok. 1 passed"), "{said}");
}

fn start(bindings: Option<&[u8]>) -> (Initiator, Vec<u8>) {
    Initiator::start(&SERVICE.parse().unwrap(), bindings).unwrap()
}

fn meet(acceptor: &Acceptor) -> (Context, Context) {
    let (initiator, token) = start(Some(b"channel"));
    let (server, answer) = acceptor.accept(&token, Some(b"channel")).unwrap();
    (initiator.finish(&answer).unwrap(), server)
}

#[track_caller]
fn fails<T: std::fmt::Debug>(result: Result<T, Error>, words: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
}

#[test]
#[ignore = "needs a KDC; run .ci/kerberos"]
fn kerberos_names_both_sides_and_protects_their_messages() {
    with_ticket(|keytab| {
        let (mut client, mut server) = meet(&Acceptor::new(keytab, "creel/alder").unwrap());
        assert_eq!(client.peer().to_string(), SERVICE);
        assert_eq!(server.peer().to_string(), "ann@HOME.TEST");

        for (message, encrypt) in [(&b"plain"[..], false), (b"hidden", true), (b"", true)] {
            let token = client.wrap(message, encrypt).unwrap();
            assert_eq!(token.windows(5).any(|part| message.starts_with(part)), !encrypt);
            assert_eq!(server.unwrap(&token, encrypt).unwrap(), message);
            fails(server.unwrap(&token, encrypt), "duplicate");
        }
        fails(client.unwrap(&server.wrap(b"plain", false).unwrap(), true), "not encrypted");
        let mut altered = server.wrap(b"hidden", true).unwrap();
        altered[20] ^= 1;
        fails(client.unwrap(&altered, true), "ntegrity");
    });
}

#[test]
#[ignore = "needs a KDC; run .ci/kerberos"]
fn kerberos_tokens_work_once_and_on_their_own_channel() {
    with_ticket(|keytab| {
        let acceptor = Acceptor::new(keytab, SERVICE).unwrap();
        fails(acceptor.accept(&start(Some(b"other")).1, Some(b"channel")), "channel bindings");
        fails(acceptor.accept(&start(None).1, Some(b"channel")), "not bound");

        let (_, token) = start(None);
        let (_, answer) = acceptor.accept(&token, None).unwrap();
        fails(acceptor.accept(&token, None), "replay");
        for wrong in [&answer[..], b"", b"junk"] {
            fails(start(None).0.finish(wrong), "the server may not be creel/alder");
        }
        for length in 0..token.len() {
            fails(acceptor.accept(&token[..length], None), "refuses the ticket");
        }
    });
}

#[test]
#[ignore = "needs a KDC; run .ci/kerberos"]
fn kerberos_keytabs_must_be_private_and_have_the_principal() {
    with_ticket(|keytab| {
        fails(Acceptor::new(keytab, "creel/birch"), "creel/birch@HOME.TEST; `klist -k`");
        fails(Acceptor::new(&keytab.with_extension("absent"), SERVICE), "No such file");
        let unknown = "creel/birch@HOME.TEST".parse().unwrap();
        fails(Initiator::start(&unknown, None), "not found in Kerberos database; the KDC must");

        let acceptor = Acceptor::new(keytab, SERVICE).unwrap();
        set_permissions(keytab, Permissions::from_mode(0o640)).unwrap();
        fails(Acceptor::new(keytab, SERVICE), "chmod 600");
        fails(acceptor.accept(&start(None).1, None), "chmod 600");
    });
}
