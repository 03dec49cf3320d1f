//! `[agent.health]`.

use crate::config::document::{Result, Setting};
use crate::config::value;
use creel_agent::health::Settings;
use creel_wire::{OsText, units};
use std::time::Duration;

const SCRIPTS: &str = r#"["check.sh", ["/opt/check", "--gpus"]]"#;
/// More often than this, checks would be the node's work.
const LEAST_TIME: Duration = Duration::from_millis(10);

pub fn read(section: &Setting, settings: &mut Settings) -> Result<()> {
    let mut table = section.table("[agent.health] on a line of its own")?;
    table.read("scripts", &mut settings.scripts, |setting| {
        setting.list(SCRIPTS)?.map(|one| script(&one)).collect::<Result<Vec<_>>>()
    });
    table.read("interval", &mut settings.interval, time);
    table.read("timeout", &mut settings.timeout, time);
    table.read("sick_after", &mut settings.sick_after, results);
    table.read("well_after", &mut settings.well_after, results);
    table.read(
        "min_free",
        &mut settings.min_free_mib,
        value::parsed(value::MEMORY, units::parse_memory),
    );
    let percent = |text: &str| {
        let number = text.trim().trim_end_matches('%').trim_end().parse::<u32>().ok();
        number.filter(|n| (1..=100).contains(n)).ok_or(r#"write a whole percentage, such as "90%""#)
    };
    table.read("max_used", &mut settings.max_used_percent, value::parsed(r#""90%""#, percent));
    table.finish("setting of [agent.health]");
    Ok(())
}

/// A path, or a list of a path and arguments.
fn script(setting: &Setting) -> Result<Vec<OsText>> {
    let words = setting.list(SCRIPTS).map_or_else(|_| vec![*setting], Iterator::collect);
    let (path, args) = words.split_first().ok_or_else(|| setting.expected(SCRIPTS))?;
    let args = args.iter().map(|word| word.scalar("an argument in quotes").map(Into::into));
    [value::path(path).map(Into::into)].into_iter().chain(args).collect()
}

fn time(setting: &Setting) -> Result<Duration> {
    let time = Some(value::duration(setting)?).filter(|&time| time >= LEAST_TIME);
    time.ok_or_else(|| setting.error(format!("the least is {LEAST_TIME:?}")))
}

fn results(setting: &Setting) -> Result<u32> {
    Some(value::count(setting)?)
        .filter(|&count| count > 0)
        .ok_or_else(|| setting.error("the least is 1"))
}
