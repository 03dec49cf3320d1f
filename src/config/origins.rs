//! Where each of the manager's settings was written, so that its validator's errors get a line.

use super::document::{Setting, Table};
use super::problem::Problem;
use super::source::Source;
use creel_manager::{ConfigError, Section};
use std::collections::HashMap;

/// Each section's heading and keys.
#[derive(Default)]
pub struct Origins<'a>(HashMap<Section, (Setting<'a>, Vec<Setting<'a>>)>);

impl<'a> Origins<'a> {
    pub fn note(&mut self, section: Section, heading: &Setting<'a>, table: &Table<'a>) {
        self.0.insert(section, (*heading, table.rest.clone()));
    }

    pub fn report(&self, source: &Source, error: ConfigError) {
        let Some((heading, settings)) = self.0.get(&error.section) else {
            return source.report(Problem {
                file: source.path.into(),
                line: None,
                message: format!("{}: {error}", source.path.display()),
            });
        };
        let problem = match settings.iter().find(|setting| setting.key == error.key) {
            // A rule's queue that could not be read has had its error, and is not also missing.
            Some(setting) if error.key == "queue" && !setting.value.is_str() => return,
            Some(setting) => setting.error(error.message),
            None if matches!(error.key, "path" | "name") => heading.error(error.message),
            // A default that does not suit what was written.
            None => heading.error(format!("{}: {}", error.key, error.message)),
        };
        source.report(problem);
    }
}
