//! `[agent.health]`.

use crate::config::document::{Result, Setting};
use creel_agent::health::Settings;

pub fn read(section: &Setting, _settings: &mut Settings) -> Result<()> {
    section.table("[agent.health] on a line of its own")?.finish("setting of [agent.health]");
    Ok(())
}
