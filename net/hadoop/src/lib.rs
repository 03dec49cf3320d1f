//! Hadoop's protocols, translated to Creel's.

pub mod admin;
mod bounded;
pub mod client;
pub mod credentials;
pub mod exception;
pub mod gateway;
pub mod ipc;
pub mod launch;
pub mod master;
pub mod node;
pub mod records;
pub mod renewal;
pub mod sasl;
pub mod shuffle;
pub mod site;
pub mod tfile;
pub mod token;
pub mod truststore;
pub mod writable;

pub use exception::Exception;
pub use prost;
