//! YARN's configuration folder, as `creel import` reads it.

use crate::{config, folder};
use creel::fuzzing::{import, read_properties};
use creel_hadoop::site::to_xml;
use std::fs;
use std::path::Path;

/// Good input is a folder that is imported.
pub fn check(bytes: &[u8]) -> bool {
    folder::with(bytes, |folder| {
        properties(folder);
        convert(folder)
    })
}

/// What it prints must load and start, be the same each time, and be safe on a terminal.
fn convert(folder: &Path) -> bool {
    let [toml, report] = match import(folder) {
        Ok(printed) => printed,
        Err(error) => {
            // At the start, since an error may quote the input.
            let vague = format!("{}: the result would not be valid", folder.display());
            assert!(!error.starts_with(&vague), "no setting is named: {error}");
            return false;
        }
    };
    for text in [&toml, &report] {
        assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
    }
    assert_eq!(import(folder), Ok([toml.clone(), report]));
    let path = folder.join(".creel.toml");
    fs::write(&path, &toml).unwrap();
    assert_eq!(config::load(&path), Ok(()), "{toml}");
    true
}

/// `creel hadoop-conf` writes properties that it has read, and must not change them.
fn properties(folder: &Path) {
    let Ok(read) = read_properties(&folder.join("yarn-site.xml")) else { return };
    let copy = folder.join(".copy.xml");
    fs::write(&copy, to_xml("", &read)).unwrap();
    assert_eq!(read_properties(&copy), Ok(read));
}
