//! What a user or an agent needs to reach a cluster from another machine, as one word of text.

pub mod kerberos;

use crate::frame::{read_cbor, write_cbor};
use crate::tls::Trust;
use crate::token::Secret;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use serde::{Deserialize, Serialize};
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// How the text starts. The digit is the format's version.
const PREFIX: &str = "creel1.";
/// How a [`Bearer`]'s text starts, when it goes alone.
const BEARER_PREFIX: &str = "creel1b.";
/// Far more than an operator's chain of authorities takes.
const MAX_TEXT_BYTES: u64 = 64 << 10;
const ALTERED: &str = "the token is cut short or altered; copy it again";

/// A token that the manager has issued and remembers: a user's delegation token, or a join token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bearer {
    /// Names it in lists and in the audit log.
    pub id: u64,
    /// Proves it.
    pub secret: Secret,
}

impl Bearer {
    /// Its text, for HTTP, whose callers already know where the manager is.
    pub fn to_text(&self) -> String {
        format!("{BEARER_PREFIX}{}.{}", self.id, BASE64.encode(self.secret.0))
    }

    /// Reads that text, or a whole login's. No error repeats any of it.
    pub fn from_text(text: &str) -> io::Result<Self> {
        let invalid = |why: &str| io::Error::new(ErrorKind::InvalidData, why);
        let Some(rest) = text.strip_prefix(BEARER_PREFIX) else {
            return Login::read(text.as_bytes())?.token.ok_or_else(|| invalid("it has no token"));
        };
        let read = || {
            let (id, secret) = rest.split_once('.')?;
            let secret = Secret(BASE64.decode(secret).ok()?.try_into().ok()?);
            Some(Self { id: id.parse().ok()?, secret })
        };
        read().ok_or_else(|| invalid(ALTERED))
    }
}

/// Who keeps a [`Login`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A client or admin.
    User,
    /// An agent.
    Agent,
}

impl Role {
    /// Where its login is kept, in a folder that stands for the cluster on its machine.
    pub fn file(self, dir: &Path) -> PathBuf {
        dir.join(if self == Self::User { "login.token" } else { "agent.token" })
    }
}

/// Where a cluster's managers are, how to know them, and what to show them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Login {
    /// Each as `HOST:PORT`.
    pub managers: Vec<String>,
    /// How to know them.
    pub trust: Trust,
    /// Without one it is no secret, and its holder must log in some other way.
    pub token: Option<Bearer>,
    /// How a ticket gets a token. A login that an admin has made for someone has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kerberos: Option<kerberos::Kerberos>,
}

impl Login {
    /// Why a local cluster has no way in for other machines, and the remedy.
    pub const NONE_IF_LOCAL: &str = "this cluster serves only its own machine. To let others in, \
        start its manager with `--listen 0.0.0.0:7400`, or set `listen` under [manager]; it then \
        makes its own certificates";

    /// Its text, which is safe in a shell and as secret as its token.
    pub fn to_text(&self) -> String {
        let mut bytes = Vec::new();
        write_cbor(&mut bytes, self);
        format!("{PREFIX}{}", BASE64.encode(bytes))
    }

    /// Whether this starts as a login's or a bearer's text does.
    pub fn is_text(word: &[u8]) -> bool {
        [PREFIX, BEARER_PREFIX].iter().any(|prefix| word.starts_with(prefix.as_bytes()))
    }

