//! Creel's native protocol: frames, messages, tokens, and the connection loop that carries them.
//!
//! `docs/protocol.md` describes the same bytes for authors of other clients.
//!
//! | Protocol | Calls | Fixed-layout frames |
//! |---|---|---|
//! | client to manager | [`client`], [`why`], [`access`], [`metrics`], [`profile`] | |
//! | admin to manager | [`admin`] | |
//! | master to manager | [`master`] | [`allocate`] |
//! | agent to manager | [`agent`] | [`report`] |
//! | master to agent | [`node`] | |
//! | anyone to depot | [`depot`] | |
//! | guest to its host | [`guest`] | |

pub mod access;
pub mod admin;
pub mod agent;
pub mod allocate;
pub mod atomic_file;
pub mod call;
pub mod channel;
pub mod client;
pub mod depot;
mod error;
pub mod file;
pub mod frame;
pub mod guest;
pub mod hello;
mod histogram;
pub mod hub;
mod ids;
mod launch;
pub mod login;
pub mod logs;
pub mod lookout;
pub mod machine;
pub mod master;
pub mod metrics;
pub mod node;
mod numbered;
mod outcome;
pub mod prefetch;
pub mod profile;
pub mod report;
pub mod route;
pub mod script;
pub mod service;
mod size;
pub mod socket;
pub mod standby;
pub mod tls;
pub mod token;
pub mod units;
mod user;
pub mod why;

pub use error::{Code, Error};
pub use histogram::Histogram;
pub use ids::{AppId, ContainerId, ContainerNumber, NodeId, RackId};
pub use launch::{Enclosure, Launch, OsText};
pub use numbered::Numbered;
pub use outcome::{Cause, Exit, Outcome, Usage};
pub use size::Size;
pub use user::User;
