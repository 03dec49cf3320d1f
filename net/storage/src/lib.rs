//! Files wherever they are kept: a folder, HTTP, S3, HDFS or the manager's [`depot`].
//!
//! Every call blocks, and none belongs on an event loop. HTTP, S3 and HDFS need the `remote`
//! feature, and start no thread until they are used.
//!
//! ```
//! use creel_storage::{Variables, open};
//! use std::io::Write;
//!
//! let dir = tempfile::tempdir()?;
//! let store = open(dir.path(), &Variables::default())?;
//! let mut draft = store.create("notes/today".as_ref())?;
//! draft.write_all(b"one two")?;
//! draft.finish()?;
//! assert_eq!(std::io::read_to_string(store.read("notes/today".as_ref(), 4..99)?)?, "two");
//! # Ok::<(), std::io::Error>(())
//! ```

pub mod archive;
pub mod depot;
mod folder;
mod named;
mod place;
#[cfg(feature = "remote")]
mod remote;
mod variables;

pub use creel_wire::depot::Entry;
pub use folder::open_plain;
pub use place::{Place, open};
pub use variables::Variables;

use std::io::{Read, Result, Write};
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

/// The range of a whole file.
pub const ALL: Range<u64> = 0..u64::MAX;

/// How long a server may stay silent before a call fails.
pub const TIMEOUT: Duration = Duration::from_secs(60);

/// A file, or a tree of files.
///
/// Paths are relative to where the store was opened, which the empty path names, and hold no `..`.
/// An error's text names the place and the cause. What is missing is
/// [`NotFound`](std::io::ErrorKind::NotFound).
pub trait Store: Send + Sync {
    /// Describes a file or folder. Links are followed.
    fn stat(&self, path: &Path) -> Result<Entry>;

    /// Describes what is directly in a folder, in order of name.
    fn list(&self, path: &Path) -> Result<Vec<Entry>>;

    /// Likewise, but it may stop once it has more entries than this, for a caller who would refuse
    /// so many and must not first hold them all.
    fn list_up_to(&self, path: &Path, _most: usize) -> Result<Vec<Entry>> {
        self.list(path)
    }

    /// Streams as much of `range` as the file has. A transfer that is cut short is an error.
    fn read(&self, path: &Path, range: Range<u64>) -> Result<Box<dyn Read + Send>>;

    /// Starts a file, and makes the folders above it. It is closed to other users.
    fn create(&self, path: &Path) -> Result<Box<dyn Draft>>;

    /// Deletes a file or an empty folder. One that is missing is no error.
    fn delete(&self, path: &Path) -> Result<()>;
}

/// A file being written, which nobody sees yet. Dropping it leaves nothing, and is all that
/// can be done with it after an error.
pub trait Draft: Write + Send {
    /// Makes the file durable, and puts it in place of any other of its name.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// How the name of a draft starts, in the stores that write one beside its file.
pub const DRAFT_PREFIX: &str = ".creel-draft-";
