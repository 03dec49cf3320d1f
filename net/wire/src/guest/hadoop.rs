//! What an operator decides about Hadoop's protocols.

use serde::{Deserialize, Serialize};

/// The settings under `[manager.hadoop]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HadoopConfig {
    /// The least that callers may choose, unless it is left to [`HadoopConfig::protection`].
    pub protection: Option<Protection>,
    /// The only ones that the manager calls, to renew applications' tokens.
    pub file_systems: Vec<FileSystem>,
}

impl HadoopConfig {
    /// The least that callers may choose, in a cluster that has TLS or has not.
    pub fn protection(&self, is_encrypted: bool) -> Protection {
        let usual = if is_encrypted { Protection::Privacy } else { Protection::Authentication };
        self.protection.unwrap_or(usual)
    }
}

/// What SASL does for a connection: `hadoop.rpc.protection`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protection {
    /// It names the caller.
    #[default]
    Authentication,
    /// It also signs every message.
    Integrity,
    /// It also encrypts them.
    Privacy,
}

impl Protection {
    /// Weakest first.
    pub const ALL: [Self; 3] = [Self::Authentication, Self::Integrity, Self::Privacy];

    /// Its name in Hadoop's settings and in Creel's.
    pub fn name(self) -> &'static str {
        match self {
            Self::Authentication => "authentication",
            Self::Integrity => "integrity",
            Self::Privacy => "privacy",
        }
    }
}

/// An HDFS with Kerberos.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileSystem {
    /// Its name service, if it has one.
    pub name: String,
    /// Each as `HOST:PORT`.
    pub namenodes: Vec<String>,
    /// Theirs, in which `_HOST` stands for each one's host. The realm may be left out.
    pub principal: String,
}
