//! The audit log: a line of JSON for each thing done or refused, written by a thread of its own.

mod entry;
mod file;
mod ration;

pub(crate) use entry::Entry;

use crate::clock::Now;
use creel_wire::Code;
use serde::Serialize;
use std::io;
use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;

/// The name of the audit log in a cluster's folder.
pub const AUDIT_LOG: &str = "audit.log";
const VERSION: u8 = 1;
/// How many lines may wait for a slow disk. More are counted and dropped, and the cluster goes on.
const MAX_WAITING: usize = 1 << 16;
/// Lines gather for this long after a write, so that a busy front seldom has to wake the thread.
const REST: std::time::Duration = std::time::Duration::from_millis(10);

#[derive(Debug, Serialize)]
struct Line {
    version: u8,
    #[serde(serialize_with = "as_text")]
    time: jiff::Timestamp,
    #[serde(flatten)]
    entry: Entry,
    /// How many refusals of this caller have been left out since the last.
    #[serde(skip_serializing_if = "is_zero")]
    skipped: u64,
    /// How many lines the disk has not taken since the last.
    #[serde(skip_serializing_if = "is_zero")]
    lost: u64,
}

fn as_text<S: serde::Serializer>(time: &jiff::Timestamp, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(&format_args!("{time:.3}"))
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// Dropping it writes what is left.
#[derive(Debug)]
pub(crate) struct AuditLog {
    /// As in `Security::audit_size`.
    size: u64,
    lines: Vec<Line>,
    rations: ration::Rations,
    last: Now,
    lost: u64,
    waiting: Arc<AtomicUsize>,
    writer: Option<(Sender<Batch>, JoinHandle<()>)>,
}

/// Lines, and the size that the files may then have.
type Batch = (Vec<Line>, u64);

impl AuditLog {
    pub fn start(dir: PathBuf) -> io::Result<Self> {
        let ((sender, batches), waiting) = (mpsc::channel(), Arc::<AtomicUsize>::default());
        let (thread, left) =
            (std::thread::Builder::new().name("creel-audit".into()), waiting.clone());
        let writer = Some((sender, thread.spawn(move || write(&dir, &batches, &left))?));
        let (size, lines, rations, last, lost) = Default::default();
        Ok(Self { size, lines, rations, last, lost, waiting, writer })
    }

    pub fn record(&mut self, entry: Entry, now: Now) {
        self.last = now;
        let skipped = match entry.refused {
            Some(Code::Denied | Code::Unauthenticated) if entry.is_look => self.ration(&entry),
            _ if entry.is_look => None,
            Some(_) => self.ration(&entry),
            None => Some(0),
        };
        if let Some(skipped) = skipped {
            self.push(entry, skipped);
        }
    }

    fn ration(&mut self, entry: &Entry) -> Option<u64> {
        self.rations.take(entry.real_user.as_ref().or(entry.user.as_ref()), self.last.uptime)
    }

    fn push(&mut self, entry: Entry, skipped: u64) {
        if self.waiting.load(Relaxed) + self.lines.len() >= MAX_WAITING {
            self.lost += 1 + skipped;
            return;
        }
        let time =
            jiff::Timestamp::from_millisecond(self.last.unix_ms() as i64).unwrap_or_default();
        self.lines.push(Line {
            version: VERSION,
            time,
            entry,
            skipped,
            lost: take(&mut self.lost),
        });
    }

    /// Hands a turn's lines to the thread.
    pub fn flush(&mut self, size: u64) {
        self.size = size;
        if let Some((sender, _)) = self.writer.as_ref().filter(|_| !self.lines.is_empty()) {
            self.waiting.fetch_add(self.lines.len(), Relaxed);
            sender.send((take(&mut self.lines), size)).expect("the thread outlasts its sender");
        }
    }
}

impl Drop for AuditLog {
    fn drop(&mut self) {
        for (user, skipped) in take(&mut self.rations).drain() {
            self.push(Entry { user, ..Entry::new("count_refusals") }, skipped);
        }
        self.flush(self.size);
        if let Some((sender, thread)) = self.writer.take() {
            drop(sender);
            thread.join().expect("it has no cause to panic");
        }
    }
}

fn write(dir: &Path, batches: &Receiver<Batch>, waiting: &AtomicUsize) {
    let mut lost = 0;
    while let Ok((mut lines, size)) = batches.recv() {
        lines.extend(batches.try_iter().flat_map(|(lines, _)| lines));
        let was_failing = lost > 0;
        lines[0].lost += take(&mut lost);
        let mut bytes = Vec::new();
        for line in &lines {
            serde_json::to_writer(&mut bytes, line).expect("a line is plain data");
            bytes.push(b'\n');
        }
        if let Err(cause) = file::append(dir, &bytes, size) {
            lost = lines.iter().map(|line| 1 + line.skipped + line.lost).sum();
            if !was_failing {
                tracing::error!("cannot write {}: {cause}", dir.join(AUDIT_LOG).display());
            }
        }
        waiting.fetch_sub(lines.len(), Relaxed);
        std::thread::sleep(REST);
    }
}
