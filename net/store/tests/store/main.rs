//! The stores and the writer, as the manager uses them.

mod file;
mod link;
mod model;
mod writer;
mod zookeeper;
#[cfg(feature = "tls")]
mod zookeeper_tls;
