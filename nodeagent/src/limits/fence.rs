//! The keeper's part: the limits around one container at a time.

use super::Host;
use creel_wire::{Exit, Size, Usage};
use rustix::io::Errno;
use std::io;
use std::os::fd::BorrowedFd;
use std::time::Instant;

/// Limits and measures everything beneath this process, which must be a subreaper.
#[derive(Debug)]
pub struct Fence {}

impl Fence {
    /// One with no container yet.
    pub fn new(_host: Host) -> Self {
        Self {}
    }

    /// Gets ready for a container, just before its first process is made.
    pub fn prepare(&mut self, _size: Size) -> io::Result<()> {
        Ok(())
    }

    /// Moves the calling process inside, before it gives up its rights. It only makes system
    /// calls, so a child that borrows its parent's memory may call it.
    pub fn enter(&self) -> Result<(), Errno> {
        Ok(())
    }

    /// The first process has been made, or could not be.
    pub fn started(&mut self, _now: Instant) {}

    /// Changes the limits. A look is then due.
    pub fn resize(&mut self, _size: Size, _now: Instant) {}

    /// What becomes readable when a look is due before its time.
    pub fn alarm(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// When the next look is due.
    pub fn deadline(&self) -> Option<Instant> {
        None
    }

    /// Measures the container. Returns whether it has broken a limit, and must be killed at once.
    pub fn look(&mut self, _now: Instant) -> bool {
        false
    }

    /// Takes what `wait4` said of one of the container's processes.
    pub fn reaped(&mut self, _used: &libc::rusage) {}

    /// What the container has used, if that is worth telling since this was last asked.
    pub fn news(&mut self) -> Option<Usage> {
        None
    }

    /// Kills all inside in one step, where the kernel can. The caller must still walk the tree.
    pub fn kill(&self) {}

    /// No process is left. Corrects `exit` if a limit was broken, and gives the final usage.
    pub fn finish(&mut self, _exit: &mut Exit) -> Usage {
        Usage::default()
    }
}
