//! The one thread that serves Hadoop's RPC: a mio loop, with small local futures on it.
//!
//! Each call is a future that gets a [`Call`], makes native calls on a [`Link`], and gives the reply.
//! It runs to its end even if its caller hangs up. Nothing here may block: see [`Gateway::blocking`].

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
mod workers;

pub use call::{Answer, Call, Caller};
pub use guest::{Server, Settings};
pub use link::Link;
pub use protocols::Protocol;
pub use runtime::{Gateway, first};
pub use signal::Signal;
