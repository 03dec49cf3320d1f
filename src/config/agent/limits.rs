//! `[agent.limits]`.

use crate::config::document::{Result, Setting};
use crate::config::value;
use creel_agent::limits::{Enforce, Settings};

pub fn read(section: &Setting, settings: &mut Settings) -> Result<()> {
    let mut table = section.table("[agent.limits] on a line of its own")?;
    let ways =
        [("auto", Enforce::Auto), ("cgroup", Enforce::Cgroup), ("monitor", Enforce::Monitor)];
    table.read("enforce", &mut settings.enforce, value::choice(&ways));
    table.read("cpu_cap", &mut settings.cpu_cap, value::switch);
    table.read("max_processes", &mut settings.max_processes, |setting| {
        match value::count(setting)? {
            count @ 1..=Settings::MAX_PROCESSES => Ok(count),
            _ => Err(setting.error(format!("give from 1 to {}", Settings::MAX_PROCESSES))),
        }
    });
    table.finish("setting of [agent.limits]");
    Ok(())
}
