//! Users. A user is a name, since an account's number means nothing on another machine.

use crate::{Code, Error};
use serde::{Deserialize, Serialize};
use std::io;

const ROOT: &str = "root";
const MAX_NAME_BYTES: usize = 255;

/// Someone who submits work.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct User {
    /// The account's name, or its number as text if it has none.
    pub name: String,
}

impl User {
    /// The user with this name, which something trusted has given.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into() }
    }

    /// The user with a name that a caller has given, which will reach paths, logs and lists.
    pub fn checked(name: &str) -> Result<Self, Error> {
        let is_plain = |c: char| c.is_alphanumeric() || "._-@$\\".contains(c);
        let is_short = (1..=MAX_NAME_BYTES).contains(&name.len());
        if is_short && name.chars().all(is_plain) && !name.starts_with(['.', '-', '@']) {
            return Ok(Self::new(name));
        }
        let message = format!(
            "{:?} cannot name a user: use up to {MAX_NAME_BYTES} letters, digits and ._-@$\\, \
             not starting with . or - or @",
            &name[..name.floor_char_boundary(64)]
        );
        Err(Error::new(Code::Invalid, message))
    }

    /// The user with this number on this machine. It may wait for a directory server.
    pub fn of_uid(uid: u32) -> io::Result<Self> {
        if uid == 0 {
            return Ok(Self::new(ROOT));
        }
        match nix::unistd::User::from_uid(uid.into())? {
            Some(account) if account.name != ROOT => Ok(Self::new(account.name)),
            _ => Ok(Self::new(uid.to_string())),
        }
    }

    /// The user whom this process runs as.
    pub fn current() -> io::Result<Self> {
        Self::of_uid(rustix::process::geteuid().as_raw())
    }

    /// Whether this is root. No other name is, whatever its number on some machine.
    pub fn is_root(&self) -> bool {
        self.name == ROOT
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_safe_in_a_path_a_list_and_a_log() {
        for good in ["ann", "ann.lee-2", "_svc", "zoë", "ann@corp.example", "CORP\\ann", "host$"] {
            assert_eq!(User::checked(good), Ok(User::new(good)));
        }
        let long = "a".repeat(256);
        for bad in ["", "..", "a/b", "*", "a,b", "a b", "root\0", "a\n", "-x", "a\u{202e}", &long] {
            assert_eq!(User::checked(bad).unwrap_err().code, Code::Invalid, "{bad:?}");
        }
    }
}
