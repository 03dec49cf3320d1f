//! The allocation path between a master and the manager: fixed-layout records, read in place.
//!
//! Both frames follow a [`Stamp`](crate::channel::Stamp) whose session is the application's
//! number. The manager pushes an update as soon as it has something to say, and answers every
//! heartbeat with one. Every grant is followed, in the end, by exactly one completion.

use crate::frame::Records;
use crate::token::Secret;
use crate::{Cause, ContainerNumber, Error, Exit, NodeId, Size};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::mem::offset_of;
use zerocopy::little_endian::{F32, I32, I64, U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, TryFromBytes, Unaligned};

/// Asks for `count` containers of one size.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Ask {
    /// The master's name for the ask, which no other of its outstanding asks may have.
    pub id: U64,
    /// Smaller is served first.
    pub priority: I32,
    /// How many containers.
    pub count: U32,
    /// The size of each; see [`Size`].
    pub size: [U32; Size::RESOURCES],
    /// How many of the frame's places, taken in order, this ask prefers.
    pub places: U16,
    /// Any of [`Ask::STRICT`], [`Ask::GANG`] and [`Ask::TABLE`].
    pub flags: U16,
    /// The label of the nodes that will do: [`Ask::DEFAULT_LABEL`], [`Ask::NO_LABEL`], or a number
    /// from [`Resolve`](crate::master::Resolve).
    pub label: U16,
    /// The GPU models that will do, with bit `n` set for the model that `Resolve` numbered `n`.
    /// 0 takes any.
    pub models: U32,
}

impl Ask {
    /// YARN's `relaxLocality = false`: only the ask's places will do.
    pub const STRICT: u16 = 1;
    /// All `count` containers are granted together, or none. A change can only cancel the ask.
    pub const GANG: u16 = 2;
    /// Its places are YARN's table. The first word is for how many milliseconds the ask has waited
    /// already. Then each place is followed by the most containers that it should supply, to which a
    /// rack may add [`Place::CLOSED`].
    pub const TABLE: u16 = 4;
    /// The application's label, or else its queue's default.
    pub const DEFAULT_LABEL: u16 = 0;
    /// No label, whatever the application's default.
    pub const NO_LABEL: u16 = u16::MAX;
}

/// A preferred node or rack: a node's number, or a rack's with the top bit set.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(transparent)]
pub struct Place(pub U32);

impl Place {
    /// Set in a rack's place.
    pub const RACK: u32 = 1 << 31;
    /// Set in a rack's count in a [table](Ask::TABLE) if only its listed nodes will do.
    pub const CLOSED: u32 = 1 << 31;
}

/// Raises or lowers what an ask still waits for. `i64::MIN` cancels it.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Change {
    /// The ask.
    pub ask: U64,
    /// How many containers to add, or if negative to take away. In an [`Update`], how many were:
    /// no more can be taken than were waiting, and none can be added once none waits.
    pub by: I64,
}

/// A granted container. The record is also the token that starts it.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Grant {
    /// The ask that it answers.
    pub ask: U64,
    /// A [`crate::ContainerNumber`].
    pub container: U64,
    /// A [`crate::NodeId`].
    pub node: U32,
    /// When it expires unless started, in seconds since 1970.
    pub expires: U32,
    /// See [`Size`].
    pub size: [U32; Size::RESOURCES],
    /// Its GPUs, with bit `n` set for the node's device `n`.
    pub devices: U32,
    /// The keyed hash.
    pub proof: Secret,
}

impl Grant {
    /// The container.
    pub fn container_number(&self) -> ContainerNumber {
        ContainerNumber(self.container.get())
    }

    /// Its node.
    pub fn node_id(&self) -> NodeId {
        NodeId(self.node.get())
    }

    /// The bytes that the proof covers.
    #[inline]
    pub(crate) fn claims(&self) -> &[u8] {
        &self.as_bytes()[offset_of!(Self, container)..offset_of!(Self, proof)]
    }
}

impl Serialize for Grant {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.as_bytes())
    }
}

impl<'de> Deserialize<'de> for Grant {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes: [u8; size_of::<Grant>()] = serde_bytes::deserialize(deserializer)?;
        Ok(zerocopy::transmute!(bytes))
    }
}

/// A container has ended, and its room is free.
#[derive(Clone, Copy, Debug, TryFromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Completion {
    /// A [`crate::ContainerNumber`].
    pub container: U64,
    /// See [`crate::Exit::code`].
    pub code: I32,
    /// How many bytes of the frame's notes, taken in order, are about this container.
    pub note_bytes: U16,
    /// Why it ended.
    pub cause: Cause,
    /// Zero.
    pub reserved: u8,
}

