//! What every store that can be written must do.

use creel_storage::{ALL, Store};
use std::io::{ErrorKind, Read, Result, Write};
use std::ops::Range;
use std::path::Path;

pub fn put(store: &dyn Store, path: impl AsRef<Path>, content: &[u8]) -> Result<()> {
    let mut draft = store.create(path.as_ref())?;
    draft.write_all(content)?;
    draft.finish()
}

pub fn get(store: &dyn Store, path: impl AsRef<Path>, range: Range<u64>) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    store.read(path.as_ref(), range)?.read_to_end(&mut content)?;
    Ok(content)
}

pub fn names(store: &dyn Store, path: impl AsRef<Path>) -> Vec<String> {
    let entries = store.list(path.as_ref()).unwrap();
    entries.into_iter().map(|entry| entry.name.0.into_string().unwrap()).collect()
}

/// Bytes in which a piece that is lost, repeated or moved shows.
pub fn pattern(length: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter(0..251).repeat(length / 251 + 1);
    bytes.truncate(length);
    bytes
}

/// `name` must hold the ten digits.
pub fn check_ranges(store: &dyn Store, name: &str) {
    for (range, expected) in [
        (ALL, "0123456789"),
        (0..1, "0"),
        (2..5, "234"),
        (7..99, "789"),
        (7..u64::MAX, "789"),
        (4..4, ""),
        (10..12, ""),
        (50..u64::MAX, ""),
    ] {
        assert_eq!(get(store, name, range.clone()).unwrap(), expected.as_bytes(), "{range:?}");
    }
}

pub fn check(store: &dyn Store) {
    let missing = Path::new("missing");
    let errors =
        [store.stat(missing).err(), store.list(missing).err(), get(store, missing, ALL).err()];
    for error in errors.map(Option::unwrap) {
        assert_eq!(error.kind(), ErrorKind::NotFound, "{error}");
        assert!(error.to_string().contains("/missing: "), "{error}");
    }
    store.delete(missing).unwrap();
    for outside in ["../x", "/x", "a/../../x"] {
        assert_eq!(put(store, outside, b"").unwrap_err().kind(), ErrorKind::InvalidInput);
    }

    let odd = "é 100%+#?.txt";
    put(store, odd, b"0123456789").unwrap();
    check_ranges(store, odd);
    put(store, "empty", b"").unwrap();
    assert_eq!([ALL, 0..5].map(|range| get(store, "empty", range).unwrap().len()), [0, 0]);

    // Three of S3's parts.
    let large = pattern(17 << 20);
    put(store, "a/b/large", &large).unwrap();
    assert!(get(store, "a/b/large", ALL).unwrap() == large);
    assert!(get(store, "a/b/large", 5 << 20..9 << 20).unwrap() == large[5 << 20..9 << 20]);

    assert_eq!(names(store, ""), ["a", "empty", odd]);
    let listed = store.list("".as_ref()).unwrap();
    assert!(listed[0].is_folder && store.stat("a/b".as_ref()).unwrap().is_folder);
    assert!(store.list_up_to("".as_ref(), 1).unwrap().len() > 1);
    assert_eq!(store.list_up_to("".as_ref(), 3).unwrap(), listed);
    let before = store.stat(odd.as_ref()).unwrap();
    assert_eq!(creel_storage::Entry { name: odd.into(), ..before.clone() }, listed[2]);
    assert_eq!((before.size, before.is_folder), (Some(10), false));
    assert!(before.modified_ms > Some(1_600_000_000_000));

    let mut draft = store.create(odd.as_ref()).unwrap();
    draft.write_all(&large[..9 << 20]).unwrap();
    assert_eq!(get(store, odd, ALL).unwrap(), b"0123456789");
    drop(draft);
    assert_eq!(names(store, ""), ["a", "empty", odd]);
    put(store, odd, b"new").unwrap();
    assert_eq!(get(store, odd, ALL).unwrap(), b"new");
    assert_ne!(store.stat(odd.as_ref()).unwrap().version, before.version);

    for path in ["a/b/large", "a/b", "a", odd] {
        store.delete(path.as_ref()).unwrap();
    }
    assert_eq!(names(store, ""), ["empty"]);
}
