//! `[agent.logs]`.

use crate::config::document::{Result, Setting};
use creel_agent::logs::Settings;

pub fn read(section: &Setting, _settings: &mut Settings) -> Result<()> {
    section.table("[agent.logs] on a line of its own")?.finish("setting of [agent.logs]");
    Ok(())
}
