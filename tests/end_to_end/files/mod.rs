//! Files that nodes fetch for tasks.

mod archives;
mod cache;
mod launches;
mod uploads;
mod web;

use crate::site::{Site, eventually};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

fn write(site: &Site, name: impl AsRef<Path>, content: impl AsRef<[u8]>, mode: u32) {
    let path = site.path(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

/// The folders in the cache of the node `n`.
fn entries(site: &Site) -> Vec<PathBuf> {
    let entries = fs::read_dir(site.dir().join("nodes/n/files")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[track_caller]
fn await_entries(site: &Site, count: usize) {
    eventually("the cache to settle", || (entries(site).len() == count).then_some(()));
}
