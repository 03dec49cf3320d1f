//! `[agent.files]`.

use crate::config::document::{Result, Setting};
use creel_agent::localize::Settings;

pub fn read(section: &Setting, _settings: &mut Settings) -> Result<()> {
    section.table("[agent.files] on a line of its own")?.finish("setting of [agent.files]");
    Ok(())
}
