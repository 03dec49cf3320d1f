//! Kerberos, through the system's GSSAPI library, which is loaded when it is first needed.
//!
//! An [`Initiator`] sends one token, an [`Acceptor`] answers with one, and each then has a
//! [`Context`] that names the other. Any call may block on a file or on the KDC. [`Rules`] turn a
//! principal into a user, and need no library.

mod acceptor;
mod context;
mod error;
mod gssapi;
mod initiator;
mod java_regex;
mod library;
mod principal;
mod rules;
mod spnego;

pub use acceptor::Acceptor;
pub use context::Context;
pub use error::Error;
pub use initiator::Initiator;
pub use principal::Principal;
pub use rules::{Mapped, Rules};
pub use spnego::negotiate;
