//! The include and exclude lists, whose files Creel reads as they are.

use super::draft::{Section, time};
use super::properties::Properties;
use super::sources::locate;
use std::path::Path;

/// A century, which stands for YARN's "for ever".
const MAX_SECONDS: i64 = 100 * 365 * 86_400;

pub fn convert(properties: &Properties, folder: &Path, manager: &mut Section) {
    for (key, yarn) in [
        ("include_file", "yarn.resourcemanager.nodes.include-path"),
        ("exclude_file", "yarn.resourcemanager.nodes.exclude-path"),
    ] {
        let Some(from) = properties.get(yarn) else { continue };
        match locate(folder, from.text()).and_then(|path| std::path::absolute(path).ok()) {
            Some(path) => manager.set(key, path.display().to_string(), from),
            None if from.text().is_empty() => from.not_needed("it names no file"),
            None => from.not_supported(format_args!(
                "there is no such file here; copy it into the folder, or set manager.{key} by hand"
            )),
        }
    }
    let timeout =
        properties.get("yarn.resourcemanager.nodemanager-graceful-decommission-timeout-secs");
    if let Some((seconds, from)) = timeout.and_then(|from| Some((from.integer()?, from))) {
        let seconds = if seconds < 0 { MAX_SECONDS } else { seconds.min(MAX_SECONDS) };
        manager.set("exclude_deadline", time(seconds * 1000), from);
    }
}
