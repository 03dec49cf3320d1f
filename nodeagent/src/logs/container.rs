//! What the node holds of one container's logs.

use super::disk::{Key, SEGMENT_BYTES, Shelf};
use super::own_files::Listing;
use creel_wire::logs::{LogInfo, LogName, Stream};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// A container's files together keep this many times what one log may.
const FILES_SHARE: u64 = 4;
/// What an archive of a running container takes from the end of a log that is being cut.
const GLIMPSE_BYTES: u64 = 64 << 10;

#[derive(Debug)]
pub struct Log {
    pub info: LogInfo,
    /// All that is held before this is in an archive.
    pub archived: u64,
    /// How far an attached reader has come.
    pub taken: u64,
}

impl Log {
    /// What the next archive is to have of it, and what `archived` then becomes.
    pub fn unarchived(&self) -> (LogInfo, u64) {
        let mut info = self.info.clone();
        // A file may have been written over, so its last archive has all of it.
        if !info.ended || !info.name.stream.is_file() {
            info.cut(&(0..self.archived));
        }
        let mut archived = info.length;
        // A tail that moves on would otherwise be archived without end.
        if let ([head, _, ..], false) = (&self.info.held[..], info.ended) {
            archived = head.end;
            info.cut(&(head.end..info.length.saturating_sub(GLIMPSE_BYTES)));
        }
        (info, archived)
    }

    /// The start of the segment to give up first: the middle one, but never the first or the last,
    /// nor one that ends after `limit`.
    pub fn middle(&self, limit: u64) -> Option<u64> {
        self.info.name.stream.index()?;
        let last = self.info.length.saturating_sub(1) / SEGMENT_BYTES * SEGMENT_BYTES;
        let starts = self.info.held.iter().flat_map(|r| r.clone().step_by(SEGMENT_BYTES as usize));
        let spare = |&start: &u64| 0 < start && start < last && start + SEGMENT_BYTES <= limit;
        let starts: Vec<_> = starts.filter(spare).collect();
        starts.get(starts.len() / 2).copied()
    }
}

/// Exists only once the container has written something.
#[derive(Debug, Default)]
pub struct Container {
    /// In order of name.
    pub logs: Vec<Log>,
    pub ended: bool,
    /// Whether its streams are held for an attached reader.
    pub attached: bool,
    /// Whether it has changed since the last archive was begun.
    pub changed: bool,
    /// Whether it has ended, and archives have all of it.
    pub safe: bool,
}

impl Container {
    pub fn find(&self, stream: &Stream) -> Result<usize, usize> {
        self.logs.binary_search_by(|log| log.info.name.stream.cmp(stream))
    }

    pub fn log(&mut self, (role, container): Key, stream: Stream) -> &mut Log {
        let at = self.find(&stream).unwrap_or_else(|at| {
            let info = LogInfo::new(LogName { role, container, stream });
            self.logs.reserve_exact(1);
            self.logs.insert(at, Log { info, archived: 0, taken: 0 });
            at
        });
        &mut self.logs[at]
    }

    pub fn bytes(&self) -> u64 {
        self.logs.iter().map(|log| log.info.held_bytes()).sum()
    }

    /// Whether it has bytes that an attached reader wants, and has not had.
    pub fn is_awaited(&self) -> bool {
        let is_taken = |log: &Log| log.taken >= log.info.length;
        self.attached
            && !self.logs.iter().all(|log| is_taken(log) || log.info.name.stream.is_file())
    }

    /// Takes in the files that its folder now has, keeping up to `half` bytes of each end of each.
    /// Returns whether anything is new.
    pub fn set_files(
        &mut self,
        key: Key,
        Listing { files, problem }: Listing,
        mut half: u64,
    ) -> bool {
        let most = half.saturating_mul(2 * FILES_SHARE);
        let kept = |half: u64| files.iter().map(|file| file.1.min(2 * half)).sum::<u64>();
        while kept(half) > most {
            half /= 2;
        }
        let files: BTreeMap<_, _> =
            files.into_iter().map(|(p, n)| (Stream::File(p.into()), n)).collect();
        let known = self.logs.len();
        self.logs.retain(|Log { info, .. }| {
            !info.name.stream.is_file() || files.contains_key(&info.name.stream)
        });
        let mut changed = false;
        let remaining = self.logs.len();
        for (stream, length) in files {
            let log = self.log(key, stream);
            changed |= log.info.length != length;
            if length < log.info.length {
                log.archived = 0;
            }
            (log.info.length, log.info.held) = (length, Vec::new());
            log.info.hold(0..length);
            log.info.cut(&(half..length.saturating_sub(half)));
        }
        changed |= known != remaining || remaining != self.logs.len();
        // The folder stands for the files that could not be listed.
        if problem.is_some() {
            self.log(key, Stream::File("".into())).info.loss = problem;
        }
        changed
    }

    /// Everything of its own on the disk.
    pub fn paths(&self, key: Key, shelf: &Shelf) -> Vec<PathBuf> {
        let (streams, files): (Vec<_>, Vec<_>) =
            self.logs.iter().partition(|log| !log.info.name.stream.is_file());
        let mut paths = Vec::new();
        for Log { info, .. } in streams {
            let starts = info.held.iter().flat_map(|r| r.clone().step_by(SEGMENT_BYTES as usize));
            paths.extend(starts.map(|start| shelf.segment(&info.name, start)));
        }
        if !files.is_empty() {
            paths.extend([shelf.files_mark(key), shelf.own_folder(key.1)]);
        }
        paths
    }
}
