//! One fetched file on disk: a folder with the content and, once that is whole, a record of it.

use creel_wire::file::{File, Visibility};
use creel_wire::frame::{read_cbor, write_cbor};
use creel_wire::{AppId, User};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

/// The first byte of a record.
const VERSION: u8 = 1;

/// An entry's folder: a disk, and a number that no other entry of the node has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub number: u64,
    pub disk: usize,
}

/// Who may use an entry.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Owner {
    All,
    User(User),
    App(AppId),
}

/// What makes two containers' files the same.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key {
    /// It has no name, since that is the link's.
    pub file: File,
    pub owner: Owner,
}

impl Key {
    pub fn new(file: &File, user: &User, app: AppId) -> Self {
        let owner = match file.visibility {
            Visibility::Public => Owner::All,
            Visibility::Private => Owner::User(user.clone()),
            Visibility::Application => Owner::App(app),
        };
        Self { file: File { name: Default::default(), ..file.clone() }, owner }
    }
}

/// What a fetcher made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    /// Its name in the entry's [`data`].
    pub name: creel_wire::OsText,
    /// What it takes on disk.
    pub bytes: u64,
    /// Changes when the source does. A source that shows no such thing is fetched each time.
    pub version: Option<String>,
    /// Changes when the copy does.
    pub fingerprint: String,
}

/// All that the next agent needs to know of an entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub key: Key,
    pub content: Content,
    /// The applications for which it has been fetched, or found to be current.
    pub apps: Vec<AppId>,
}

/// The part of an entry's folder that a fetcher fills.
pub fn data(folder: &Path) -> PathBuf {
    folder.join("data")
}

pub fn record(folder: &Path) -> PathBuf {
    folder.join("record")
}

/// No entry is synced, so none is trusted once the machine has restarted.
fn header() -> io::Result<Vec<u8>> {
    Ok([vec![VERSION], crate::machine::boot_id()?.into_bytes()].concat())
}

impl Record {
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        let mut bytes = header()?;
        write_cbor(&mut bytes, self);
        // A URL may hold a secret.
        creel_wire::atomic_file::replace(&record(folder), &bytes, 0o600).map(drop)
    }

    /// The record and when it was written, unless the entry is half done or has another header.
    pub fn read(folder: &Path) -> Option<(Self, SystemTime)> {
        let path = record(folder);
        let record = read_cbor(fs::read(&path).ok()?.strip_prefix(&header().ok()?[..])?).ok()?;
        Some((record, fs::metadata(path).ok()?.modified().ok()?))
    }
}
