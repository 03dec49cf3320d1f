//! Creel's pages, REST API and metrics.
//!
//! [`Web`] is a guest on the port of a manager or an agent. It holds no rule about access: a handler
//! makes native calls as its viewer, and the manager decides.

mod auth;
mod failure;
mod metrics;
mod pages;
mod proxy;
mod quota;
pub mod report;
mod rest;
mod routes;
mod server;
mod site;
mod yarn_logs;

pub use auth::{link_fragment, link_terms};
pub use server::Web;
pub use site::Settings;

use auth::{Turn, Viewer};
use failure::Failure;
use site::Site;
