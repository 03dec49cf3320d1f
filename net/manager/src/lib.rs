//! Creel's resource manager.

mod config;

pub use config::{Config, QueueConfig, Quota, Topology};
