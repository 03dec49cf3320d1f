//! The configuration file, which `docs/configuration.md` describes.
//!
//! Every daemon reads and checks all of it, so one file can serve a whole cluster. Each error names
//! a file and a line. The rules of what can work are the manager's, and are only located here.

mod agent;
pub mod check;
mod depot;
mod document;
mod groups;
mod hadoop;
mod hosts;
mod kerberos;
mod manager;
pub mod network;
mod origins;
mod problem;
mod queues;
mod quota;
mod security;
mod source;
mod standby;
#[cfg(test)]
mod tests;
mod text;
mod topology;
pub mod value;

pub use manager::PLACEMENTS;
pub use problem::{Problem, Problems};
pub use text::{read_text, text_from};

use anyhow::{Context, Result};
use creel_manager::Reload;
use document::Table;
use origins::Origins;
use source::Source;
use std::path::Path;
use std::sync::Arc;

pub const MAX_FILE_MIB: u64 = 16;

/// The settings of both daemons.
#[derive(Clone, Debug)]
pub struct Settings {
    pub manager: creel_manager::Config,
    pub agent: creel_agent::Config,
    /// Whether the node's memory was given, rather than detected.
    pub memory_given: bool,
}

impl Settings {
    /// The defaults for a cluster in `dir` on this machine, changed by `file`. If that is at fault,
    /// the error is [`Problems`]. A manager with these settings refreshes from the same file.
    pub fn load(dir: &Path, file: Option<&Path>) -> Result<Self> {
        let defaults = Self::from_text(dir, Path::new(""), "")?;
        let Some(path) = file else { return Ok(defaults) };
        let mut settings = defaults.clone().with_file(path)?;
        let path = std::path::absolute(path)?;
        settings.manager.reload = Some(Reload(Arc::new(move || {
            let read = defaults.clone().with_file(&path);
            read.map(|settings| settings.manager).map_err(|problems| problems.to_string())
        })));
        Ok(settings)
    }

    /// Likewise from a file's text. `path` names it in errors, and relative paths start beside it.
    pub fn from_text(dir: &Path, path: &Path, text: &str) -> Result<Self> {
        let agent = creel_agent::Config::detect(dir.into());
        let agent = agent.context("cannot detect this machine's resources")?;
        let manager = creel_manager::Config::new(dir.into());
        Ok(Self { manager, agent, memory_given: false }.with_text(path, text)?)
    }

    fn with_file(self, path: &Path) -> Result<Self, Problems> {
        let text = read_text(path, MAX_FILE_MIB).map_err(|error| Problems {
            shown: vec![error.downcast().expect("it is a problem")],
            omitted: 0,
        })?;
        let mut settings = self.with_text(path, &text)?;
        security::resolve(&mut settings.manager.security);
        Ok(settings)
    }

    fn with_text(mut self, path: &Path, text: &str) -> Result<Self, Problems> {
        let source = Source::new(path, text);
        if let Some(document) = source.parse() {
            self.read(&source, Table::new(&source, &document));
        }
        source.finish().map(|()| self)
    }

    fn read(&mut self, source: &Source, mut top: Table) {
        let (config, mut origins) = (&mut self.manager, Origins::default());
        let has_manager = top.rest.iter().any(|section| section.key == "manager");
        // The manager's comes first, since it names the resources.
        top.read("manager", &mut (), |section| manager::read(section, config, &mut origins));
        top.read("queues", &mut (), |section| queues::read(section, config, &mut origins));
        top.read("placement", &mut (), |section| {
            manager::read_rules(section, config, &mut origins)
        });
        top.read("users", &mut (), |section| manager::read_users(section, config, &mut origins));
        top.read("proxies", &mut (), |section| {
            security::read_proxies(section, &mut config.security)
        });
        for error in config.check().err().into_iter().flat_map(|errors| errors.0) {
            origins.report(source, error);
        }
        top.read("agent", &mut (), |section| agent::read(section, self, has_manager));
        for stray in top.rest.extract_if(.., |setting| setting.is_assigned()) {
            source.report(stray.error("a setting goes under [manager], [agent] or [queues.NAME]"));
        }
        top.finish("section");
    }
}
