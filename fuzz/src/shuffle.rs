//! The shuffle's two inputs: a reducer's request, and a map's index.

use crate::memory;
use creel_hadoop::shuffle::fuzzing::{Part, Request, check_index};

/// Good input is either of them.
pub fn check(bytes: &[u8]) -> bool {
    memory::bounded(bytes, || crate::any(&[request, index], bytes))
}

fn request(bytes: &[u8]) -> bool {
    let Ok(Some((request, length))) = Request::read(bytes) else { return false };
    assert!(request.maps.iter().all(|map| !map.is_empty() && !map.contains(['/', '.', '\0'])));
    assert!(request.verify(b"a key that no input has", 13562).is_err());
    // It is neither refused nor served before it has all come, and what follows changes nothing.
    for cut in [length / 3, length / 2, length - 1] {
        assert!(Request::read(&bytes[..cut]).unwrap().is_none());
    }
    let alone = Request::read(&bytes[..length]).unwrap().unwrap();
    assert_eq!(format!("{alone:?}"), format!("{:?}", (request, length)));
    true
}

fn index(bytes: &[u8]) -> bool {
    for part in bytes.as_chunks().0.iter().flat_map(Part::read) {
        assert!(part.start.checked_add(part.length).is_some());
    }
    check_index(bytes, bytes.len() as u64).is_ok()
}
