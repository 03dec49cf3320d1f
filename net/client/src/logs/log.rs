//! One log: where its bytes are, and how far the reader has come.

use super::Chunk;
use bytes::Bytes;
use creel_storage::archive::{BLOCK_BYTES, Record};
use creel_wire::logs::LogInfo;
use std::ops::Range;

/// The search for a tail starts with a step this small, and doubles it.
const FIRST_STRIDE: u64 = 4 << 10;

/// Where some bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Node,
    /// In the archive with this number, from this offset among its blocks' bytes.
    Archive(usize, u64),
    Nowhere,
}

/// The search backward for where the last lines start.
#[derive(Debug)]
struct Search {
    lines: u64,
    stride: u64,
    /// The log's length when it began.
    from: u64,
}

#[derive(Debug)]
pub struct Log {
    /// Its node's number among the reader's sources.
    pub source: usize,
    /// What it holds is what the node does.
    pub info: LogInfo,
    /// Each range that an archive has, with that archive and the offset there. The newest is last.
    extents: Vec<(Range<u64>, usize, u64)>,
    /// Its length in the last archive that was read.
    archived: u64,
    pub position: u64,
    /// Bytes that were passed over since the last chunk.
    skipped: u64,
    search: Option<Search>,
    pub queued: bool,
}

impl Log {
    pub fn new(source: usize, info: LogInfo) -> Self {
        let (extents, archived, position, skipped, search, queued) = Default::default();
        Self { source, info, extents, archived, position, skipped, search, queued }
    }

    fn is_file(&self) -> bool {
        self.info.name.stream.is_file()
    }

    pub fn hear_node(&mut self, info: LogInfo) {
        self.measure(&info, self.info.length);
        self.info.held = info.held;
    }

    pub fn hear_archive(&mut self, archive: usize, Record { log, mut at }: Record) {
        // A file may have been written over since, so the node's word on it stands.
        if self.is_file() && !self.info.held.is_empty() {
            return;
        }
        self.measure(&log, self.archived);
        self.archived = log.length;
        for range in log.held.into_iter().filter(|range| !range.is_empty()) {
            let length = range.end - range.start;
            self.extents.push((range, archive, at));
            at = at.saturating_add(length);
        }
    }

    /// A stream only grows. A file that has shrunk has been begun again.
    fn measure(&mut self, info: &LogInfo, before: u64) {
        if self.is_file() && info.length < before {
            (self.info.length, self.position, self.search) = (0, 0, None);
            self.extents.clear();
        }
        self.info.length = self.info.length.max(info.length);
        self.info.ended |= info.ended;
    }

    /// What it is and what is held of it, on the node or in archives.
    pub fn describe(&self) -> LogInfo {
        let mut whole = LogInfo { held: Vec::new(), ..self.info.clone() };
        whole.hold(0..whole.length);
        let mut gaps = whole.clone();
        self.ranges().for_each(|range| gaps.cut(range));
        gaps.held.iter().for_each(|gap| whole.cut(gap));
        whole
    }

    pub fn start_at_tail(&mut self, lines: u64) {
        let from = self.info.length;
        self.position = from;
        self.search =
            (lines > 0 && from > 0).then_some(Search { lines, stride: FIRST_STRIDE, from });
    }

    pub fn is_searching(&self) -> bool {
        self.search.is_some()
    }

    /// The next bytes to look at: up to `most`, unless they are nowhere.
    pub fn next(&self, most: u64) -> (Range<u64>, Place) {
        let (position, length) = (self.position, self.info.length);
        let (byte, wanted) = match &self.search {
            Some(search) => {
                (position - 1, position.saturating_sub(search.stride.min(most))..position)
            }
            None if position >= length => return (position..position, Place::Nowhere),
            None => (position, position..length.min(position.saturating_add(most))),
        };
        let within = |range: &Range<u64>| wanted.start.max(range.start)..wanted.end.min(range.end);
        if let Some(held) = self.info.held.iter().find(|held| held.contains(&byte)) {
            return (within(held), Place::Node);
        }
        if let Some((extent, archive, at)) = self.extents.iter().rfind(|e| e.0.contains(&byte)) {
            let into_block = at.wrapping_add(byte - extent.start) % BLOCK_BYTES;
            let block =
                byte.saturating_sub(into_block)..byte.saturating_add(BLOCK_BYTES - into_block);
            let range = within(&(extent.start.max(block.start)..extent.end.min(block.end)));
            let place = Place::Archive(*archive, at.wrapping_add(range.start - extent.start));
            return (range, place);
        }
        let gap = if self.is_searching() {
            self.ranges().map(|r| r.end).filter(|&end| end < position).max().unwrap_or(0)..position
        } else {
            position
                ..self.ranges().map(|r| r.start).filter(|&at| at > position).fold(length, u64::min)
        };
        (gap, Place::Nowhere)
    }

    fn ranges(&self) -> impl Iterator<Item = &Range<u64>> {
        self.info.held.iter().chain(self.extents.iter().map(|extent| &extent.0))
    }

    /// Takes the bytes of the range that [`Log::next`] gave, or with none passes over it. Unless
    /// `growing`, the log ends at its present length.
    pub fn advance(
        &mut self,
        range: Range<u64>,
        bytes: Option<Bytes>,
        growing: bool,
    ) -> Option<Chunk> {
        if let Some(search) = &mut self.search {
            let ends = bytes.iter().flat_map(|bytes| bytes.iter().enumerate().rev());
            let starts =
                ends.filter(|(_, byte)| **byte == b'\n').map(|(at, _)| range.start + at as u64 + 1);
            let found = starts.filter(|&start| start < search.from).find(|_| {
                search.lines -= 1;
                search.lines == 0
            });
            search.stride = search.stride.saturating_mul(2);
            self.position = found.unwrap_or(range.start);
            self.search.take_if(|_| found.is_some() || range.start == 0);
            return None;
        }
        self.position = range.end;
        self.skipped += if bytes.is_none() { range.end - range.start } else { 0 };
        let last = self.position >= self.info.length && (self.info.ended || !growing);
        let name = &self.info.name;
        (last || bytes.is_some()).then(|| Chunk {
            container: name.container,
            task: name.role.task(),
            stream: name.stream.clone(),
            cut: std::mem::take(&mut self.skipped),
            bytes: bytes.unwrap_or_default(),
            last,
        })
    }
}
