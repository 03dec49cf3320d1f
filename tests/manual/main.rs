//! The manual is true: its commands run or at least parse, its settings are valid, and its links lead
//! somewhere.

mod commands;
mod links;
mod page;
mod sessions;
mod settings;
#[expect(dead_code, reason = "this suite uses a part of it")]
#[path = "../end_to_end/site.rs"]
mod site;
