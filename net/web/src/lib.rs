//! Creel's pages, REST API and metrics.
//!
//! [`Web`] is a guest on the port of a manager or an agent. It holds no rule about access: a handler
//! makes native calls as its viewer, and the manager decides.

mod auth;
mod failure;
mod metrics;
mod pages;
mod proxy;
pub mod report;
mod rest;
mod routes;
mod server;
mod site;
mod yarn_logs;

pub use auth::{Viewer, link_fragment, link_terms};
pub use failure::Failure;
pub use server::Web;
pub use site::{Settings, Site};
