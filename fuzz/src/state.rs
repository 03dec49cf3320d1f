//! What a daemon reads as it starts again: the store's log and its records, and the agent's journal.
//!
//! Checksums would turn the fuzzer away, so the input is what lies beneath them, and one byte's damage.

use crate::{folder, memory};
use creel_agent::fuzzing as agent;
use creel_agent::state::Record;
use creel_store::{Batch, Contents, Error, FileStore, Store};
use creel_wire::frame::read_cbor;
use std::fs;
use std::path::Path;

/// The first byte picks the reader, and good input is what that takes.
pub fn check(bytes: &[u8]) -> bool {
    let on_disk = |check: fn(&Path, &[u8]) -> bool, bytes| {
        folder::with(&[], |folder| memory::bounded(bytes, || check(&folder.join("file"), bytes)))
    };
    match bytes {
        [b'=', ..] => memory::bounded(bytes, || records(bytes)),
        [b'c', rest @ ..] => on_disk(changes, rest),
        [b'd', rest @ ..] => on_disk(damaged_store, rest),
        [b'j', rest @ ..] => on_disk(journal, rest),
        [b'k', rest @ ..] => memory::bounded(bytes, || keeper(rest)),
        _ => false,
    }
}

/// The manager's records, as files named for their keys.
fn records(bytes: &[u8]) -> bool {
    let contents = folder::files(bytes).map(|(key, value)| (key.into(), value.into()));
    creel_manager::fuzzing::read_state(contents.collect()).is_ok()
}

/// A file that is written from the description of the format, around any record and any end.
fn changes(path: &Path, bytes: &[u8]) -> bool {
    const START: u64 = 4096;
    let Some((&counted, changes)) = bytes.split_first_chunk() else { return false };
    let numbers = |numbers: &[u64]| Vec::from_iter(numbers.iter().flat_map(|n| n.to_le_bytes()));
    let (salt, length) = (5, changes.len() as u64);
    let end = START + u64::from(u16::from_le_bytes(counted));
    let mut file = [&b"creel state file"[..], &numbers(&[1, salt, START, end])].concat();
    file.extend(numbers(&[crc32fast::hash(&file).into()]));
    file.resize(START as usize, 0);
    let sum = crc32fast::hash(&[&numbers(&[salt, START, length]), changes].concat());
    file.extend([&length.to_le_bytes()[..], &sum.to_le_bytes(), changes].concat());
    fs::write(path, &file).unwrap();
    let Some(mut contents) = load(path) else {
        assert!(fs::read(path).unwrap() == file, "a file that is refused was changed");
        return false;
    };
    FileStore::open(path).unwrap().commit(Batch::new().put("one", "more")).unwrap();
    contents.insert("one".into(), "more".into());
    assert_eq!(load(path), Some(contents));
    true
}

/// Each line is a commit, of `KEY=VALUE` and of `KEY` to delete. Damage never passes unnoticed.
fn damaged_store(path: &Path, bytes: &[u8]) -> bool {
    let Some((damage, bytes)) = bytes.split_first_chunk() else { return false };
    let (mut store, mut contents) = (FileStore::open(path).unwrap(), Contents::new());
    for line in bytes.split(|&byte| byte == b'\n').take(16) {
        let mut batch = Batch::new();
        for word in line.split(|&byte| byte == b' ') {
            let mut parts = word.splitn(2, |&byte| byte == b'=').map(Vec::from);
            let key = parts.next().unwrap();
            if let Some(value) = parts.next() {
                batch.put(&*key, &*value);
                contents.insert(key, value);
            } else {
                batch.delete(&*key);
                contents.remove(&key);
            }
        }
        store.commit(&batch).unwrap();
    }
    drop(store);
    assert_eq!(load(path).as_ref(), Some(&contents));
    harm(path, damage);
    assert!(load(path).is_none_or(|loaded| loaded == contents));
    true
}

fn load(path: &Path) -> Option<Contents> {
    match FileStore::open(path).and_then(|mut store| store.load()) {
        Err(Error::Damaged { .. }) => None,
        loaded => Some(loaded.unwrap()),
    }
}

/// A journal that is trusted gives the records that were written. A cut may lose the last of them.
fn journal(path: &Path, bytes: &[u8]) -> bool {
    fs::write(path, bytes).unwrap();
    let _ = agent::Past::read(path);
    let Some((damage, bytes)) = bytes.split_first_chunk() else { return false };
    let Ok(records) = read_cbor::<Vec<Record>>(bytes) else { return false };
    let mut journal = agent::Journal::new(path.into(), Default::default()).unwrap();
    journal.replace(&[]).unwrap();
    records.chunks(1).for_each(|record| journal.append(record).unwrap());
    let text = |records: &[Record]| format!("{records:?}");
    assert_eq!(text(&agent::Past::read(path).unwrap().records), text(&records));
    let is_cut = harm(path, damage);
    let past = agent::Past::read(path).unwrap();
    assert_eq!(text(&past.records), text(&records[..past.records.len()]));
    assert!(past.records.len() == records.len() || past.head.is_none() || is_cut);
    true
}

/// What an agent and its keepers say to each other does not depend on how it is split into reads.
fn keeper(bytes: &[u8]) -> bool {
    let whole = agent::keeper_messages([bytes]);
    assert_eq!(agent::keeper_messages(bytes.chunks(1)), whole);
    whole.iter().any(|messages| !messages.is_empty())
}

/// Changes a byte of a file, or with no bits to flip cuts it there. Says whether it has cut it.
fn harm(path: &Path, &[low, high, flip]: &[u8; 3]) -> bool {
    let mut bytes = fs::read(path).unwrap();
    let at = usize::from(u16::from_le_bytes([low, high])) % bytes.len();
    match flip {
        0 => bytes.truncate(at),
        _ => bytes[at] ^= flip,
    }
    fs::write(path, bytes).unwrap();
    flip == 0
}