    /// Reads the text, however it was wrapped or quoted on its way. No error repeats any of it.
    pub fn read(from: impl Read) -> io::Result<Self> {
        let mut bytes = Vec::new();
        from.take(MAX_TEXT_BYTES).read_to_end(&mut bytes)?;
        // This also drops a byte order mark, and the zeros of UTF-16.
        bytes.retain(|byte| byte.is_ascii_graphic() && !b"'\"".contains(byte));
        let invalid = |why: &str| io::Error::new(ErrorKind::InvalidData, why);
        let encoded = bytes.strip_prefix(PREFIX.as_bytes()).ok_or_else(|| match bytes[..] {
            [] => invalid("the token is empty"),
            _ if bytes.starts_with(BEARER_PREFIX.as_bytes()) => {
                invalid("this token is for HTTP; make one without `--bearer`")
            }
            [b'c', b'r', b'e', b'e', b'l', b'2'..=b'9', ..] => {
                invalid("the token is a newer Creel's")
            }
            _ => invalid(&format!("a token starts with `{PREFIX}`, and this does not")),
        })?;
        let login = BASE64.decode(encoded).ok().and_then(|cbor| read_cbor::<Self>(&cbor).ok());
        let login = login.filter(|login| !login.managers.is_empty());
        login.ok_or_else(|| invalid(ALTERED))
    }

    /// The one that this user has saved in `dir`, if any.
    pub fn load(dir: &Path, role: Role) -> io::Result<Option<Self>> {
        let path = role.file(dir);
        // Several users may share the folder of a cluster on their own machine.
        let is_own = |found: &fs::Metadata| found.uid() == rustix::process::geteuid().as_raw();
        let Some(found) = fs::metadata(&path).ok().filter(is_own) else { return Ok(None) };
        let login = match found.mode() & 0o077 {
            0 => File::open(&path).and_then(Self::read),
            _ => Err(io::Error::other("other users may read it; `chmod 600` it")),
        };
        login.map(Some).map_err(|cause| io::Error::other(format!("cannot use {path:?}: {cause}")))
    }

    /// Saves it in `dir`, for this user alone, in place of any other.
    pub fn save(&self, dir: &Path, role: Role) -> io::Result<()> {
        let is_new = !dir.exists();
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        // Users' work folders will lie beneath it.
        if is_new && role == Role::Agent && rustix::process::geteuid().is_root() {
            fs::set_permissions(dir, fs::Permissions::from_mode(0o711))?;
        }
        let text = format!("{}\n", self.to_text());
        crate::atomic_file::replace_durably(&role.file(dir), text.as_bytes(), 0o600)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn login() -> Login {
        let token = Some(Bearer { id: 7, secret: Secret([9; 16]) });
        Login { managers: vec!["alder:7400".into()], token, ..Login::default() }
    }

    #[test]
    fn the_text_survives_being_pasted_and_no_error_shows_it() {
        let text = login().to_text();
        let (start, end) = text.split_at(30);
        let pasted = format!("\u{feff} '{start}\r\n  {end}'\r\n\r\n");
        assert_eq!(Login::read(pasted.as_bytes()).unwrap(), login());
        for (bad, why) in
            [(start, "cut short"), (end, "starts with"), ("", "empty"), ("creel2.a", "newer")]
        {
            let error = Login::read(bad.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(why) && (bad.is_empty() || !error.contains(bad)), "{error}");
        }
    }

    #[test]
    fn a_bearer_is_read_from_its_own_text_or_a_logins() {
        let bearer = login().token.unwrap();
        let text = bearer.to_text();
        for good in [&text, &login().to_text()] {
            assert_eq!(Bearer::from_text(good).unwrap(), bearer);
        }
        let cut = Bearer::from_text(&text[..text.len() - 2]).unwrap_err();
        assert_eq!(cut.to_string(), ALTERED);
    }

    #[test]
    fn a_saved_login_is_private_and_must_stay_so() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join(format!("login.{}", std::process::id())), "torn").unwrap();
        login().save(dir.path(), Role::User).unwrap();
        assert_eq!(Login::load(dir.path(), Role::User).unwrap(), Some(login()));
        assert_eq!(Login::load(dir.path(), Role::Agent).unwrap(), None);
        fs::set_permissions(Role::User.file(dir.path()), fs::Permissions::from_mode(0o644))
            .unwrap();
        assert!(Login::load(dir.path(), Role::User).unwrap_err().to_string().contains("chmod"));
    }
}
