//! Amounts of each resource.

use crate::{DEVICE, Error};
use std::hash::{Hash, Hasher};

/// The most resources that a cluster can have, memory and CPU included.
pub const RESOURCES: usize = 8;
/// The most of one resource that a node or container can have.
pub const MAX_AMOUNT: u32 = i32::MAX as u32;

/// A container's size or a node's capacity: memory in MiB, CPU in thousandths, then the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resources(pub [u32; RESOURCES]);

/// Two words hash inline, where an array would be a call with a loop.
impl Hash for Resources {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        for half in self.0.as_chunks::<4>().0 {
            state.write_u128(
                half.iter().rev().fold(0, |word, &amount| word << 32 | u128::from(amount)),
            );
        }
    }
}

impl Resources {
    /// Memory and CPU, and none of anything else.
    pub const fn new(memory_mib: u32, millicores: u32) -> Self {
        Self([memory_mib, millicores, 0, 0, 0, 0, 0, 0])
    }

    /// Whether `room` has at least this much of everything.
    #[inline]
    pub fn fits(&self, room: &Resources) -> bool {
        (0..RESOURCES).fold(true, |fits, r| fits & (self.0[r] <= room.0[r]))
    }

    /// Checks that a cluster of this many resources can count these amounts.
    pub fn check(&self, resources: usize) -> Result<(), Error> {
        if self.0.iter().skip(resources).any(|&amount| amount > 0) {
            return Err(Error::UnknownResource);
        }
        self.fits(&Self([MAX_AMOUNT; RESOURCES])).then_some(()).ok_or(Error::AmountTooLarge)
    }

    pub(crate) fn most(&self, other: &Resources) -> Resources {
        Self(std::array::from_fn(|r| self.0[r].max(other.0[r])))
    }

    /// The sum of `count` of these, as far as a `Resources` can hold it.
    pub(crate) fn times(&self, count: u32) -> Resources {
        Self(self.0.map(|amount| amount.saturating_mul(count)))
    }

    pub(crate) fn least(&self, other: &Resources) -> Resources {
        Self(std::array::from_fn(|r| self.0[r].min(other.0[r])))
    }
}

/// A sum of [`Resources`], or a difference of sums.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals(pub [i64; RESOURCES]);

impl Totals {
    /// Whether this much room has what `size` needs. An overdrawn resource bars only those who want it.
    #[inline]
    pub fn covers(&self, size: &Resources) -> bool {
        (0..RESOURCES).fold(true, |all, r| all & (i64::from(size.0[r]) <= self.0[r].max(0)))
    }

    /// Combines two, resource by resource.
    #[inline]
    pub fn zip(self, other: Self, combine: impl Fn(i64, i64) -> i64) -> Self {
        Self(std::array::from_fn(|r| combine(self.0[r], other.0[r])))
    }

    /// Counts what is overdrawn as none.
    #[inline]
    pub(crate) fn at_least_zero(self) -> Self {
        self.zip(Self::default(), i64::max)
    }

    /// Rounds down, but in whole parts, so that 29% of 100 is 29 and a third of 3 is 1.
    pub(crate) fn times(self, fraction: f64) -> Self {
        const PARTS: i128 = 1_000_000_000_000_000;
        let parts = (fraction * PARTS as f64).round() as i128 + 1;
        Self(self.0.map(|total| (i128::from(total) * parts / PARTS) as i64))
    }

    /// The nearest amounts that a node or container can have.
    pub(crate) fn clamped(self) -> Resources {
        Resources(self.0.map(|amount| amount.clamp(0, MAX_AMOUNT.into()) as u32))
    }
}

impl std::ops::Neg for Totals {
    type Output = Self;

    fn neg(self) -> Self {
        Self::default() - self
    }
}

impl From<Resources> for Totals {
    #[inline]
    fn from(size: Resources) -> Self {
        Self(size.0.map(i64::from))
    }
}

impl std::ops::Add for Totals {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|r| self.0[r] + other.0[r]))
    }
}

impl std::ops::Sub for Totals {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|r| self.0[r] - other.0[r]))
    }
}

/// How many resources the cluster has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Width(usize);

impl Width {
    /// Checks that a container could have this size.
    pub fn check_container(self, size: &Resources, gpu: Option<usize>) -> Result<(), Error> {
        self.check(size)?;
        if *size == Resources::default() {
            return Err(Error::EmptyAsk);
        }
        let gpus = gpu.map_or(0, |gpu| size.0[gpu]);
        (gpus <= DEVICE || gpus.is_multiple_of(DEVICE)).then_some(()).ok_or(Error::GpuAmount)
    }

    pub fn new(resources: usize) -> Result<Self, Error> {
        (2..=RESOURCES).contains(&resources).then_some(Self(resources)).ok_or(Error::ResourceCount)
    }

    #[inline(always)]
    pub fn get(self) -> usize {
        self.0
    }

    /// Visits each resource. Memory and CPU are unrolled, so most clusters pay for no loop.
    #[inline(always)]
    pub fn each(self, mut visit: impl FnMut(usize)) {
        visit(0);
        visit(1);
        let mut resource = 2;
        while resource < self.0 {
            visit(resource % RESOURCES);
            resource += 1;
        }
    }

    pub fn check(self, size: &Resources) -> Result<(), Error> {
        size.check(self.0)
    }
}
