//! The `creel` command: the daemons, the bundled master and the tools that talk to them.
//!
//! This is a library only so that the program, its tests and the fuzz targets can share it. To write a
//! client or a master, use `creel-client`.

mod admin;
mod allocator;
mod bench;
mod cli;
mod cluster;
mod config;
mod daemon;
mod folder;
#[doc(hidden)]
pub mod fuzzing;
mod hadoop_conf;
mod help;
mod import;
mod login;
mod man;
mod output;
mod rank;
mod report;
mod run;
mod shell;
mod sim;
mod terminal;
mod top;

pub use allocator::Allocator;
pub use cli::{command, main};
