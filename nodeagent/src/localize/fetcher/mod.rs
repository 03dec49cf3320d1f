//! The fetcher: a short-lived process that brings one file to the node.
//!
//! It starts in a new entry's folder, which no other process can reach, with no environment. It
//! gives up root's rights before it looks at anything that a user has named.

mod copy;
mod source;
#[cfg(test)]
mod tests;
mod tree;
mod unpack;

pub(super) use copy::take_over;

use super::cache::Outcome;
use super::entry::Content;
use crate::account::Account;
use creel_wire::depot::Pass;
use creel_wire::file::{File, Visibility};
use creel_wire::frame::write_cbor;
use creel_wire::{Enclosure, OsText, User};
use rustix::fs::{MemfdFlags, memfd_create};
use serde::{Deserialize, Serialize};
use source::Source;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::os::fd::IntoRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The argument with which an agent runs its own program, which must then call [`run`].
pub const ARGUMENT: &str = "fetcher";
const MAX_CAUSE_BYTES: usize = 16 << 10;

/// Comes on stdin, framed as a keeper's messages are. The [`Outcome`] goes to stdout.
#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub file: File,
    pub user: User,
    pub min_uid: u32,
    pub env: Vec<(OsText, OsText)>,
    pub enclosures: Vec<Enclosure>,
    pub limits: Limits,
    /// For an upload.
    pub depot: Option<(SocketAddr, creel_wire::tls::Trust, Pass)>,
    /// A copy that may still do: its folder, and what it was.
    pub held: Option<(OsText, Content)>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Limits {
    pub max_bytes: u64,
    pub max_entries: u64,
}

/// Makes this process a fetcher. It must have one thread.
pub fn run() -> io::Result<()> {
    crate::keeper::shed_inheritance()?;
    // Away from the terminal, and from signals sent to the agent's whole group.
    rustix::process::setsid()?;
    let request = crate::keeper::message::read(io::stdin())?;
    let outcome = fetch(request).unwrap_or_else(|cause| {
        let mut cause = cause.to_string();
        cause.truncate(cause.floor_char_boundary(MAX_CAUSE_BYTES));
        Outcome::Failed(cause)
    });
    let mut reply = Vec::new();
    write_cbor(&mut reply, &outcome);
    io::stdout().write_all(&reply)?;
    io::stdout().flush()
}

fn fetch(request: Request) -> io::Result<Outcome> {
    let Request { file, user, min_uid, mut env, enclosures, limits, depot, held } = request;
    let is_public = file.visibility == Visibility::Public;
    let here = std::fs::File::open(".")?;
    // Only the agent can write to the folders above it, which the account may not get through.
    let held = held.filter(|(folder, _)| std::env::set_current_dir(&folder.0).is_ok());
    // What everybody will trust is made by an account that no submitter controls.
    let account = if is_public { nobody() } else { Account::for_work_of(&user, min_uid)? };
    if let Some(account) = account {
        std::os::unix::fs::fchown(&here, Some(account.uid.as_raw()), Some(account.gid.as_raw()))?;
        account.assume()?;
    }
    // No other process of that account may reach in through /proc.
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    for Enclosure { variable, content, .. } in enclosures {
        env.push((variable.into(), hold_in_memory(&content)?.into()));
    }
    adopt(&env);
    std::thread::spawn(|| {
        // The agent sends no more, so this returns only once it has gone.
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(1)
    });
    let is_intact = |held: &Content| {
        copy::survey(Path::new(&held.name.0)).is_ok_and(|now| now.fingerprint == held.fingerprint)
    };
    let held = held.map(|(_, content)| content).filter(is_intact);
    rustix::process::fchdir(&here)?;

    if held.is_some() && source::is_pinned(&file) {
        return Ok(Outcome::Kept);
    }
    let source = Source::find(&file, depot, limits)?;
    let version = source.version();
    if version.is_some() && held.is_some_and(|held| held.version == version) {
        return Ok(Outcome::Kept);
    }
    let name = source.bring()?;
    copy::seal(Path::new("."), is_public, file.all_executable)?;
    let copy::Survey { bytes, fingerprint } = copy::survey(&name)?;
    Ok(Outcome::Fetched(Content { name: name.into(), bytes, version, fingerprint }))
}

/// The kernel's number for nobody, which needs no entry in the node's list of accounts.
fn nobody() -> Option<Account> {
    let nobody = Account { uid: 65534.into(), gid: 65534.into(), groups: Vec::new() };
    rustix::process::geteuid().is_root().then_some(nobody)
}

/// Gives the path of a file that only this process can reach, and that goes with it.
fn hold_in_memory(content: &[u8]) -> io::Result<String> {
    let mut file = std::fs::File::from(memfd_create("enclosure", MemfdFlags::CLOEXEC)?);
    file.write_all(content)?;
    Ok(format!("/proc/self/fd/{}", file.into_raw_fd()))
}

/// Some libraries read their settings from the process's environment alone.
fn adopt(env: &[(OsText, OsText)]) {
    for (OsText(name), OsText(value)) in env {
        let is_name = !name.is_empty() && !name.as_bytes().iter().any(|b| b"=\0".contains(b));
        if is_name && !value.as_bytes().contains(&0) {
            // SAFETY: the process has no other thread yet. The variables cannot come with its exec,
            // since it is still root then.
            unsafe { std::env::set_var(name, value) };
        }
    }
}
