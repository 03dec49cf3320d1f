//! What a container's record says beyond where and how large it is, in one word.

use super::kind::Duty;
use std::time::Duration;

/// Ages are counted in these, and wrap after 49 days.
pub(super) const TICK: Duration = Duration::from_millis(16);
const DUTY: u32 = 0b11;
const VICTIM: u32 = 0b100;
const PROTECTED: u32 = 0b1000;
const FLAG_BITS: u32 = 4;

/// A time of birth, above some flags.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mark(u32);

impl Mark {
    pub fn at(now: Duration) -> Self {
        Self(((now.as_millis() / TICK.as_millis()) as u32) << FLAG_BITS)
    }

    /// A container is `protected` if others were preempted for it.
    #[inline(always)]
    pub fn with(self, duty: Duty, protected: bool) -> Self {
        Self(self.0 | duty as u32 | (u32::from(protected) * PROTECTED))
    }

    /// In ticks.
    #[inline(always)]
    pub fn age(self, now: Self) -> u32 {
        (now.0 | ((1 << FLAG_BITS) - 1)).wrapping_sub(self.0) >> FLAG_BITS
    }

    pub fn set_birth(&mut self, now: Self) {
        self.0 = now.0 | (self.0 % (1 << FLAG_BITS));
    }

    pub fn duty(self) -> Duty {
        [Duty::Task, Duty::Member, Duty::Master, Duty::Gang][(self.0 & DUTY) as usize]
    }

    /// Whether it is an ordinary task that nobody has preempted.
    #[inline(always)]
    pub fn is_plain(self) -> bool {
        self.0 & (DUTY | VICTIM) == 0
    }

    pub fn is_protected(self) -> bool {
        self.0 & PROTECTED != 0
    }

    pub fn is_victim(self) -> bool {
        self.0 & VICTIM != 0
    }

    pub fn set_victim(&mut self, is_victim: bool) {
        self.0 = self.0 & !VICTIM | (u32::from(is_victim) * VICTIM);
    }
}
