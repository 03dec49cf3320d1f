//! Anyone to the depot, the manager's file service: users' uploads and applications' logs.
//!
//! A connection sees the one flat folder that its pass names, and has one call open at a time.

use crate::call::protocol;
use crate::token::{DepotToken, NodeToken};
use crate::{AppId, OsText};
use serde::{Deserialize, Serialize};

protocol! {
    /// A call to the depot.
    DepotCall {
        StatFile -> Entry,
        ListFiles -> Vec<Entry>,
        ReadFile -> (),
        WriteFile -> bool,
        EndFile -> (),
        DeleteFile -> (),
    }
}

/// How the name of every log archive ends. Retention deletes nothing else.
pub const LOG_SUFFIX: &str = ".creel-logs";

/// What opens the depot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pass {
    /// For what its scope says.
    Token(DepotToken),
    /// To list and read its application's log archives.
    ReadLogs(NodeToken),
}

/// What a [`DepotToken`] allows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// To add to the uploads of the user with this name, and read them.
    Uploads(String),
    /// To read one upload.
    Fetch {
        /// The name of the user who sent it.
        user: String,
        /// Its BLAKE3 hash, in lower-case hexadecimal.
        hash: String,
    },
    /// To write, read and delete an application's log archives.
    WriteLogs(AppId),
}

/// A file or folder in any store.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    /// Its name, in a list. Otherwise empty.
    pub name: OsText,
    /// A file's length. Only a web server may leave it unsaid.
    pub size: Option<u64>,
    /// When it was last written, in milliseconds since 1970, if the store says.
    pub modified_ms: Option<u64>,
    /// Changes when a file's content does. Empty if the store gives no way to tell.
    pub version: String,
    /// Whether it is a folder.
    pub is_folder: bool,
    /// Whether its owner may run it.
    pub executable: bool,
    /// Whether everybody may read it and pass through every folder above it, if the store has
    /// such permissions.
    pub public: Option<bool>,
}

/// Describes a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StatFile {
    /// An upload's hash, or an archive's name.
    pub name: String,
}

/// Describes an application's log archives, in order of name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListFiles {}

/// Sends part of a file in data frames, and then the reply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadFile {
    /// As in [`StatFile`].
    pub name: String,
    /// The first byte.
    pub start: u64,
    /// The byte after the last, which may be past the file's end.
    pub end: u64,
}

/// Offers a file. If the reply is `true`, the caller sends data frames and then [`EndFile`]. If it
/// is `false`, the depot has that upload already.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WriteFile {
    /// As in [`StatFile`].
    pub name: String,
    /// Its length, which an upload must state.
    pub size: Option<u64>,
}

/// Ends a [`WriteFile`]. The reply comes once the file is checked and on disk.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EndFile {}

/// Deletes a log archive.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeleteFile {
    /// Its name.
    pub name: String,
}
