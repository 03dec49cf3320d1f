//! A launch's program, arguments and environment, and its start as by `execvp`.

use super::rights::acting;
use super::search::{explain, find, is_plain_script};
use super::spawn::{Context, Failure, spawn};
use crate::limits::Fence;
use creel_wire::client::Credentials;
use creel_wire::{Cause, Enclosure, Exit, Launch, OsText};
use rustix::io::Errno;
use rustix::process::Pid;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsStr};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Where programs are sought if the environment has no `PATH`.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const CANNOT_RUN: i32 = 126;
const NOT_FOUND: i32 = 127;

/// The ending of a container whose program cannot run.
pub fn cannot_run(note: String) -> Exit {
    Exit { cause: Cause::LaunchFailed, code: CANNOT_RUN, note }
}

/// The ending of a container for which no process can be made.
pub fn no_process(cause: &io::Error) -> Exit {
    cannot_run(format!("the node cannot start another process: {cause}"))
}

pub fn not_found(note: String) -> Exit {
    Exit { code: NOT_FOUND, ..cannot_run(note) }
}

/// A launch, in the form that the kernel takes. The agent makes it, so that a keeper's copy is two
/// blocks of memory and not hundreds.
#[derive(Debug, Serialize, Deserialize)]
pub struct Program {
    bundled: bool,
    pub is_master: bool,
    /// Each ends with a NUL.
    args: ByteBuf,
    /// Each `NAME=value` ends with a NUL.
    env: ByteBuf,
    pub dir: Option<OsText>,
    pub grace_ms: Option<u32>,
    umask: Option<u32>,
    pub enclosures: Vec<Enclosure>,
    pub error_logs: Vec<String>,
}

/// A program that has been found, with one container's variables.
pub struct Command<'a> {
    pub program: &'a Program,
    own: Vec<u8>,
    file: PathBuf,
}

impl Program {
    /// `defaults` are variables that the launch may override.
    pub fn new(launch: &Launch, defaults: &[(OsText, OsText)]) -> Result<Self, Exit> {
        let words = launch.command.iter().map(|word| word.0.as_bytes());
        let mut args = Vec::new();
        for word in launch.bundled.then_some(&b"creel"[..]).into_iter().chain(words) {
            let word = CString::new(word);
            let word = word.map_err(|_| cannot_run("an argument holds a NUL byte".into()))?;
            args.extend(word.as_bytes_with_nul());
        }
        if args.first().is_none_or(|&byte| byte == 0) {
            return Err(not_found("the command is empty".into()));
        }
        // Inherited from a submitting container, these would name files that are not this one's.
        let is_stale =
            |name: &OsText| name.0 == Credentials::VARIABLE || name.0 == creel_wire::file::VARIABLE;
        let env = defaults.iter().chain(&launch.env).filter(|(name, _)| !is_stale(name));
        Ok(Self {
            bundled: launch.bundled,
            is_master: super::is_bundled_master(launch),
            args: args.into(),
            env: environment(env)?.into(),
            dir: launch.dir.clone(),
            grace_ms: launch.grace_ms,
            umask: launch.umask,
            enclosures: launch.enclosures.clone(),
            error_logs: launch.error_logs.clone(),
        })
    }

    pub fn sets(&self, variable: &str) -> bool {
        value(&self.env, variable).is_some()
    }

    /// Looks for it from the current folder, with the current rights. `own` variables override the launch's.
    pub fn find(&self, own: &[(OsText, OsText)]) -> Result<Command<'_>, Exit> {
        let own = environment(own.iter())?;
        let file = if self.bundled {
            crate::own_program()
        } else {
            let path = value(&own, "PATH").or_else(|| value(&self.env, "PATH"));
            let name = strings(&self.args).next().expect("it is not empty").to_bytes();
            find(OsStr::from_bytes(name), path.unwrap_or(OsStr::new(DEFAULT_PATH)))?
        };
        Ok(Command { program: self, own, file })
    }
}

impl Command<'_> {
    pub fn start(&self, context: &Context<'_>, fence: &Fence) -> Result<Pid, Exit> {
        let Self { program, own, file } = self;
        let names = Vec::from_iter(strings(own).map(name_of));
        let shared = strings(&program.env).filter(|entry| !names.contains(&name_of(entry)));
        let env = Vec::from_iter(shared.chain(strings(own)));
        let mut args = Vec::from_iter(strings(&program.args));
        let c_file = CString::new(file.as_os_str().as_bytes()).expect("its parts have no NUL");
        let mut started = spawn(&c_file, &args, &env, program.umask, context, fence);
        if started == Err(Failure::Exec(Errno::NOEXEC))
            && acting(context.rights, || is_plain_script(file)) == Ok(true)
        {
            args.splice(..1, [c"sh", c"--", &c_file]);
            started = spawn(c"/bin/sh", &args, &env, program.umask, context, fence);
        }
        let unready = |errno| cannot_run(format!("the node cannot prepare its process: {errno}"));
        started.map_err(|failure| match failure {
            Failure::Fork(errno) => no_process(&errno.into()),
            Failure::Prepare(errno) => unready(errno),
            Failure::Exec(errno) => {
                acting(context.rights, || explain(file, errno)).unwrap_or_else(unready)
            }
        })
    }
}

/// Of two values for one name, the later holds.
fn environment<'a>(variables: impl Iterator<Item = &'a (OsText, OsText)>) -> Result<Vec<u8>, Exit> {
    let mut last = BTreeMap::new();
    for (OsText(name), OsText(value)) in variables {
        last.insert(name, value);
    }
    let mut block = Vec::new();
    for (name, value) in last {
        if name.as_bytes().contains(&0) || value.as_bytes().contains(&0) {
            return Err(cannot_run(format!("the variable {name:?} holds a NUL byte")));
        }
        if name.is_empty() || name.as_bytes().contains(&b'=') {
            return Err(cannot_run(format!("{name:?} cannot name a variable")));
        }
        for part in [name.as_bytes(), b"=", value.as_bytes(), b"\0"] {
            block.extend_from_slice(part);
        }
    }
    Ok(block)
}

fn strings(mut block: &[u8]) -> impl Iterator<Item = &CStr> {
    std::iter::from_fn(move || {
        let string = CStr::from_bytes_until_nul(block).ok()?;
        block = &block[string.count_bytes() + 1..];
        Some(string)
    })
}

fn name_of(entry: &CStr) -> &[u8] {
    entry.to_bytes().split(|&byte| byte == b'=').next().unwrap_or_default()
}

fn value<'a>(block: &'a [u8], name: &str) -> Option<&'a OsStr> {
    let value =
        |entry: &'a CStr| entry.to_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=");
    strings(block).find_map(value).map(OsStr::from_bytes)
}
