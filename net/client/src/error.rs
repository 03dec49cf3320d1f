//! What can go wrong on the caller's side of a connection.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

/// The result of a call through this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Nothing listens in the cluster's folder.
    #[error("no cluster is running in {}", .0.display())]
    NoManager(PathBuf),
    /// The manager could not be called, or none answered.
    #[error("cannot reach the manager {place}: {cause}")]
    Connect {
        /// `in` its folder, or `at` its addresses.
        place: String,
        /// What the system said.
        cause: io::Error,
    },
    /// The manager in the cluster's folder is not the active one.
    #[error("{0}")]
    Standby(creel_wire::standby::Referral),
    /// The request was refused. The connection is still good.
    #[error(transparent)]
    Refused(#[from] creel_wire::Error),
    /// The connection to the manager is gone. A call that was under way may have taken effect.
    #[error("lost the manager: {0}")]
    Disconnected(creel_wire::Error),
    /// The manager did not answer. The call may yet take effect.
    #[error("the manager did not answer within {0:?}")]
    Timeout(Duration),
    /// The master's attempt is over, and the master must stop.
    #[error("the attempt is over: {0}")]
    Shutdown(creel_wire::Error),
    /// A launched master's credentials could not be read.
    #[error("cannot read the master's credentials: {0}")]
    Credentials(String),
    /// The event loop failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}
