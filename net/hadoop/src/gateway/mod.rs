//! The one thread that serves Hadoop's RPC: a mio loop, with small local futures on it.
//!
//! Each call is a future that gets a `Call`, makes native calls on a `Link`, and gives the reply.
//! It runs to its end even if its caller hangs up. Nothing here may block: see `Gateway::blocking`.

mod call;
mod channel;
mod connection;
mod crowd;
mod greeting;
mod guest;
mod link;
mod protocols;
mod runtime;
mod signal;
mod tasks;
mod timers;
mod turns;
mod workers;

pub(crate) use call::{Answer, Call, Caller};
pub use crowd::MAX_HELD_BYTES;
pub use guest::{Server, Settings};
pub(crate) use link::Link;
pub use protocols::Protocol;
pub(crate) use runtime::{Gateway, first};
pub(crate) use signal::Signal;
