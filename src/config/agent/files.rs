//! `[agent.files]`.

use crate::config::document::{Result, Setting};
use crate::config::value;
use creel_agent::localize::Settings;
use creel_wire::units;

pub fn read(section: &Setting, settings: &mut Settings) -> Result<()> {
    let mut table = section.table("[agent.files] on a line of its own")?;
    table.read("cache_size", &mut settings.cache_bytes, bytes);
    table.read("max_size", &mut settings.max_bytes, some(bytes));
    table.read("max_entries", &mut settings.max_entries, some(value::count::<u64>));
    table.read("fetches", &mut settings.fetches, some(value::count::<usize>));
    table.read("public_env", &mut settings.public_env, |setting| {
        let variables = setting.table(r#"variables, such as { AWS_REGION = "eu-west-1" }"#)?.rest;
        let variable = |one: &Setting| Ok((one.key.into(), one.string("text in quotes")?.into()));
        variables.iter().map(variable).collect::<Result<Vec<(String, String)>>>()
    });
    table.finish("setting of [agent.files]");
    Ok(())
}

fn bytes(setting: &Setting) -> Result<u64> {
    Ok(value::parsed(value::MEMORY, units::parse_memory)(setting)?.saturating_mul(1 << 20))
}

fn some<T: Default + PartialEq>(
    read: impl Fn(&Setting) -> Result<T>,
) -> impl Fn(&Setting) -> Result<T> {
    move |setting| match read(setting)? {
        none if none == T::default() => {
            Err(setting.error("nothing could be fetched; give more than 0"))
        }
        amount => Ok(amount),
    }
}
