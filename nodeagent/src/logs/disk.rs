//! An application's logs on the node's disk. The names of the files are all the index there is.
//!
//! | Name | Holds |
//! |---|---|
//! | `v1.ROLE.CONTAINER.STREAM.N` | The `N`th segment of stdout or stderr. All but the last are full. |
//! | `v1.ROLE.CONTAINER.STREAM.loss` | A link whose text says why output was lost. It needs no block. |
//! | `v1.ROLE.CONTAINER.files` | Nothing: the container has left files in its own folder. |
//! | `v1.next.SERIES.N` | Nothing: the archive to write next. |
//!
//! To cut a log is to delete a segment, which any file system can do and no reader can half see.

use super::own_files;
use crate::folder::Layout;
use creel_wire::logs::{LogInfo, LogName, Part, Role, Stream};
use creel_wire::{AppId, ContainerId, ContainerNumber};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

pub const SEGMENT_BYTES: u64 = 1 << 20;
const VERSION: &str = "v1";

/// A container, in the order of its logs.
pub type Key = (Role, ContainerNumber);

/// One application's folder.
#[derive(Clone, Debug)]
pub struct Shelf {
    layout: Layout,
    app: AppId,
}

/// What an earlier agent left.
#[derive(Debug, Default)]
pub struct Found {
    pub streams: BTreeMap<LogName, LogInfo>,
    pub with_files: Vec<Key>,
    pub next: Option<Part>,
}

enum Entry {
    Segment(LogName, u64),
    Loss(LogName),
    Files(Key),
    Next(Part),
}

impl Shelf {
    pub fn new(layout: &Layout, app: AppId) -> Self {
        Self { layout: layout.clone(), app }
    }

    pub fn folder(&self) -> PathBuf {
        self.layout.app_logs(self.app)
    }

    /// A container's `LOG_DIRS`.
    pub fn own_folder(&self, number: ContainerNumber) -> PathBuf {
        self.layout.container_logs(ContainerId { app: self.app, number })
    }

    /// The file that holds the byte at `offset`.
    pub fn segment(&self, name: &LogName, offset: u64) -> PathBuf {
        let index = offset / SEGMENT_BYTES;
        self.path((name.role, name.container), format_args!("{}.{index}", name.stream))
    }

    pub fn loss(&self, name: &LogName) -> PathBuf {
        self.path((name.role, name.container), format_args!("{}.loss", name.stream))
    }

    pub fn files_mark(&self, key: Key) -> PathBuf {
        self.path(key, format_args!("files"))
    }

    pub fn next_mark(&self, Part { series, number }: Part) -> PathBuf {
        self.folder().join(format!("{VERSION}.next.{series}.{number}"))
    }

    fn path(&self, (role, ContainerNumber(number)): Key, rest: std::fmt::Arguments) -> PathBuf {
        self.folder().join(match role {
            Role::Task(index) => format!("{VERSION}.{index}.{number}.{rest}"),
            Role::Other => format!("{VERSION}.other.{number}.{rest}"),
            Role::Master => format!("{VERSION}.master.{number}.{rest}"),
        })
    }

    pub fn create(&self, name: &LogName, offset: u64) -> io::Result<File> {
        create(&self.segment(name, offset))
    }

    pub fn record_loss(&self, name: &LogName, why: &str) {
        // Without it, only a later agent does not know.
        let _ = std::os::unix::fs::symlink(why, self.loss(name));
    }

    /// Appends as much of the start of `range` as is here.
    pub fn read(&self, name: &LogName, range: Range<u64>, out: &mut Vec<u8>) -> io::Result<()> {
        if let Stream::File(path) = &name.stream {
            let file = own_files::open(&self.own_folder(name.container), Path::new(&path.0))?;
            return file.map_or(Ok(()), |file| read_at(&file, range, out));
        }
        let pieces = self.pieces(name, range)?;
        pieces.into_iter().try_for_each(|(file, range)| read_at(&file, range, out))
    }

