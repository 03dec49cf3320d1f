//! The manager's durable state: in one file, or in ZooKeeper with an election and a fence.
//!
//! A [`Store`] knows keys and bytes. Its user keeps everything in memory, so it is read once, at the
//! start, and then only written, usually through a [`Writer`].
//!
//! | Store | For | Format |
//! |---|---|---|
//! | [`FileStore`] | one manager | on its page |
//! | [`zookeeper::ZooKeeperStore`] | an active manager and its standbys | in [`zookeeper`] |
//! | [`MemoryStore`] | tests and simulations | |

mod batch;
mod changes;
mod error;
mod file;
mod memory;
mod writer;
pub mod zookeeper;

use std::collections::BTreeMap;

pub use batch::Batch;
pub use error::Error;
pub use file::FileStore;
pub use memory::MemoryStore;
pub use writer::{Report, Work, Writer};

/// Every key with its value, in the order of the keys' bytes.
pub type Contents = BTreeMap<Vec<u8>, Vec<u8>>;

/// Keys and values that outlast the process. Both calls block.
pub trait Store: Send {
    /// Reads everything that has been committed.
    fn load(&mut self) -> Result<Contents, Error>;

    /// Stores all of `batch` or none of it. Success means that it survives a loss of power.
    fn commit(&mut self, batch: &Batch) -> Result<(), Error>;
}
