//! An amount of every resource, as it travels.

use serde::{Deserialize, Serialize};
use zerocopy::little_endian::U32;

/// Memory in MiB, CPU in thousandths of a core, then the cluster's named resources in the order
/// that [`Welcome`](crate::hello::Welcome) lists them. The one named `gpu` is in thousandths
/// of a device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Size(pub [u32; Size::RESOURCES]);

impl Size {
    /// The most resources that a cluster can have, memory and CPU included.
    pub const RESOURCES: usize = 8;

    /// Memory and CPU, and none of anything else.
    pub const fn new(memory_mib: u32, millicores: u32) -> Self {
        Self([memory_mib, millicores, 0, 0, 0, 0, 0, 0])
    }

    /// The memory, in MiB.
    pub fn memory_mib(&self) -> u32 {
        self.0[0]
    }

    /// The CPU, in thousandths of a core.
    pub fn millicores(&self) -> u32 {
        self.0[1]
    }

    /// Whether `room` has at least this much of everything.
    #[inline]
    pub fn fits(&self, room: &Size) -> bool {
        self.0.iter().zip(&room.0).fold(true, |fits, (need, have)| fits & (need <= have))
    }
}

impl From<[U32; Size::RESOURCES]> for Size {
    #[inline]
    fn from(record: [U32; Size::RESOURCES]) -> Self {
        Self(record.map(U32::get))
    }
}

impl From<Size> for [U32; Size::RESOURCES] {
    #[inline]
    fn from(size: Size) -> Self {
        size.0.map(U32::new)
    }
}
