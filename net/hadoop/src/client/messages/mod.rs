//! The arguments and results of the client protocol, on the terms of [`crate::records`].

#![allow(missing_docs)]

mod apps;
mod attempts;
mod cluster;
mod queues;
mod requests;

pub use apps::*;
pub use attempts::*;
pub use cluster::*;
pub use queues::*;
pub use requests::*;
