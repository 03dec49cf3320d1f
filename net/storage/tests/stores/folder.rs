//! Folders of this machine.

use crate::contract::{self, get, put};
use creel_storage::{ALL, Store, Variables, open};
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use tempfile::TempDir;

fn store(path: impl AsRef<Path>) -> Box<dyn Store> {
    open(path.as_ref(), &Variables::default()).unwrap()
}

fn chmod(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn a_folder_keeps_the_contract() {
    contract::check(&*store(TempDir::new().unwrap().path().join("not/yet")));
}

#[test]
fn a_list_stops_just_past_its_bound() {
    let dir = TempDir::new().unwrap();
    for name in ["a", "b", "c", "d"] {
        fs::write(dir.path().join(name), "").unwrap();
    }
    assert_eq!(store(&dir).list_up_to("".as_ref(), 2).unwrap().len(), 3);
}

#[test]
fn a_file_is_public_if_everybody_can_reach_and_read_it() {
    // Unlike the temporary folder that a user may have chosen, this one is open to all.
    let dir = TempDir::new_in("/tmp").unwrap();
    let [inner, file, link] = ["inner", "inner/file", "link"].map(|name| dir.path().join(name));
    put(&*store(&file), "", b"text").unwrap();
    symlink(&file, &link).unwrap();
    chmod(&dir, 0o755);
    for (inner_mode, file_mode, public) in
        [(0o711, 0o604, true), (0o711, 0o640, false), (0o754, 0o644, false)]
    {
        chmod(&inner, inner_mode);
        chmod(&file, file_mode);
        for path in [&file, &link] {
            assert_eq!(store(path).stat("".as_ref()).unwrap().public, Some(public), "{path:?}");
        }
    }
}

#[test]
fn what_is_written_is_closed_to_all_but_a_group_that_shares_the_folder() {
    for (above, expected) in
        [(0o755, [0o700, 0o600]), (0o1777, [0o700, 0o600]), (0o775, [0o770, 0o660])]
    {
        let dir = TempDir::new().unwrap();
        chmod(&dir, above);
        put(&*store(&dir), "a/b", b"").unwrap();
        let mode = |path| fs::metadata(dir.path().join(path)).unwrap().permissions().mode() & 0o777;
        assert_eq!(["a", "a/b"].map(mode), expected);
    }
}

#[test]
fn a_pipe_is_refused_rather_than_waited_for() {
    let dir = TempDir::new().unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, dir.path().join("pipe"), 0o600.into()).unwrap();
    let error = get(&*store(&dir), "pipe", ALL).unwrap_err().to_string();
    assert!(error.ends_with("/pipe: it is not a regular file"), "{error}");
}