impl Completion {
    /// The record of an ending, whose note is appended to the frame's `notes`.
    #[inline]
    pub fn new(container: ContainerNumber, exit: &Exit, notes: &mut Vec<u8>) -> Self {
        if !exit.note.is_empty() {
            notes.extend_from_slice(exit.note.as_bytes());
        }
        Self {
            container: container.0.into(),
            code: exit.code.into(),
            note_bytes: (exit.note.len() as u16).into(),
            cause: exit.cause,
            reserved: 0,
        }
    }

    /// Its container and ending, whose note is taken off the front of the frame's `notes`.
    #[inline]
    pub fn read(&self, notes: &mut &[u8]) -> (ContainerNumber, Exit) {
        let note = notes.split_off(..usize::from(self.note_bytes)).unwrap_or_default();
        let note = String::from_utf8_lossy(note).into_owned();
        let exit = Exit { cause: self.cause, code: self.code.get(), note };
        (ContainerNumber(self.container.get()), exit)
    }
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct AllocateHead {
    progress: F32,
    releases: U32,
    asks: U32,
    places: U32,
    changes: U32,
}

/// What a master sends. The manager applies releases, then asks, then changes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allocate<'a> {
    /// From 0 to 1.
    pub progress: f32,
    /// The numbers of containers to give back, running or not.
    pub releases: &'a [U64],
    /// New asks.
    pub asks: &'a [Ask],
    /// The places of those asks.
    pub places: &'a [Place],
    /// Changes to asks.
    pub changes: &'a [Change],
}

impl<'a> Allocate<'a> {
    /// Reads what follows the stamp.
    #[inline]
    pub fn read(bytes: &'a [u8]) -> Result<Self, Error> {
        let mut records = Records(bytes);
        let head: &AllocateHead = records.one()?;
        let allocate = Self {
            progress: head.progress.get(),
            releases: records.many(head.releases.get())?,
            asks: records.many(head.asks.get())?,
            places: records.many(head.places.get())?,
            changes: records.many(head.changes.get())?,
        };
        records.rest(0)?;
        let named: usize = allocate.asks.iter().map(|ask| usize::from(ask.places)).sum();
        if named != allocate.places.len() {
            return Err(Error::malformed("a frame's asks and places disagree"));
        }
        Ok(allocate)
    }

    /// Appends what follows the stamp.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        let head = AllocateHead {
            progress: self.progress.into(),
            releases: count(self.releases),
            asks: count(self.asks),
            places: count(self.places),
            changes: count(self.changes),
        };
        out.extend_from_slice(head.as_bytes());
        out.extend_from_slice(self.releases.as_bytes());
        out.extend_from_slice(self.asks.as_bytes());
        out.extend_from_slice(self.places.as_bytes());
        out.extend_from_slice(self.changes.as_bytes());
    }
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct UpdateHead {
    headroom: U32,
    grants: U32,
    changes: U32,
    completions: U32,
}

/// What the manager sends a master.
#[derive(Clone, Copy, Debug, Default)]
pub struct Update<'a> {
    /// How much more of each of the cluster's resources the application could hold now. Advisory.
    pub headroom: &'a [U64],
    /// New containers.
    pub grants: &'a [Grant],
    /// The effect of each change, in the order that they were sent.
    pub changes: &'a [Change],
    /// Containers that have ended.
    pub completions: &'a [Completion],
    /// The UTF-8 notes of those completions.
    pub notes: &'a [u8],
}

impl<'a> Update<'a> {
    /// Reads what follows the stamp.
    #[inline]
    pub fn read(bytes: &'a [u8]) -> Result<Self, Error> {
        let mut records = Records(bytes);
        let head: &UpdateHead = records.one()?;
        let headroom = records.many(head.headroom.get())?;
        let grants = records.many(head.grants.get())?;
        let changes = records.many(head.changes.get())?;
        let completions: &[Completion] = records.many(head.completions.get())?;
        let notes = records.rest(completions.iter().map(|c| usize::from(c.note_bytes)).sum())?;
        Ok(Self { headroom, grants, changes, completions, notes })
    }

    /// Appends what follows the stamp.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        let head = UpdateHead {
            headroom: count(self.headroom),
            grants: count(self.grants),
            changes: count(self.changes),
            completions: count(self.completions),
        };
        out.extend_from_slice(head.as_bytes());
        out.extend_from_slice(self.headroom.as_bytes());
        out.extend_from_slice(self.grants.as_bytes());
        out.extend_from_slice(self.changes.as_bytes());
        out.extend_from_slice(self.completions.as_bytes());
        out.extend_from_slice(self.notes);
    }
}

/// A count that wraps belongs to a frame far over the limit, which is never sent.
pub(crate) fn count<T>(records: &[T]) -> U32 {
    U32::new(records.len() as u32)
}
