//! The disk space that the file holds past the end of its log.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Resource, getrlimit};

/// The file grows by multiples of this.
const STEP: u64 = 64 << 10;

pub struct Room {
    /// The offset up to which the disk is known to have set space aside.
    pub held: u64,
    pub limit: u64,
}

impl Room {
    /// Has the disk set space aside up to the offset `end`.
    pub fn hold(&mut self, file: &File, end: u64) -> io::Result<()> {
        if end <= self.held {
            return Ok(());
        }
        // To pass the process's own limit would raise SIGXFSZ, which kills.
        let limit = self.limit.min(getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX));
        if end > limit {
            return Err(io::Error::new(
                io::ErrorKind::FileTooLarge,
                format!("the file may not pass {limit} bytes"),
            ));
        }
        let (end, length) = (end.next_multiple_of(STEP).min(limit), file.metadata()?.len());
        if let Err(cause) = retry_on_intr(|| allocate(file, self.held..end)) {
            // A part of what was asked for is of no use here, and others may need it.
            file.set_len(length)?;
            return Err(cause.into());
        }
        self.held = end;
        Ok(())
    }

    /// Gives back the space past the offset `end`.
    pub fn release(&mut self, file: &File, end: u64) -> io::Result<()> {
        let end = end.next_multiple_of(STEP);
        if end < file.metadata()?.len() {
            file.set_len(end)?;
            self.held = self.held.min(end);
        }
        Ok(())
    }
}

/// Unlike the bare system call, the C library's works on every file system.
fn allocate(file: &File, Range { start, end }: Range<u64>) -> Result<(), Errno> {
    // SAFETY: the call takes no pointer, and `file` keeps the descriptor open.
    match unsafe { libc::posix_fallocate(file.as_raw_fd(), start as _, (end - start) as _) } {
        0 => Ok(()),
        code => Err(Errno::from_raw_os_error(code)),
    }
}

/// Whether `error` says that room has run out.
pub fn ran_out(error: &io::Error) -> bool {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    matches!(error.kind(), FileTooLarge | QuotaExceeded | StorageFull)
}
