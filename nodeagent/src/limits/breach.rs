//! The ways in which a container breaks its limits, and how its end then reads.

use creel_wire::{Cause, Exit, units};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    /// It needed more than this many bytes.
    Memory(u64),
    /// It was within this many bytes, and the kernel killed it to save the node.
    Shortage(u64),
    /// It had more than this many processes.
    Processes(u32),
}

impl Breach {
    /// Makes this the ending, whatever the main process made of it, unless it was told to stop.
    pub fn explain(self, peak_bytes: u64, exit: &mut Exit) {
        let show = |bytes: u64| units::memory(bytes.div_ceil(1 << 20));
        let figures = |limit| format!("peak {}, limit {}", show(peak_bytes), show(limit));
        let (cause, note) = match self {
            Self::Memory(limit) => {
                (Cause::OutOfMemory, format!("out of memory: {}", figures(limit)))
            }
            Self::Shortage(limit) => (
                Cause::OutOfMemory,
                format!("out of memory: the node itself ran short ({})", figures(limit)),
            ),
            Self::Processes(limit) => {
                (Cause::Exited, format!("killed: over its limit of {limit} processes and threads"))
            }
        };
        if matches!(exit.cause, Cause::Exited | Cause::LaunchFailed) {
            *exit = Exit { cause, code: 128 + libc::SIGKILL, note };
        }
    }
}

/// Adds the likely reason to the failure of a container that was refused a process.
pub fn mention_refusal(limit: u32, exit: &mut Exit) {
    if exit.cause == Cause::Exited && exit.code != 0 {
        let separator = if exit.note.is_empty() { "" } else { "; " };
        exit.note += &format!("{separator}it reached its limit of {limit} processes and threads");
    }
}
