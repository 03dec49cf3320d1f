//! An agent's heartbeat, which carries its containers' starts and ends as they happen.
//!
//! The frame follows a [`Stamp`](crate::channel::Stamp) whose session is the node's number.

use crate::Error;
use crate::allocate::{Completion, count};
use crate::frame::Records;
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, TryFromBytes, Unaligned};

/// The agent has accepted a container's token.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Started {
    /// The application's number.
    pub app: U32,
    /// A [`crate::ContainerNumber`].
    pub container: U64,
}

/// A container has no process left.
#[derive(Clone, Copy, Debug, TryFromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Ended {
    /// The application's number.
    pub app: U32,
    /// How it ended.
    pub completion: Completion,
}

/// All that an application's containers have used on this node so far. It replaces the last.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Used {
    /// The application's number.
    pub app: U32,
    /// See [`crate::Usage::peak_bytes`].
    pub peak_bytes: U64,
    /// See [`crate::Usage::cpu_micros`].
    pub cpu_micros: U64,
}

/// What has happened on a node since its last report. Starts come first and ends last. Any
/// record may be a repeat, after a new connection.
#[derive(Clone, Copy, Debug, Default)]
pub struct Report<'a> {
    /// Containers that have started.
    pub started: &'a [Started],
    /// Applications that have used more.
    pub used: &'a [Used],
    /// Containers that have ended.
    pub ended: &'a [Ended],
    /// The UTF-8 notes of those endings.
    pub notes: &'a [u8],
}

impl<'a> Report<'a> {
    /// Reads what follows the stamp.
    pub fn read(bytes: &'a [u8]) -> Result<Self, Error> {
        let mut records = Records(bytes);
        let [started, used, ended]: &[U32; 3] = records.one()?;
        let started = records.many(started.get())?;
        let used = records.many(used.get())?;
        let ended: &[Ended] = records.many(ended.get())?;
        let notes =
            records.rest(ended.iter().map(|e| usize::from(e.completion.note_bytes)).sum())?;
        Ok(Self { started, used, ended, notes })
    }

    /// Appends what follows the stamp.
    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(
            [count(self.started), count(self.used), count(self.ended)].as_bytes(),
        );
        out.extend_from_slice(self.started.as_bytes());
        out.extend_from_slice(self.used.as_bytes());
        out.extend_from_slice(self.ended.as_bytes());
        out.extend_from_slice(self.notes);
    }
}
