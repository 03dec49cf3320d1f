//! The thread that runs one fetcher, and records what it made.

use super::cache::Outcome;
use super::entry::{self, Key, Owner, Record};
use super::fetcher::{self, Request};
use crate::keeper::message;
use creel_wire::AppId;
use creel_wire::frame::read_cbor;
use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

const MAX_REPLY_BYTES: u64 = 64 << 10;

pub struct Work {
    pub request: Request,
    pub key: Key,
    pub app: AppId,
    /// The new entry's folder.
    pub folder: PathBuf,
    pub held: Option<(PathBuf, Record)>,
}

impl Work {
    /// The fetcher gets `theirs`. Shutting `ours` down kills it.
    pub fn run(self, ours: &UnixStream, theirs: UnixStream) -> Outcome {
        let outcome = self.fetch(ours, theirs).and_then(|outcome| self.record(outcome));
        outcome.unwrap_or_else(|cause| Outcome::Failed(format!("the node failed: {cause}")))
    }

    fn fetch(&self, mut ours: &UnixStream, theirs: UnixStream) -> io::Result<Outcome> {
        fs::create_dir(&self.folder)?;
        fs::set_permissions(&self.folder, Permissions::from_mode(0o700))?;
        fs::create_dir(entry::data(&self.folder))?;
        let mut fetcher = Command::new(crate::own_program())
            .arg0("creel")
            .arg(fetcher::ARGUMENT)
            .env_clear()
            .current_dir(entry::data(&self.folder))
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::null())
            .spawn()?;
        let (mut request, mut reply) = (Vec::new(), Vec::new());
        message::encode(&mut request, &self.request);
        // However these fail, there is no reply.
        let _ = ours
            .write_all(&request)
            .and_then(|()| ours.take(MAX_REPLY_BYTES).read_to_end(&mut reply));
        fetcher.kill()?;
        let status = fetcher.wait()?;
        read_cbor(&reply).map_err(|_| io::Error::other(format!("its fetcher ended with {status}")))
    }

    fn record(self, outcome: Outcome) -> io::Result<Outcome> {
        match (&outcome, self.held) {
            (Outcome::Kept, Some((folder, mut record))) => {
                record.apps.push(self.app);
                record.write(&folder)?;
            }
            (Outcome::Fetched(content), _) => {
                if self.key.owner == Owner::All && rustix::process::geteuid().is_root() {
                    fetcher::take_over(&entry::data(&self.folder))?;
                }
                // From here on the modes of the content decide who may read it.
                fs::set_permissions(&self.folder, Permissions::from_mode(0o711))?;
                let record =
                    Record { key: self.key, content: content.clone(), apps: vec![self.app] };
                record.write(&self.folder)?;
            }
            _ => {}
        }
        Ok(outcome)
    }
}
