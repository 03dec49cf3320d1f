//! What to run in a container, and as whom.

use crate::file::File;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::ByteBuf;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

/// An argument, variable or path: bytes, which need not be UTF-8.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OsText(pub OsString);

impl<T: Into<OsString>> From<T> for OsText {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl Serialize for OsText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0.as_bytes())
    }
}

impl<'de> Deserialize<'de> for OsText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(OsString::from_vec(ByteBuf::deserialize(deserializer)?.into_vec())))
    }
}

/// A program to run. No shell reads any part of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Launch {
    /// The program, looked up on the `PATH` of `env`, and its arguments.
    pub command: Vec<OsText>,
    /// Run the node's own `creel` binary, with all of `command` as its arguments.
    pub bundled: bool,
    /// The environment. The agent adds the container's own variables.
    pub env: Vec<(OsText, OsText)>,
    /// The folder to run in. Without one, or where the node lacks it, the container's private one.
    pub dir: Option<OsText>,
    /// Milliseconds from SIGTERM to SIGKILL, in place of the agent's default.
    pub grace_ms: Option<u32>,
    /// In place of the agent's.
    pub umask: Option<u32>,
    /// Whether an attached reader will follow the output, and must get all of it.
    pub attached: bool,
    /// What the node fetches first.
    pub files: Vec<File>,
    /// The node's auxiliary services that the application uses, each with what it is to be told.
    pub services: Vec<(String, ByteBuf)>,
    /// Small files that come with it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub enclosures: Vec<Enclosure>,
    /// Whether `LOCAL_DIRS` lists the application's folder on each disk, which lasts as long as it does.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub app_folders: bool,
    /// If it fails, its note quotes the end of a file in `LOG_DIRS` whose name holds one of these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub error_logs: Vec<String>,
}

/// A file in a container's private folder that only its user can read. Fetches for the launch have
/// it too, so it may hold their credentials.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Enclosure {
    /// Its name in the folder.
    pub name: String,
    /// The variable that is given its path.
    pub variable: String,
    /// Its bytes.
    pub content: ByteBuf,
}

impl std::fmt::Debug for Enclosure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "<{:?}>", self.name)
    }
}
