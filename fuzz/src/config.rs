//! `creel.toml`, and the lists of hosts, groups and racks that it names.

use crate::folder;
use creel_engine::{Cluster, Standard};
use creel_manager::queues::Queues;
use std::path::Path;

/// Good input is a folder with a valid `creel.toml`.
pub fn check(bytes: &[u8]) -> bool {
    folder::with(bytes, |folder| load(&folder.join("creel.toml")).is_ok())
}

/// Each error is at a line that its file has, and what is valid can be started.
pub(crate) fn load(path: &Path) -> Result<(), String> {
    let config = creel::fuzzing::load(path).map_err(|problems| {
        assert!(!problems.is_empty());
        for (file, line, message) in &problems {
            assert!(!message.is_empty());
            if let Some(line) = line {
                let ends = std::fs::read(file).unwrap().into_iter().filter(|b| b"\r\n".contains(b));
                assert!((1..=ends.count() + 1).contains(line), "{file:?} has no line {line}");
            }
        }
        format!("{problems:?}")
    })?;
    config.check().unwrap();
    let (mut cluster, _shards) = Cluster::new(config.engine(), Standard).unwrap();
    Queues::new(&config, &mut cluster);
    Ok(())
}
