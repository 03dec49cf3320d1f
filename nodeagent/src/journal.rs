//! The file from which the next agent takes up: a list of entries, each a length, a checksum and CBOR.
//!
//! It is written at every turn and never synced. It need only outlast the agent's process, since no
//! container outlasts the machine's.

use crate::machine::boot_id;
use crate::service::Ports;
use crate::state::Record;
use creel_wire::atomic_file;
use creel_wire::frame::{read_cbor, write_cbor};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

const VERSION: u32 = 1;
/// It is written afresh when it has grown by this, and to several times its size.
const SLACK_BYTES: u64 = 4 << 20;
/// On an idle node, where nothing waits for the snapshot, this and its own size are enough.
const IDLE_SLACK_BYTES: u64 = 64 << 10;
const RECORDS_PER_ENTRY: usize = 4096;

/// The first entry. Each of the others is a list of records, which count together or not at all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Head {
    pub version: u32,
    /// The kernel's name for this run of the machine, or empty once the node is leaving.
    pub boot: String,
    pub instance: u64,
    pub port: u16,
    pub service_ports: Ports,
}

/// What an earlier agent wrote.
#[derive(Debug, Default)]
pub struct Past {
    /// Absent unless the records are sure to be all: the manager must then count the node as new.
    pub head: Option<Head>,
    pub records: Vec<Record>,
}

impl Past {
    pub fn read(path: &Path) -> io::Result<Self> {
        let bytes = match fs::read(path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            read => read?,
        };
        let (mut past, mut rest) = (Self::default(), &bytes[..]);
        let read = next::<Head>(&mut rest).and_then(|head| {
            past.head = Some(head.ok_or("it is cut short")?);
            while past.head.as_ref().is_some_and(|head| head.version <= VERSION)
                && let Some(records) = next::<Vec<Record>>(&mut rest)?
            {
                past.records.extend(records);
            }
            Ok(())
        });
        if let Some(version) = past.head.as_ref().map(|head| head.version).filter(|&v| v > VERSION)
        {
            return Err(io::Error::other(format!("a newer Creel wrote it, in format {version}")));
        }
        if let Err(why) = read {
            tracing::warn!("{path:?} is damaged ({why}), so the node joins as a new one");
            past.head = None;
        }
        let boot = boot_id()?;
        past.head.take_if(|head| head.boot != boot);
        Ok(past)
    }
}

/// Gives `None` at the end, and at an entry that an agent died writing, and so never acted on.
fn next<T: DeserializeOwned>(bytes: &mut &[u8]) -> Result<Option<T>, String> {
    let Some((head, rest)) = bytes.split_first_chunk::<12>() else { return Ok(None) };
    let [length, length_sum, sum] =
        [0, 1, 2].map(|word| u32::from_le_bytes(head.as_chunks().0[word]));
    let Some((body, rest)) = rest.split_at_checked(length as usize) else {
        return if length_sum == !length { Ok(None) } else { Err("a length is wrong".into()) };
    };
    if crc32fast::hash(body) != sum {
        return Err("a checksum is wrong".into());
    }
    *bytes = rest;
    read_cbor(body).map(Some).map_err(|error| error.message)
}

fn entry(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    let mut body = Vec::new();
    write_cbor(&mut body, value);
    let length = body.len() as u32;
    out.extend([length, !length, crc32fast::hash(&body)].into_iter().flat_map(u32::to_le_bytes));
    out.extend(body);
}

#[derive(Debug)]
pub struct Journal {
    path: PathBuf,
    head: Head,
    /// Absent before the first snapshot, and after a failure.
    file: Option<File>,
    /// How much more it takes before a snapshot is due.
    room: u64,
    /// Likewise on an idle node.
    idle_room: u64,
}

impl Journal {
    pub fn new(path: PathBuf, last: Head) -> io::Result<Self> {
        let head = Head { version: VERSION, boot: boot_id()?, ..last };
        Ok(Self { path, head, file: None, room: 0, idle_room: 0 })
    }

    pub fn is_open(&self) -> bool {
        self.file.is_some()
    }

    pub fn wants_snapshot(&self, is_idle: bool) -> bool {
        self.room == 0 || is_idle && self.idle_room == 0
    }

    pub fn port(&self) -> u16 {
        self.head.port
    }

    pub fn set_port(&mut self, port: u16) {
        if std::mem::replace(&mut self.head.port, port) != port {
            self.room = 0;
        }
    }

