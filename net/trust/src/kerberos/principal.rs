//! Kerberos' names.

use super::Error;
use std::fmt;
use std::str::FromStr;

/// Far above any real name, and so a bound on the work of the rules.
const MAX_BYTES: usize = 1024;

/// `NAME@REALM` or `NAME/INSTANCE@REALM`: the two forms that Hadoop knows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Principal {
    /// One or two.
    pub(super) parts: Vec<String>,
    realm: String,
}

impl Principal {
    /// What follows the `@`.
    pub fn realm(&self) -> &str {
        &self.realm
    }

    /// Its two parts, if it has two.
    pub fn service_and_host(&self) -> Option<(&str, &str)> {
        let [service, host] = &self.parts[..] else { return None };
        Some((service, host))
    }

    /// What a `pattern` such as `creel/_HOST` names on `host`, as in Hadoop.
    pub fn on_host(pattern: &str, host: &str) -> String {
        let (name, realm) = pattern.split_at(pattern.find('@').unwrap_or(pattern.len()));
        match name.strip_suffix("/_HOST") {
            Some(service) => format!("{service}/{}{realm}", host.to_lowercase()),
            None => pattern.into(),
        }
    }

    /// Whether `pattern`, which has a realm, names this on some host.
    pub fn fits(&self, pattern: &str) -> bool {
        let (own, host) = (self.to_string(), self.parts.last().expect("it has a part"));
        own == pattern || own == Self::on_host(pattern, host)
    }
}

impl FromStr for Principal {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.len() > MAX_BYTES {
            return Err(Error::new(format!("a principal may have at most {MAX_BYTES} bytes")));
        }
        let (name, realm) = text.split_once('@').unwrap_or((text, ""));
        let parts: Vec<_> = name.split('/').map(String::from).collect();
        // A backslash hides a separator, which a rule would then take for a real one.
        let is_plain = |part: &str| {
            !part.is_empty() && !part.contains(|c: char| "/@\\".contains(c) || c.is_control())
        };
        if parts.len() > 2 || !parts.iter().all(|part| is_plain(part)) || !is_plain(realm) {
            return Err(Error::new(format!("`{text}` is not NAME@REALM or NAME/INSTANCE@REALM")));
        }
        Ok(Self { parts, realm: realm.into() })
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.parts.join("/"), self.realm)
    }
}
