//! Files that a node fetches for a container.

use crate::OsText;
use serde::{Deserialize, Serialize};

/// A file, folder or archive that is linked into a container's private folder before it starts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct File {
    /// The link's name.
    pub name: OsText,
    /// Where the node gets it.
    pub source: OsText,
}
