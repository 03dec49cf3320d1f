//! Creel's node agent: offers a machine to the manager, and runs containers on it.
//!
//! | Module | Job |
//! |---|---|
//! | `state` | every decision: membership, tokens, admission, task keys. No I/O and no clock |
//! | `driver` | the one thread that joins `state` to sockets, keepers and logs |
//! | [`keeper`] | the process that starts, watches and kills one container at a time |
//! | [`limits`] | holds a container to its size, with cgroups or by watching it |
//! | [`localize`] | fetches and caches containers' files |
//! | [`logs`] | stores output, and sends it to readers |
//! | [`health`] | checks disks, and runs the operator's scripts |
//! | `journal` | what the next agent must know |
//! | `folder`, `removal`, `machine`, `process` | the node's files and their deletion, its resources, and trees of processes |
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
