//! What imported configurations do, on the manager's own tree of queues and the engine.

mod admission;
mod shares;

use crate::config::Settings;
use creel_manager::Config;
use creel_manager::queues::Person;
use std::path::Path;

fn imported(path: &Path) -> Config {
    let toml = super::convert(path).unwrap().toml;
    Settings::from_text(Path::new(""), path, &toml).unwrap().manager
}

/// From `user/primary/secondary`. With no group, the user has one of the same name.
fn person(text: &str) -> Person {
    let (name, groups) = text.split_once('/').unwrap_or((text, text));
    Person { groups: groups.split('/').map(String::from).collect(), ..Person::new(name) }
}
