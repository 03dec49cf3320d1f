//! One call to the depot: what its pass allows, and its transfer.

use super::Shared;
use creel_storage::depot::line::{CHUNK_BYTES, Line, unexpected};
use creel_storage::{Draft, Store};
use creel_wire::call::{Call, decode_call, encode_refusal, encode_reply};
use creel_wire::depot::{DeleteFile, DepotCall, EndFile, ListFiles, ReadFile, StatFile, WriteFile};
use creel_wire::depot::{Pass, Scope};
use creel_wire::frame::Kind;
use creel_wire::hub::Connection;
use creel_wire::{Code, Error};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

/// The depot leaves this much of its disk free, or a twentieth if that is less, so that the
/// manager can still store its state, and a node on the same disk stays healthy.
const RESERVE_BYTES: u64 = 1 << 30;

/// Answers a call, and gives the connection back if it can take another.
pub(super) fn serve(
    shared: &Shared,
    pass: &Pass,
    line: Line,
    id: u64,
    call: DepotCall,
) -> Option<Connection> {
    let mut session = Session { shared, line, id, is_receiving: false };
    let served = shared.check(pass).and_then(|()| session.serve(pass, call));
    let Session { mut line, id, is_receiving, .. } = session;
    match served {
        Ok(()) => {}
        // The sender is not listening for a reply, and must be stopped.
        Err(error) if is_receiving => line.hub.reject(line.conn, error),
        Err(error) => encode_refusal(line.output().ok()?, id, &error),
    }
    line.hub.flush();
    line.hub.detach(line.conn)
}

struct Session<'a> {
    shared: &'a Shared,
    line: Line,
    /// The number of the call that is to be answered.
    id: u64,
    is_receiving: bool,
}

