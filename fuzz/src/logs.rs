//! Containers' output as it is stored: a keeper's files on the node, and archives.

use crate::{folder, memory};
use creel_client::Chunk;
use creel_client::fuzzing::read_archive;
use creel_storage::archive::{self, Ending, Summary};
use creel_storage::{Draft, Entry, Store};
use creel_wire::ContainerNumber;
use creel_wire::logs::{LogInfo, LogName, Role, Stream};
use std::io::{self, Cursor, Read};
use std::ops::Range;
use std::path::Path;

/// Good input is the files of an application's folder on a node, `#` and then output, or an archive.
pub fn check(bytes: &[u8]) -> bool {
    match bytes {
        [b'=', ..] => folder::with(&[], |node| memory::bounded(bytes, || segments(node, bytes))),
        [b'#', rest @ ..] => output(rest),
        _ => memory::bounded(bytes, || archive(bytes)),
    }
}

/// What a new agent lists lies in order within each log, and no read gives more than that.
fn segments(node: &Path, bytes: &[u8]) -> bool {
    let make = |path: &Path| {
        std::fs::create_dir_all(path).unwrap();
        folder::fill(path, bytes);
    };
    let logs = creel_agent::fuzzing::stored_logs(node, make).unwrap();
    for (LogInfo { length, held, .. }, reads) in &logs {
        assert!(
            held.iter().flat_map(|range| [range.start, range.end]).chain([*length]).is_sorted()
        );
        for (range, read) in held.iter().zip(reads) {
            assert!(read.as_ref().is_none_or(|read| read.len() as u64 <= range.end - range.start));
        }
    }
    !logs.is_empty()
}

/// Whatever its index says, a reader comes to an end, and gives nothing of a log after its last chunk.
fn archive(bytes: &[u8]) -> bool {
    let (store, size) = (Memory(bytes), bytes.len() as u64);
    let _ = read_archive(&store, size, Some(2));
    let Ok(chunks) = read_archive(&store, size, None) else { return false };
    let is_same =
        |a: &Chunk, b: &Chunk| (a.task, a.container, &a.stream) == (b.task, b.container, &b.stream);
    assert!(chunks.array_windows().all(|[chunk, next]| chunk.last || is_same(chunk, next)));
    true
}

/// Any output comes back from an archive as it went in, or its last lines do. With a byte of the
/// archive changed, it still does, or there is an error.
fn output(bytes: &[u8]) -> bool {
    let Some((&[lines, low, high, flip], bytes)) = bytes.split_first_chunk() else { return false };
    let mut writer = archive::Writer::new(Vec::new()).unwrap();
    let logs = Vec::from_iter(bytes.split(|&byte| byte == 0).filter(|log| !log.is_empty()));
    for (index, log) in (0..).zip(&logs) {
        let (role, container) = (Role::Task(index), ContainerNumber(index));
        let mut info = LogInfo::new(LogName { role, container, stream: Stream::Stdout });
        (info.length, info.ended) = (log.len() as u64, true);
        info.hold(0..info.length);
        writer.append(log).unwrap();
        writer.end_log(info);
    }
    let mut packed = writer.finish(Summary { ending: Ending::Closed, warnings: vec![] }).unwrap();
    let read = |packed: &[u8], tail| {
        let chunks = read_archive(&Memory(packed), packed.len() as u64, tail)?;
        io::Result::Ok(Vec::from_iter(chunks.into_iter().flat_map(|chunk| chunk.bytes)))
    };
    assert_eq!(read(&packed, None).unwrap(), logs.concat());
    let tails = logs.iter().flat_map(|log| {
        let all = Vec::from_iter(log.split_inclusive(|&byte| byte == b'\n'));
        all[all.len().saturating_sub(lines.into())..].concat()
    });
    assert_eq!(read(&packed, Some(lines.into())).unwrap(), Vec::from_iter(tails));
    let at = usize::from(u16::from_le_bytes([low, high])) % packed.len();
    packed[at] ^= flip;
    assert!(read(&packed, None).ok().is_none_or(|read| read == logs.concat()));
    true
}

/// One file, which is only read.
struct Memory<'a>(&'a [u8]);

impl Store for Memory<'_> {
    fn read(&self, _: &Path, range: Range<u64>) -> io::Result<Box<dyn Read + Send>> {
        let [start, end] = [range.start, range.end].map(|at| self.0.len().min(at as usize));
        Ok(Box::new(Cursor::new(self.0[start..end].to_vec())))
    }

    fn stat(&self, _: &Path) -> io::Result<Entry> {
        unreachable!()
    }

    fn list(&self, _: &Path) -> io::Result<Vec<Entry>> {
        unreachable!()
    }

    fn create(&self, _: &Path) -> io::Result<Box<dyn Draft>> {
        unreachable!()
    }

    fn delete(&self, _: &Path) -> io::Result<()> {
        unreachable!()
    }
}
