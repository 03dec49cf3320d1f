//! What the fuzz targets check. `README.md` says how to run them.
//!
//! Each target has a `check`, which panics if a property fails, and says whether Creel took the
//! input as good.

pub mod config;
pub mod engine;
pub mod frames;
pub mod import;
pub mod ipc;
pub mod logs;
pub mod sasl;
pub mod shuffle;
pub mod state;
pub mod text;
pub mod tokens;
pub mod traces;

mod folder;
mod memory;

#[path = "../../engine/tests/properties/reference.rs"]
mod reference;
#[path = "../../engine/tests/properties/run.rs"]
mod run;
#[path = "../../engine/tests/properties/script.rs"]
mod script;

/// The `check` of a target.
pub type Check = fn(&[u8]) -> bool;

/// Every target, by name.
pub const TARGETS: [(&str, Check); 12] = [
    ("config", config::check),
    ("engine", engine::check),
    ("frames", frames::check),
    ("import", import::check),
    ("ipc", ipc::check),
    ("logs", logs::check),
    ("sasl", sasl::check),
    ("shuffle", shuffle::check),
    ("state", state::check),
    ("text", text::check),
    ("tokens", tokens::check),
    ("traces", traces::check),
];

/// Gives the input to every check, and says whether any took it.
fn any<T: ?Sized>(checks: &[fn(&T) -> bool], input: &T) -> bool {
    checks.iter().filter(|check| check(input)).count() > 0
}
