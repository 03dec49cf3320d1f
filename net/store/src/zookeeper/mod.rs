//! A store, an election and a fence in ZooKeeper, for managers that stand by for each other.
//!
//! [`Election::campaign`] blocks until this manager is the active one. It then has a [`Term`], a
//! [`Lease`] to ask before it acts, and a [`ZooKeeperStore`] that works for that term only.
//!
//! # Format 1
//!
//! Numbers are little-endian and have 8 bytes. Changes are as in a [`FileStore`](crate::FileStore).
//!
//! | Node | Contents |
//! |---|---|
//! | `fence` | The format, the epoch, the active manager's session, and its chosen successor's. |
//! | `active` | Ephemeral. The active manager's timeout in milliseconds, set again ten times in each. |
//! | `candidates` | The names of the managers, a line each, those that are down included. |
//! | `candidates/SESSION` | Ephemeral. A manager's name, a line feed, and its address. |
//! | `head` | The number of the log's first piece, the number after its last, and a count of writes. |
//! | `log/NUMBER` | 4 bytes of CRC-32 (of the number and the rest), 1 if the next piece continues this one or else 0, and up to 512 KiB of changes. |
//!
//! A key is not a node, so no size or number of keys meets ZooKeeper's limit of 1 MB, and nothing
//! long is ever listed. A large batch is written past the head, which then moves over all of it at
//! once. Small commits are merged into one piece as they gather. When half the log is dead, each
//! commit carries what is live in the oldest pieces to the end, and deletes them.
//!
//! # One active manager
//!
//! A takeover changes the version of `fence`, which every write checks in its own transaction.
//! ZooKeeper ends a session up to a tick late, 2 s by default, so a standby also takes over when
//! `active` has not been set for the timeout. The lease ends well before either.

mod election;
mod fence;
mod lease;
mod log;
mod piece;
mod roster;
mod session;
mod settings;
mod store;
mod term;
pub mod testing;
mod tls;

pub use election::Election;
pub use lease::Lease;
pub use roster::{Candidate, Roster};
pub use settings::{Access, Settings, TIMEOUTS};
pub use store::ZooKeeperStore;
pub use term::Term;
pub use tls::Tls;

const FENCE: &str = "/fence";
const ACTIVE: &str = "/active";
const CANDIDATES: &str = "/candidates";
const HEAD: &str = "/head";
const LOG: &str = "/log";
