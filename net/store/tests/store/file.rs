//! The embedded store under crashes, damage and a full disk.

use std::fs;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::PathBuf;

use creel_store::{Batch, Contents, Error, FileStore, Store};

use crate::model::{Model, contents, new_work, put};

const HEADER: usize = 56;
const FIRST: usize = 4096;

struct Disk {
    path: PathBuf,
    _folder: tempfile::TempDir,
}

impl Disk {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { path: folder.path().join("state"), _folder: folder }
    }

    fn open(&self) -> FileStore {
        FileStore::open(&self.path).unwrap()
    }

    /// The file, up to the end of its log.
    fn log(&self) -> Vec<u8> {
        let mut bytes = fs::read(&self.path).unwrap();
        bytes.truncate(u64::from_le_bytes(bytes[40..48].try_into().unwrap()) as usize);
        bytes
    }

    fn commit(&self, batch: &Batch) -> Vec<u8> {
        self.open().commit(batch).unwrap();
        self.log()
    }

    fn load(&self, bytes: &[u8]) -> Result<Contents, Error> {
        let file =
            fs::File::options().create(true).truncate(false).write(true).open(&self.path).unwrap();
        file.write_all_at(bytes, 0).and_then(|()| file.set_len(bytes.len() as u64)).unwrap();
        FileStore::open(&self.path)?.load()
    }

    /// Why `bytes` are refused. The error must name the file, and the file must be left alone.
    #[track_caller]
    fn damage(&self, bytes: &[u8]) -> String {
        let Err(Error::Damaged { place, cause }) = self.load(bytes) else {
            panic!("the damage was not noticed")
        };
        assert_eq!(PathBuf::from(place), self.path);
        assert!(fs::read(&self.path).unwrap() == bytes);
        cause
    }
}

#[test]
fn commits_outlast_reopening_and_compaction_bounds_the_file() {
    let (disk, mut model) = (Disk::new(), Model::new(1));
    for _ in 0..6 {
        let mut store = disk.open();
        model.check(&mut store);
        model.churn(&mut store, 50, 200_000);
        model.check(&mut store);
    }
    assert!(disk.log().len() < 14 << 20, "about 36 MB were written");
}

#[test]
fn a_write_torn_at_any_byte_is_dropped_and_the_log_goes_on() {
    let disk = Disk::new();
    let before = disk.commit(&put("a", "1"));
    let after = disk.commit(put("b", "2").put("c", "3").delete("a"));
    let crashed = [&before[..], &after[before.len()..]].concat();
    for cut in before.len()..crashed.len() {
        let rest = crashed.len() - cut;
        let hole =
            [&before[..], &vec![0; crashed.len() - before.len() - rest + 1], &crashed[cut + 1..]]
                .concat();
        for torn in [crashed[..cut].to_vec(), [&crashed[..cut], &vec![0; rest + 99]].concat(), hole]
        {
            assert_eq!(disk.load(&torn).unwrap(), contents(&[("a", "1")]), "cut at {cut}");
        }
        disk.commit(&put("d", ""));
        assert_eq!(disk.open().load().unwrap(), contents(&[("a", "1"), ("d", "")]));
    }
    assert_eq!(disk.load(&crashed).unwrap(), contents(&[("b", "2"), ("c", "3")]));
    assert_eq!(disk.log(), after, "a whole record that was loaded counts as committed");
}

#[test]
fn a_flipped_bit_or_a_cut_in_committed_data_is_damage_even_in_the_last_commit() {
    let disk = Disk::new();
    disk.commit(&put("a", "1"));
    let sound = disk.commit(put("b", "2").delete("c"));
    for at in (0..HEADER).chain(FIRST..sound.len()) {
        disk.damage(&sound[..at]);
        for bit in [1, 0x80] {
            let mut bytes = sound.clone();
            bytes[at] ^= bit;
            disk.damage(&bytes);
        }
    }
}

#[test]
fn an_empty_foreign_or_newer_file_is_refused_with_its_cause() {
    let disk = Disk::new();
    let mut newer = disk.commit(&put("a", "1"));
    newer[16] = 2;
    assert_eq!(disk.damage(&newer), "it has format 2, and this Creel reads format 1");
    assert_eq!(disk.damage(b""), "the file is empty");
    assert_eq!(disk.damage(&[0; 9000]), "it does not begin as a state file of Creel does");
    assert_eq!(disk.damage(b"[manager]\n"), "it does not begin as a state file of Creel does");
}

#[test]
fn the_file_is_private_and_has_one_user() {
    let disk = Disk::new();
    let mode = || fs::metadata(&disk.path).unwrap().permissions().mode() & 0o777;
    let store = disk.open();
    assert_eq!(mode(), 0o600);
    assert!(matches!(FileStore::open(&disk.path), Err(Error::Unavailable { .. })));
    drop(store);
    fs::set_permissions(&disk.path, fs::Permissions::from_mode(0o644)).unwrap();
    disk.open();
    assert_eq!(mode(), 0o600);
}

/// Submits until the store is full, and returns how many it took.
fn fill(store: &mut FileStore) -> usize {
    let refusal = (0..)
        .find_map(|n| store.commit(&new_work(&format!("{n}"), [7; 10_000])).err().map(|e| (n, e)));
    let Some((count, Error::Full { .. })) = refusal else { panic!("{refusal:?}") };
    count
}

#[test]
fn a_full_disk_refuses_new_work_and_still_takes_outcomes_and_deletions() {
    let disk = Disk::new();
    let open = || {
        let mut store = disk.open();
        store.set_limit(1 << 20);
        store
    };
    let count = fill(&mut open());
    let mut store = open();
    assert!(count > 20);
    assert_eq!(store.load().unwrap().len(), count);

    // Several times the disk's size, so the reserve must renew itself.
    for round in 0..12 {
        (0..count).for_each(|n| store.commit(&put(&format!("{n}"), [round; 11_000])).unwrap());
    }
    assert!(matches!(store.commit(&new_work("more", [7; 10_000])), Err(Error::Full { .. })));
    assert!(matches!(store.commit(&put("huge", vec![7; 1 << 20])), Err(Error::Full { .. })));
    (1..count).for_each(|n| store.commit(Batch::new().delete(format!("{n}"))).unwrap());
    store.commit(&new_work("more", [7; 10_000])).unwrap();
    drop(store);
    let expected =
        Contents::from([("0".into(), vec![11; 11_000]), ("more".into(), vec![7; 10_000])]);
    assert!(open().load().unwrap() == expected);
    assert!(fs::metadata(&disk.path).unwrap().len() <= 1 << 20);
}

#[test]
fn new_work_is_taken_again_once_there_is_room() {
    let disk = Disk::new();
    let mut store = disk.open();
    store.set_limit(400_000);
    let count = fill(&mut store);
    store.set_limit(800_000);
    store.commit(&new_work("more", [7; 10_000])).unwrap();
    assert_eq!(store.load().unwrap().len(), count + 1);
}
