//! The settings of `[manager]` for uploads and logs.

use super::document::{Setting, Table};
use super::value;
use creel_manager::DepotConfig;
use creel_wire::units::parse_memory;
use std::time::Duration;

pub fn read(table: &mut Table, config: &mut DepotConfig) {
    let bytes = |text: &str| parse_memory(text).map(|mib| mib.saturating_mul(1 << 20));
    for (key, size) in [
        ("max_upload", &mut config.max_upload),
        ("max_user_uploads", &mut config.max_user_uploads),
        ("max_logs", &mut config.max_logs),
    ] {
        table.read(key, size, value::parsed(value::MEMORY, bytes));
    }
    let positive = |setting: &Setting| match value::duration(setting)? {
        Duration::ZERO => Err(setting.error("give a time longer than 0")),
        time => Ok(time),
    };
    for (key, time) in [
        ("keep_uploads", &mut config.keep_uploads),
        ("keep_logs", &mut config.keep_logs),
        ("sweep_interval", &mut config.sweep_interval),
    ] {
        table.read(key, time, positive);
    }
    let place = |url: &str| DepotConfig::parse_log_store(url).map(|_| url.to_owned());
    let example = r#"a path or URL in quotes, such as "s3://bucket/logs""#;
    table.read("log_store", &mut config.log_store, value::parsed(example, place));
}
