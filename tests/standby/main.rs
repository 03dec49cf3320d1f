//! Several managers, as real processes.

mod probes;
mod rig;
mod settings;
#[path = "../end_to_end/site.rs"]
#[allow(dead_code, reason = "the end-to-end tests use the rest")]
mod site;
mod web;
mod zookeeper;
