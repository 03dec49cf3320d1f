//! `[agent.logs]`.

use crate::config::document::{Result, Setting};
use crate::config::value;
use creel_agent::logs::Settings;
use creel_wire::units;
use std::time::Duration;

const MIN_ROLL: Duration = Duration::from_millis(100);
const MAX_TIME: Duration = Duration::from_secs(365 * 24 * 3600);

pub fn read(section: &Setting, settings: &mut Settings) -> Result<()> {
    let mut table = section.table("[agent.logs] on a line of its own")?;
    table.read("max_per_log", &mut settings.max_log_mib, size);
    table.read("max_per_node", &mut settings.max_node_mib, size);
    table.read("aggregate", &mut settings.aggregate, value::switch);
    table.read("roll", &mut settings.roll, |setting| time(setting, MIN_ROLL));
    table.read("attach_wait", &mut settings.attach_wait, |setting| time(setting, Duration::ZERO));
    table.finish("setting of [agent.logs]");
    Ok(())
}

fn size(setting: &Setting) -> Result<u64> {
    let mib = value::parsed(value::MEMORY, units::parse_memory)(setting)?;
    if mib < Settings::MIN_LOG_MIB {
        let least = units::memory(Settings::MIN_LOG_MIB);
        return Err(
            setting.error(format!("a log's start and end need room; give at least {least}"))
        );
    }
    Ok(mib)
}

fn time(setting: &Setting, least: Duration) -> Result<Duration> {
    match value::duration(setting)? {
        time if time < least => Err(setting.error(format!("give at least {least:?}"))),
        time => Ok(time.min(MAX_TIME)),
    }
}
