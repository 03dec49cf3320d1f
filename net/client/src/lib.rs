//! The SDK for Creel's clients and application masters. It blocks, and needs no runtime.
//!
//! | To | Use |
//! |---|---|
//! | submit, watch and kill applications, or administer the cluster | [`Client`] |
//! | read an application's output | [`Logs`] |
//! | write a master | [`Master`] |
//! | carry many masters' sessions on one thread | [`Driver`] |
//! | speak for a master from another event loop, or a simulation | [`Session`] |
//!
//! A whole master, which runs `hostname` in four containers:
//!
//! ```no_run
#![doc = include_str!("../examples/hostnames.rs")]
//! ```

mod client;
mod driver;
mod error;
mod logs;
mod master;
mod request;
mod resume;
mod session;
mod ticket;

pub use client::Client;
pub use creel_wire as wire;
pub use driver::{Driver, LinkId, SessionId};
pub use error::{Error, Result};
#[doc(hidden)]
pub use logs::fuzzing;
pub use logs::{Chunk, LogEvent, Logs};
pub use master::{Event, Master, credentials_from_env, registration};
pub use request::{AskId, GpuModels, Label, Place, Request, Row};
pub use session::{Batch, Session, SessionEvent};
pub use ticket::{Reply, Ticket};

fn unexpected(kind: wire::frame::Kind) -> wire::Error {
    wire::Error::malformed(format!("a frame of kind {kind:?} has no place on this connection"))
}