    /// The segments that have the start of a stream's `range`, each with its part of it.
    pub fn pieces(&self, name: &LogName, range: Range<u64>) -> io::Result<Vec<(File, Range<u64>)>> {
        let (mut pieces, mut at) = (Vec::new(), range.start);
        while at < range.end {
            let file = match File::open(self.segment(name, at)) {
                // The first segment is never cut.
                Err(cause) if cause.kind() == ErrorKind::NotFound && at >= SEGMENT_BYTES => break,
                file => file?,
            };
            let offset = at % SEGMENT_BYTES;
            let end = SEGMENT_BYTES.min(offset + (range.end - at));
            if file.metadata()?.len() < end {
                return Err(io::Error::other("its file on the node has been cut short"));
            }
            pieces.push((file, offset..end));
            at += end - offset;
        }
        Ok(pieces)
    }

    /// Adds what a keeper has stored and not reported.
    pub fn catch_up(&self, log: &mut LogInfo) {
        while let Ok(found) = fs::metadata(self.segment(&log.name, log.length)) {
            let end = log.length / SEGMENT_BYTES * SEGMENT_BYTES + found.len();
            if end <= log.length {
                break;
            }
            log.hold(log.length..end);
            log.length = end;
        }
        if let Ok(why) = fs::read_link(self.loss(&log.name)) {
            log.loss = Some(why.display().to_string());
        }
    }

    pub fn scan(&self) -> io::Result<Found> {
        let (mut found, mut last_segments) = (Found::default(), BTreeMap::new());
        for entry in self.entries()? {
            let (name, start) = match entry {
                Entry::Segment(name, start) => (name, start),
                Entry::Loss(name) => (name, 0),
                Entry::Files(key) => {
                    found.with_files.push(key);
                    continue;
                }
                Entry::Next(part) => {
                    found.next = found.next.max(Some(part));
                    continue;
                }
            };
            let last = last_segments.entry(name).or_insert(0);
            *last = start.max(*last);
        }
        // A listing may miss a segment that a keeper makes meanwhile, and yet show a later one.
        let mut full = self.entries()?.into_iter().fold(Vec::new(), |mut full, entry| {
            if let Entry::Segment(name, start) = entry
                && last_segments.get(&name).is_some_and(|&last| start < last)
            {
                full.push((name, start));
            }
            full
        });
        full.sort_unstable();
        let mut full = full.into_iter().peekable();
        for (name, length) in last_segments {
            let mut log = LogInfo { length, ..LogInfo::new(name.clone()) };
            while let Some((_, start)) = full.next_if(|(other, _)| *other == name) {
                log.hold(start..start + SEGMENT_BYTES);
            }
            self.catch_up(&mut log);
            found.streams.insert(name, log);
        }
        Ok(found)
    }

    fn entries(&self) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(self.folder())? {
            entries.extend(entry?.file_name().to_str().and_then(parse));
        }
        Ok(entries)
    }
}

/// Whether a read failed for want of descriptors or memory, so that the bytes are still there.
pub fn is_shortage(cause: &io::Error) -> bool {
    matches!(cause.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM))
}

/// Makes a file that only the agent's user can read.
pub fn create(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).mode(0o600).open(path)
}

fn parse(name: &str) -> Option<Entry> {
    let words: Vec<_> = name.split('.').collect();
    let [VERSION, role, number, rest @ ..] = &words[..] else { return None };
    let role = match (*role, rest) {
        ("next", [part]) => {
            return Some(Entry::Next(Part {
                series: number.parse().ok()?,
                number: part.parse().ok()?,
            }));
        }
        ("master", _) => Role::Master,
        ("other", _) => Role::Other,
        (index, _) => Role::Task(index.parse().ok()?),
    };
    let container = ContainerNumber(number.parse().ok()?);
    let name = |word: &str| {
        let stream = Stream::STANDARD.into_iter().find(|stream| stream.to_string() == word)?;
        Some(LogName { role, container, stream })
    };
    Some(match rest {
        ["files"] => Entry::Files((role, container)),
        [stream, "loss"] => Entry::Loss(name(stream)?),
        [stream, index] => {
            Entry::Segment(name(stream)?, index.parse::<u64>().ok()?.checked_mul(SEGMENT_BYTES)?)
        }
        _ => return None,
    })
}

/// Appends as much of `range` as the file has.
fn read_at(mut file: &File, range: Range<u64>, out: &mut Vec<u8>) -> io::Result<()> {
    let length = range.end - range.start;
    out.reserve(length as usize);
    file.seek(SeekFrom::Start(range.start))?;
    file.take(length).read_to_end(out).map(drop)
}
