//! Creel's node agent: offers a machine to the manager, and runs containers on it.
//!
//! | Module | Job |
//! |---|---|
//! | `state` | every decision: membership, tokens, admission, task keys. No I/O and no clock |
//! | `driver` | the one thread that joins `state` to sockets, keepers and logs |
//! | [`keeper`] | the process that starts, watches and kills one container at a time |
//! | `logs` | stores output, and sends it to readers |
//! | `folder`, `machine`, `process` | the node's files, its resources, and trees of processes |
//!
//! `docs/containers.md` describes what a container sees.

mod account;
mod config;
mod driver;
mod error;
mod folder;
#[doc(hidden)]
pub mod fuzzing;
mod gpus;
pub mod health;
#[doc(hidden)]
mod journal;
pub mod keeper;
pub mod limits;
pub mod localize;
pub mod logs;
mod machine;
mod process;
mod removal;
mod service;
#[doc(hidden)]
pub mod state;

pub use config::{Config, check_name};
pub use creel_wire::service::Service;
pub use driver::{Agent, Stopper};
pub use error::Error;
pub use process::own_program;