    pub fn service_ports(&self) -> &Ports {
        &self.head.service_ports
    }

    pub fn set_service_ports(&mut self, ports: Ports) {
        if self.head.service_ports != ports {
            (self.head.service_ports, self.room) = (ports, 0);
        }
    }

    /// Makes the next agent join as a new node. A leaving one reports no loss but by its goodbye,
    /// which may not arrive.
    pub fn sign_off(&mut self) {
        if !std::mem::take(&mut self.head.boot).is_empty() {
            self.room = 0;
        }
    }

    pub fn append(&mut self, records: &[Record]) -> io::Result<()> {
        let Some(file) = self.file.as_mut().filter(|_| !records.is_empty()) else { return Ok(()) };
        let mut bytes = Vec::new();
        entry(&mut bytes, records);
        self.room = self.room.saturating_sub(bytes.len() as u64);
        self.idle_room = self.idle_room.saturating_sub(bytes.len() as u64);
        file.write_all(&bytes).inspect_err(|_| self.give_up())
    }

    /// Starts afresh from a snapshot.
    pub fn replace(&mut self, records: &[Record]) -> io::Result<()> {
        let mut bytes = Vec::new();
        entry(&mut bytes, &self.head);
        records.chunks(RECORDS_PER_ENTRY).for_each(|records| entry(&mut bytes, records));
        let written = atomic_file::replace(&self.path, &bytes, 0o600);
        self.file = Some(written.inspect_err(|_| self.give_up())?);
        self.room = SLACK_BYTES + 3 * bytes.len() as u64;
        self.idle_room = IDLE_SLACK_BYTES + bytes.len() as u64;
        Ok(())
    }

    /// One that has fallen behind would mislead the next agent, whereas none makes it start afresh.
    fn give_up(&mut self) {
        self.file = None;
        let _ = fs::remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written() -> (tempfile::TempDir, PathBuf, Vec<u8>) {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("journal");
        let mut journal =
            Journal::new(path.clone(), Head { instance: 7, ..Head::default() }).unwrap();
        journal.replace(&[Record::Settled(1)]).unwrap();
        journal.append(&[Record::Settled(2), Record::Settled(3)]).unwrap();
        let bytes = fs::read(&path).unwrap();
        (dir, path, bytes)
    }

    #[test]
    fn a_torn_last_entry_is_dropped_whole() {
        let (_dir, path, bytes) = written();
        assert_eq!(Past::read(&path).unwrap().records.len(), 3);
        for lost in 1..30 {
            fs::write(&path, &bytes[..bytes.len() - lost]).unwrap();
            let past = Past::read(&path).unwrap();
            assert_eq!((past.head.unwrap().instance, past.records.len()), (7, 1));
        }
    }

    #[test]
    fn an_idle_node_sheds_a_history_that_a_busy_one_keeps() {
        let (_dir, path, _) = written();
        let mut journal = Journal::new(path, Head::default()).unwrap();
        journal.replace(&[]).unwrap();
        journal.append(&[Record::Settled(1)]).unwrap();
        assert!(!journal.wants_snapshot(true));
        journal.append(&Vec::from_iter((0..10_000).map(Record::Settled))).unwrap();
        assert!(journal.wants_snapshot(true) && !journal.wants_snapshot(false));
        journal.replace(&[]).unwrap();
        assert!(!journal.wants_snapshot(true));
    }

    #[test]
    fn no_damage_passes_for_a_whole_journal() {
        let (_dir, path, bytes) = written();
        for at in 0..bytes.len() {
            let mut damaged = bytes.clone();
            damaged[at] ^= 0x10;
            fs::write(&path, damaged).unwrap();
            let past = Past::read(&path).unwrap();
            assert!(past.head.is_none() || past.records.len() == 3, "byte {at}");
        }
    }

    #[test]
    fn leaving_makes_a_new_node_and_a_newer_format_is_refused() {
        let (_dir, path, _) = written();
        let mut journal = Journal::new(path.clone(), Head::default()).unwrap();
        journal.sign_off();
        journal.replace(&[Record::Settled(1)]).unwrap();
        let past = Past::read(&path).unwrap();
        assert_eq!((past.head, past.records.len()), (None, 1));

        journal.head.version += 1;
        journal.replace(&[]).unwrap();
        assert!(Past::read(&path).unwrap_err().to_string().contains("newer"));
    }
}
