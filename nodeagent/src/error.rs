//! Why an agent cannot start or go on.

use std::io;
use std::path::PathBuf;

/// Why an agent cannot start or go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting cannot work.
    #[error("{0}")]
    Config(String),
    /// Another agent holds the node's folder.
    #[error("an agent already runs in {0:?}; give this one another --name")]
    AlreadyRunning(PathBuf),
    /// The manager will not have this node.
    #[error("the manager refused this node: {0}")]
    Refused(creel_wire::Error),
    /// The system refused a step.
    #[error("cannot {step}: {cause}")]
    System {
        /// What the agent tried to do.
        step: String,
        /// Why it failed.
        cause: io::Error,
    },
}

impl Error {
    /// For `map_err`: names the step that failed.
    pub(crate) fn during(step: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::System { step: step.into(), cause }
    }
}