impl Session<'_> {
    fn serve(&mut self, pass: &Pass, call: DepotCall) -> Result<(), Error> {
        let logs = &self.shared.logs;
        let (app, may_write) = match pass {
            Pass::ReadLogs(token) => (token.app, false),
            Pass::Token(token) => match &token.scope {
                Scope::WriteLogs(app) => (*app, true),
                Scope::Uploads(user) => return self.serve_uploads(user, None, call),
                Scope::Fetch { user, hash } => return self.serve_uploads(user, Some(hash), call),
            },
        };
        if !may_write {
            logs.check_kept(app)?;
        }
        let store = logs.store().map_err(refusal)?;
        match call {
            DepotCall::ListFiles(_) => self.reply::<ListFiles>(logs.list(app)),
            DepotCall::StatFile(call) => {
                self.reply::<StatFile>(store.stat(&logs.path(app, &call.name)?))
            }
            DepotCall::ReadFile(call) => self.send(&*store, &logs.path(app, &call.name)?, &call),
            DepotCall::DeleteFile(call) if may_write => {
                self.reply::<DeleteFile>(store.delete(&logs.path(app, &call.name)?))
            }
            DepotCall::WriteFile(call) if may_write => {
                let draft = store.create(&logs.path(app, &call.name)?).map_err(refusal)?;
                let draft = self.receive(draft, |_| Ok(()))?;
                self.reply::<EndFile>(draft.finish())
            }
            _ => Err(denied()),
        }
    }

    /// `only` is the one upload that a fetcher may read.
    fn serve_uploads(
        &mut self,
        user: &str,
        only: Option<&str>,
        call: DepotCall,
    ) -> Result<(), Error> {
        let uploads = &self.shared.uploads;
        let may_read = |name: &str| only.is_none_or(|only| only == name);
        match call {
            DepotCall::StatFile(call) if may_read(&call.name) => {
                let path = uploads.find(user, &call.name)?;
                let entry = uploads.store.stat(&path);
                // The time changes if the same content comes again.
                let (version, modified_ms) = (call.name, None);
                self.reply::<StatFile>(entry.map(|entry| creel_storage::Entry {
                    version,
                    modified_ms,
                    ..entry
                }))
            }
            DepotCall::ReadFile(call) if may_read(&call.name) => {
                self.send(&*uploads.store, &uploads.find(user, &call.name)?, &call)
            }
            DepotCall::WriteFile(call) if only.is_none() => self.take_upload(user, &call),
            _ => Err(denied()),
        }
    }

    fn take_upload(&mut self, user: &str, call: &WriteFile) -> Result<(), Error> {
        let uploads = &self.shared.uploads;
        match uploads.find(user, &call.name) {
            Ok(_) => return self.reply::<WriteFile>(Ok(false)),
            Err(missing) if missing.code == Code::NotFound => {}
            Err(error) => return Err(error),
        }
        let size = call.size.ok_or_else(|| Error::new(Code::Invalid, "an upload needs a size"))?;
        let _allowance = uploads.admit(user, size)?;
        check_room(&self.shared.folder, size)?;
        let draft = uploads.store.create(&uploads.path(user, &call.name)?).map_err(refusal)?;
        let changed = || {
            let message =
                "the upload differs from its hash or size; did the file change meanwhile?";
            Error::new(Code::Invalid, message)
        };
        let mut hasher = blake3::Hasher::new();
        let draft = self.receive(draft, |bytes| {
            (hasher.update(bytes).count() <= size).then_some(()).ok_or_else(changed)
        })?;
        if hasher.finalize().to_hex().as_str() != call.name {
            return Err(changed());
        }
        self.reply::<EndFile>(draft.finish())
    }

    fn send(&mut self, store: &dyn Store, path: &Path, call: &ReadFile) -> Result<(), Error> {
        let mut file = store.read(path, call.start..call.end).map_err(refusal)?;
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        while file.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk).map_err(refusal)? > 0 {
            self.line.send_data(&chunk)?;
            chunk.clear();
        }
        self.reply::<ReadFile>(Ok(()))
    }

    /// Asks for a file's content, and takes it up to its [`EndFile`].
    fn receive(
        &mut self,
        mut draft: Box<dyn Draft>,
        mut inspect: impl FnMut(&[u8]) -> Result<(), Error>,
    ) -> Result<Box<dyn Draft>, Error> {
        self.reply::<WriteFile>(Ok(true))?;
        self.is_receiving = true;
        loop {
            let frame = self.line.receive()?;
            match frame.kind {
                Kind::Data => {
                    inspect(&frame.body)?;
                    check_room(&self.shared.folder, frame.body.len() as u64)?;
                    draft.write_all(&frame.body).map_err(refusal)?;
                }
                Kind::DepotCall if let (id, DepotCall::EndFile(_)) = decode_call(&frame.body)? => {
                    (self.id, self.is_receiving) = (id, false);
                    return Ok(draft);
                }
                kind => return Err(unexpected(kind)),
            }
        }
    }

    fn reply<C: Call>(&mut self, reply: io::Result<C::Reply>) -> Result<(), Error> {
        encode_reply::<C>(self.line.output()?, self.id, &reply.map_err(refusal));
        Ok(())
    }
}

fn check_room(folder: &Path, wanted: u64) -> Result<(), Error> {
    let disk = rustix::fs::statvfs(folder).map_err(|cause| refusal(cause.into()))?;
    let [free, total] = [disk.f_bavail, disk.f_blocks].map(|n| n.saturating_mul(disk.f_frsize));
    // Some network file systems report no size at all.
    if total == 0 || wanted.saturating_add(RESERVE_BYTES.min(total / 20)) <= free {
        return Ok(());
    }
    let message = format!(
        "the manager's disk is too full for this file: {} has {} MiB free",
        folder.display(),
        free >> 20
    );
    Err(Error::new(Code::Limit, message))
}

fn denied() -> Error {
    Error::new(Code::Denied, "the pass to the depot does not allow this")
}

pub(super) fn refusal(cause: io::Error) -> Error {
    let code = match cause.kind() {
        ErrorKind::NotFound => Code::NotFound,
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Code::Limit,
        _ => Code::Unavailable,
    };
    Error::new(code, cause.to_string())
}
