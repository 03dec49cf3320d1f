//! `[agent.limits]`.

use crate::config::document::{Result, Setting};
use creel_agent::limits::Settings;

pub fn read(section: &Setting, _settings: &mut Settings) -> Result<()> {
    section.table("[agent.limits] on a line of its own")?.finish("setting of [agent.limits]");
    Ok(())
}
