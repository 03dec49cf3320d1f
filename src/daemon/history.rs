//! How much of its past a cluster keeps, noted in its folder.
//!
//! The local cluster that a command starts there has no configuration file. By the defaults it
//! would delete what the operator had chosen to keep, and not find logs that are stored elsewhere.

use anyhow::{Context, Result};
use creel_manager::{Config, DepotConfig, DepotPlace};
use std::path::{Path, PathBuf};

/// It is a configuration file, and so has that format.
const FILE: &str = "history.toml";

/// The settings for a local cluster in `dir`, if another has noted any.
pub fn noted(dir: &Path) -> Option<PathBuf> {
    Some(dir.join(FILE)).filter(|path| path.exists())
}

pub fn note(config: &Config) -> Result<()> {
    let DepotConfig { keep_logs, max_logs, log_store, .. } = &config.depot;
    let mut text = format!(
        "# Written at each start, for the cluster that `creel run` or `creel logs` starts here.\n\
         [manager]\nmax_finished_apps = {}\nkeep_logs = '{}ms'\nmax_logs = '{}M'\n",
        config.max_finished_apps,
        keep_logs.as_millis().max(1),
        max_logs >> 20,
    );
    text.extend(
        log_store.as_deref().map(|url| format!("log_store = {}\n", toml::Value::from(url))),
    );
    if let Some(DepotPlace::Shared(folder)) = &config.depot_place {
        let folder = folder.to_str().with_context(|| format!("depot: {folder:?} is not UTF-8"))?;
        text += &format!("depot = {}\n", toml::Value::from(folder));
    }
    let path = config.dir.join(FILE);
    // So a start on a full disk needs no room, unless the settings have changed.
    if std::fs::read_to_string(&path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    creel_wire::atomic_file::replace_durably(&path, text.as_bytes(), 0o600)
        .with_context(|| format!("cannot write {path:?}"))
}
