//! How any agent finds the process of a keeper that has not taken up an order to stop.
//!
//! Each keeper locks the byte of the sockets' folder that has its number. The kernel names a lock's
//! holder, and frees the lock at its death, so the id is never one that has passed to another.

use rustix::process::{Flock, FlockOffsetType, FlockType, Pid, fcntl_getlk};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

/// The lock lasts while the file is open.
pub fn wear(sockets: &Path, keeper: u32) -> io::Result<File> {
    let folder = File::open(sockets)?;
    // SAFETY: a `flock` is plain numbers, and the kernel only reads it. rustix locks no range.
    let outcome = unsafe {
        let mut lock: libc::flock = std::mem::zeroed();
        (lock.l_type, lock.l_start, lock.l_len) = (libc::F_RDLCK as _, keeper.into(), 1);
        libc::fcntl(folder.as_raw_fd(), libc::F_SETLK, &lock)
    };
    if outcome == 0 { Ok(folder) } else { Err(io::Error::last_os_error()) }
}

pub fn wearer(sockets: &File, keeper: u32) -> Option<Pid> {
    let (typ, offset_type) = (FlockType::WriteLock, FlockOffsetType::Set);
    let lock = Flock { start: keeper.into(), length: 1, pid: None, typ, offset_type };
    fcntl_getlk(sockets, &lock).ok()??.pid
}
