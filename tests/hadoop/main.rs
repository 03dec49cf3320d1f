//! Hadoop's protocols, spoken by a small client that needs no Java.

mod admin;
mod client;
mod ipc;
mod master;
mod node;
mod rig;
#[expect(dead_code, reason = "this suite uses a part of it")]
#[path = "../end_to_end/separate.rs"]
mod separate;
#[expect(dead_code, reason = "this suite uses a part of it")]
#[path = "../end_to_end/site.rs"]
mod site;
