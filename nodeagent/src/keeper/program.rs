//! Finds and starts a launch's program as `execvp` would, and explains why one cannot start.

use super::spawn::spawn;
use creel_wire::{Cause, Exit, Launch, OsText};
use rustix::fs::Access;
use rustix::io::Errno;
use rustix::process::Pid;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Where programs are sought if the environment has no `PATH`.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// How much of a file the kernel reads to tell what it is.
const HEAD_BYTES: u64 = 256;
const CANNOT_RUN: i32 = 126;
const NOT_FOUND: i32 = 127;

/// The ending of a container whose program cannot run.
pub fn cannot_run(note: String) -> Exit {
    Exit { cause: Cause::LaunchFailed, code: CANNOT_RUN, note }
}

fn not_found(note: String) -> Exit {
    Exit { code: NOT_FOUND, ..cannot_run(note) }
}

/// `NAME=value` by name. Of two values for one name, the later holds.
type Environment = BTreeMap<OsString, CString>;

/// A launch, in the form that the kernel takes.
#[derive(Debug)]
pub struct Program {
    bundled: bool,
    args: Vec<CString>,
    env: Environment,
}

impl Program {
    pub fn new(launch: &Launch) -> Result<Self, Exit> {
        let words = launch.command.iter().map(|word| word.0.as_bytes());
        let args = launch.bundled.then_some(&b"creel"[..]).into_iter().chain(words);
        let args = args.map(CString::new).collect::<Result<Vec<_>, _>>();
        let args = args.map_err(|_| cannot_run("an argument holds a NUL byte".into()))?;
        if args.first().is_none_or(|name| name.is_empty()) {
            return Err(not_found("the command is empty".into()));
        }
        let mut env = environment(&launch.env)?;
        // One inherited from a submitting master would name a file that is not this container's.
        env.remove(OsStr::new(creel_wire::client::Credentials::VARIABLE));
        Ok(Self { bundled: launch.bundled, args, env })
    }

    /// Starts it in the current folder. `own` variables override the launch's.
    pub fn start(
        &self,
        own: &[(OsText, OsText)],
        outputs: [BorrowedFd<'_>; 2],
    ) -> Result<Pid, Exit> {
        let own = environment(own)?;
        let shared = self.env.iter().filter(|(name, _)| !own.contains_key(*name));
        let env: Vec<&CStr> = shared.chain(&own).map(|(_, entry)| &**entry).collect();
        let mut args: Vec<&CStr> = self.args.iter().map(|arg| &**arg).collect();
        let file = if self.bundled {
            crate::own_program()
        } else {
            let path = env.iter().find_map(|entry| entry.to_bytes().strip_prefix(b"PATH="));
            let path = OsStr::from_bytes(path.unwrap_or(DEFAULT_PATH.as_bytes()));
            find(OsStr::from_bytes(args[0].to_bytes()), path)?
        };
        let c_file = CString::new(file.as_os_str().as_bytes()).expect("its parts have no NUL");
        let mut started = spawn(&c_file, &args, &env, outputs);
        if started == Err(Errno::NOEXEC) && head(&file).is_ok_and(|head| is_plain_script(&head)) {
            args.splice(..1, [c"sh", c"--", &c_file]);
            started = spawn(c"/bin/sh", &args, &env, outputs);
        }
        started.map_err(|errno| explain(&file, errno))
    }
}

fn environment(variables: &[(OsText, OsText)]) -> Result<Environment, Exit> {
    let entry = |(OsText(name), OsText(value)): &(OsText, OsText)| {
        let named = !name.is_empty() && !name.as_bytes().contains(&b'=');
        match CString::new([name.as_bytes(), b"=", value.as_bytes()].concat()) {
            Ok(entry) if named => Ok((name.clone(), entry)),
            Ok(_) => Err(cannot_run(format!("{name:?} cannot name a variable"))),
            Err(_) => Err(cannot_run(format!("the variable {name:?} holds a NUL byte"))),
        }
    };
    variables.iter().map(entry).collect()
}

fn find(name: &OsStr, path: &OsStr) -> Result<PathBuf, Exit> {
    if name.as_bytes().contains(&b'/') {
        return Ok(name.into());
    }
    let mut forbidden = None;
    for file in std::env::split_paths(path).map(|folder| folder.join(name)) {
        match rustix::fs::access(&file, Access::EXEC_OK) {
            Ok(()) if file.is_file() => return Ok(file),
            Err(Errno::ACCESS) if file.is_file() => forbidden = forbidden.or(Some(file)),
            _ => {}
        }
    }
    forbidden.ok_or_else(|| {
        let hint = if Path::new(name).is_file() {
            format!("; the one in this folder is {:?}", Path::new(".").join(name))
        } else if name.as_bytes().contains(&b' ') {
            "; no shell reads the command, so pass each word apart or use sh -c".into()
        } else {
            String::new()
        };
        not_found(format!("{name:?} was not found on the PATH{hint}"))
    })
}

fn head(file: &Path) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    File::open(file)?.take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok(head)
}

/// Text that names no interpreter is the shell's, by POSIX's rule.
fn is_plain_script(head: &[u8]) -> bool {
    !head.contains(&0) && !head.starts_with(b"#!") && !head.starts_with("\u{feff}".as_bytes())
}

fn explain(file: &Path, errno: Errno) -> Exit {
    // Opening anything else, such as a FIFO, could block.
    let head = if file.is_file() { head(file).unwrap_or_default() } else { Vec::new() };
    let head = String::from_utf8_lossy(&head);
    let line = head.strip_prefix("#!").and_then(|rest| rest.split('\n').next());
    let interpreter = line.and_then(|line| line.split([' ', '\t']).find(|word| !word.is_empty()));
    let why = match (errno, interpreter) {
        (Errno::NOENT | Errno::NOTDIR, _) if !file.exists() => {
            return not_found(format!("{file:?} does not exist"));
        }
        (Errno::NOENT, Some(name)) if name.ends_with('\r') => {
            "it has Windows line endings (CRLF); save it with LF".into()
        }
        (Errno::NOENT, Some(name)) => format!("its interpreter {name:?} does not exist"),
        (Errno::NOENT, None) => "the loader that it was built for does not exist".into(),
        (Errno::ACCESS, _) if file.is_dir() => "it is a folder".into(),
        (Errno::ACCESS, _)
            if file.exists() && rustix::fs::access(file, Access::EXEC_OK).is_err() =>
        {
            "it is not executable (try chmod +x)".into()
        }
        (Errno::NOEXEC, _) if head.starts_with('\u{feff}') => {
            "it starts with a byte order mark; save it without one".into()
        }
        (Errno::NOEXEC, _) => "it is not a program for this machine".into(),
        (Errno::TOOBIG, _) => "its arguments and environment are too long".into(),
        _ => io::Error::from(errno).to_string(),
    };
    cannot_run(format!("{file:?} cannot run: {why}"))
}
