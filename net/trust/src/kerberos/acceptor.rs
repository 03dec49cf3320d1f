//! The service's side.

use super::gssapi::{ANONYMOUS, CHANNEL_BOUND, Keys, Name, Session};
use super::library::Oid;
use super::{Context, Error, Initiator, Principal};
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Checks callers' tickets with one principal's keys. It calls the KDC only to [`Self::initiate`].
///
/// The keytab is read for each ticket, so a new key is in use as soon as it is written.
#[derive(Clone, Debug)]
pub struct Acceptor {
    keytab: PathBuf,
    principal: Principal,
}

impl Acceptor {
    /// Checks that `keytab` is private and has a key for `principal`, whose realm is the machine's
    /// default if it names none.
    pub fn new(keytab: &Path, principal: &str) -> Result<Self, Error> {
        let principal = keys_of(keytab, principal)?.name()?.text()?.parse()?;
        Ok(Self { keytab: keytab.into(), principal })
    }

    /// Its own name.
    pub fn principal(&self) -> &Principal {
        &self.principal
    }

    /// Calls another service as this principal. Its tickets never leave this process's memory.
    pub fn initiate(&self, service: &Principal) -> Result<(Initiator, Vec<u8>), Error> {
        let own = self.principal.to_string();
        let cache = CString::new(format!("MEMORY:{own}")).expect("a principal has no NUL");
        let keys = read(&self.keytab, |name| Keys::for_calling(name, &cache, &Name::new(&own)?))?;
        Initiator::with(Some(keys), service, None)
    }

    /// Checks a caller's token, and gives the answer to send back. With `bindings`, the caller must
    /// have given the same, so that a token is worthless on any other channel.
    pub fn accept(
        &self,
        token: &[u8],
        bindings: Option<&[u8]>,
    ) -> Result<(Context, Vec<u8>), Error> {
        let (keys, mut session) =
            (keys_of(&self.keytab, &self.principal.to_string())?, Session::new());
        let refused = |error: Error| error.during(format!("{} refuses the ticket", self.principal));
        let (name, answer) = session.accept(&keys, bindings, token).map_err(refused)?;
        // GSSAPI itself lets in a caller that gives no bindings.
        if bindings.is_some() && session.flags & CHANNEL_BOUND == 0 {
            let why = "it is not bound to this connection, or MIT Kerberos is older than 1.19";
            return Err(refused(Error::new(why)));
        }
        let peer = admit(&session, &name).map_err(refused)?;
        Ok((Context::new(session, peer), answer))
    }
}

/// The holder of an accepted ticket.
pub(super) fn admit(session: &Session, name: &Name) -> Result<Principal, Error> {
    let name = name.text()?;
    if session.flags & ANONYMOUS != 0 || name.starts_with("WELLKNOWN/ANONYMOUS@") {
        return Err(Error::new("it is anonymous"));
    }
    name.parse()
}

fn keys_of(keytab: &Path, principal: &str) -> Result<Keys, Error> {
    keys(keytab, || Name::new(principal), &[Oid::KERBEROS])
}

pub(super) fn keys(
    keytab: &Path,
    owner: impl FnOnce() -> Result<Name, Error>,
    mechanisms: &[Oid],
) -> Result<Keys, Error> {
    read(keytab, |name| Keys::from_keytab(name, &owner()?, mechanisms))
}

fn read(keytab: &Path, open: impl FnOnce(&CStr) -> Result<Keys, Error>) -> Result<Keys, Error> {
    let read = || {
        check_private(keytab).map_err(|cause| Error::new(cause.to_string()))?;
        // The prefix keeps a colon in the path from naming another kind of keytab.
        let name = CString::new([b"FILE:", keytab.as_os_str().as_bytes()].concat());
        open(&name.expect("a path that opens has no NUL"))
    };
    read().map_err(|error| error.during(format!("cannot use the keytab {keytab:?}")))
}

/// Whoever can read a service's key can forge a ticket to it in any name.
fn check_private(keytab: &Path) -> std::io::Result<()> {
    let found = keytab.metadata()?;
    let why = if !found.is_file() {
        "it is not a file"
    } else if found.mode() & 0o077 != 0 {
        "other users may read or write it; `chmod 600` it"
    } else if ![0, rustix::process::geteuid().as_raw()].contains(&found.uid()) {
        "another user owns it; `chown` it"
    } else {
        return std::fs::File::open(keytab).map(drop);
    };
    Err(std::io::Error::other(why))
}
