//! The four ways in which a store fails.

/// Why a store failed. After any but [`Full`](Error::Full), stop using it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Nothing of the batch was stored, and the rest is intact. A later commit may succeed.
    #[error("no room to store more in {place}: {cause}")]
    Full {
        /// The file, or the address in ZooKeeper.
        place: String,
        /// What ran out.
        cause: String,
    },
    /// What is stored cannot be trusted or understood. It has been left as it was found.
    #[error("cannot use the state in {place}: {cause}")]
    Damaged {
        /// The file, or the address in ZooKeeper.
        place: String,
        /// What is wrong, and where.
        cause: String,
    },
    /// The store is no longer this manager's. If the batch was stored, that was before the next
    /// manager loaded.
    #[error("this manager is no longer the active one in {place}")]
    Fenced {
        /// The address in ZooKeeper.
        place: String,
    },
    /// The store cannot be opened or reached. The batch may or may not have been stored.
    #[error("cannot reach the state in {place}: {cause}")]
    Unavailable {
        /// The file, or the address in ZooKeeper.
        place: String,
        /// What the system said.
        cause: String,
    },
}
