//! The client of the depot, the manager's file service. It holds uploads and log archives.
//!
//! | Who | Pass | Sees |
//! |---|---|---|
//! | A submitter | The reply to `GetUploadAccess` | Their uploads, by hash |
//! | A node's fetcher | `Key::depot_token` with `Scope::Fetch` | One upload, by hash |
//! | An agent | See [`log_writer`] | One application's archives |
//! | A reader of logs | The reply to `GetLogAccess` | The same, to read |
//!
//! An application with no archive lists as empty. Once retention has deleted its archives, a
//! reader's every call fails with an error that says so, which [`is_expired`] knows.

pub mod line;
mod transfer;

pub use creel_wire::depot::{LOG_SUFFIX, Pass, Scope};

use crate::named::Named;
use crate::{Draft, Entry, Place, Store, Variables};
use creel_wire::call::Call;
use creel_wire::depot::{DeleteFile, ListFiles, ReadFile, StatFile, WriteFile};
use creel_wire::hello::Hello;
use creel_wire::socket::Address;
use creel_wire::token::Key;
use creel_wire::{AppId, Code};
use line::{CHUNK_BYTES, Line};
use std::io::{self, BufReader, Error, ErrorKind, Read, Result, Seek};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};
use transfer::{Download, Upload};

const EXPIRED: ErrorKind = ErrorKind::StaleNetworkFileHandle;

/// What a pass opens at the manager, as a flat folder. Nothing is contacted yet.
pub fn open(manager: Address, pass: Pass) -> Box<dyn Store> {
    let store = Named::new("the manager's depot".into(), Ok(Box::new(Depot::new(manager, pass))));
    Box::new(store.expect("it was given no error"))
}

/// Where an agent writes an application's archives, whose names must end in [`LOG_SUFFIX`]: its
/// folder in `Joined::log_store` if there is one, or else the depot, until `expires`.
pub fn log_writer(
    manager: Address,
    key: &Key,
    log_store: Option<&str>,
    app: AppId,
    expires: u32,
) -> Result<Box<dyn Store>> {
    match log_store {
        Some(url) => Place::parse(url)?.join(&app.to_string()).open(&Variables::of_process()),
        None => Ok(open(manager, Pass::Token(key.depot_token(Scope::WriteLogs(app), expires)))),
    }
}

/// Content that the depot has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Uploaded {
    /// Its name there: its BLAKE3 hash, in hexadecimal.
    pub hash: String,
    /// Its length.
    pub size: u64,
    /// Whether it had to be sent.
    pub sent: bool,
}

/// Puts all of `content` among a user's uploads, unless it is there already.
pub fn upload(manager: Address, pass: Pass, mut content: impl Read + Seek) -> Result<Uploaded> {
    content.rewind()?;
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(&mut content)?;
    let (hash, size) = (hasher.finalize().to_string(), hasher.count());
    let draft = Depot::new(manager, pass).offer(hash.clone(), Some(size))?;
    let sent = draft.is_some();
    if let Some(mut draft) = draft {
        content.rewind()?;
        io::copy(&mut BufReader::with_capacity(CHUNK_BYTES, content), &mut draft)?;
        draft.finish()?;
    }
    Ok(Uploaded { hash, size, sent })
}

/// A connection between two calls. A transfer has its own, and leaves it here if it ends well.
type Spare = Arc<Mutex<Option<Line>>>;

fn keep(spare: &Spare, line: Option<Line>) -> Option<Line> {
    std::mem::replace(&mut spare.lock().expect("a swap cannot panic"), line)
}

struct Depot {
    manager: Address,
    pass: Pass,
    spare: Spare,
}

impl Depot {
    fn new(manager: Address, pass: Pass) -> Self {
        Self { manager, pass, spare: Spare::default() }
    }

    fn line(&self) -> Result<Line> {
        if let Some(mut line) = keep(&self.spare, None)
            && line.check_quiet().is_ok()
        {
            return Ok(line);
        }
        let mut line = Line::connect(&self.manager).map_err(|cause| {
            Error::new(ErrorKind::NotConnected, format!("cannot reach the manager: {cause}"))
        })?;
        line.call(Hello::Depot(self.pass.clone())).map_err(refused)?;
        Ok(line)
    }

    fn call<C: Call>(&self, call: C) -> Result<C::Reply> {
        let mut line = self.line()?;
        let reply = line.call(call).map_err(refused)?;
        keep(&self.spare, Some(line));
        Ok(reply)
    }

    fn offer(&self, name: String, size: Option<u64>) -> Result<Option<Box<dyn Draft>>> {
        let mut line = self.line()?;
        let is_wanted = line.call(WriteFile { name, size }).map_err(refused)?;
        Ok(is_wanted.then(|| Box::new(Upload::new(line, self.spare.clone())) as _))
    }
}

impl Store for Depot {
    fn stat(&self, path: &Path) -> Result<Entry> {
        self.call(StatFile { name: name(path)? })
    }

    fn list(&self, path: &Path) -> Result<Vec<Entry>> {
        match path.as_os_str().is_empty() {
            true => self.call(ListFiles {}),
            false => Err(ErrorKind::NotADirectory.into()),
        }
    }

    fn read(&self, path: &Path, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        let call = ReadFile { name: name(path)?, start: range.start, end: range.end };
        Ok(Box::new(Download::start(self.line()?, self.spare.clone(), call)?))
    }

    fn create(&self, path: &Path) -> Result<Box<dyn Draft>> {
        self.offer(name(path)?, None)?.ok_or(ErrorKind::AlreadyExists.into())
    }

    fn delete(&self, path: &Path) -> Result<()> {
        self.call(DeleteFile { name: name(path)? })
    }
}

fn name(path: &Path) -> Result<String> {
    Ok(path.to_str().ok_or(ErrorKind::InvalidFilename)?.into())
}

/// Whether a call failed because retention has deleted the logs.
pub fn is_expired(error: &Error) -> bool {
    error.kind() == EXPIRED
}

fn refused(error: creel_wire::Error) -> Error {
    let kind = match error.code {
        Code::NotFound => ErrorKind::NotFound,
        Code::Denied | Code::Unauthenticated => ErrorKind::PermissionDenied,
        Code::Limit => ErrorKind::QuotaExceeded,
        Code::Expired => EXPIRED,
        Code::Invalid => ErrorKind::InvalidInput,
        _ => ErrorKind::Other,
    };
    Error::new(kind, error)
}
