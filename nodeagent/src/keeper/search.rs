//! Finds a program as `execvp` would, and explains why one cannot start. All of it follows a user's
//! paths, so it is called with that user's rights.

use super::program::{cannot_run, not_found};
use creel_wire::Exit;
use rustix::io::Errno;
use std::ffi::{CString, OsStr};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

/// How much of a file the kernel reads to tell what it is.
const HEAD_BYTES: u64 = 256;

/// By the effective ids, which are the container's user's.
fn may_execute(file: &Path) -> bool {
    CString::new(file.as_os_str().as_bytes()).is_ok_and(|file| {
        // SAFETY: it only reads the string. Unlike the bare system call, it serves kernels before 5.8.
        unsafe { libc::faccessat(libc::AT_FDCWD, file.as_ptr(), libc::X_OK, libc::AT_EACCESS) == 0 }
    })
}

pub fn find(name: &OsStr, path: &OsStr) -> Result<PathBuf, Exit> {
    if name.as_bytes().contains(&b'/') {
        return Ok(name.into());
    }
    let mut forbidden = None;
    for file in std::env::split_paths(path).map(|folder| folder.join(name)) {
        match file.is_file() {
            true if may_execute(&file) => return Ok(file),
            true => forbidden = forbidden.or(Some(file)),
            false => {}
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
    // A FIFO would block.
    File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(file)?
        .take(HEAD_BYTES)
        .read_to_end(&mut head)?;
    Ok(head)
}

/// Text that names no interpreter is the shell's, by POSIX's rule.
pub fn is_plain_script(file: &Path) -> bool {
    let Ok(head) = head(file) else { return false };
    !head.contains(&0) && !head.starts_with(b"#!") && !head.starts_with("\u{feff}".as_bytes())
}

pub fn explain(file: &Path, errno: Errno) -> Exit {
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
        (Errno::ACCESS, _) if file.exists() && !may_execute(file) => {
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
