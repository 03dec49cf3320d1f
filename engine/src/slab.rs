//! A table whose slots are used again, so that a steady state allocates nothing.

use crate::prefetch::prefetch_at;
use std::ops::{Index, IndexMut};

/// How many claims ahead a vacant slot is fetched. Slots are freed in no order.
const LOOKAHEAD: usize = 8;

/// A freed slot keeps its last value, which is how a generation outlives its entry.
#[derive(Debug)]
pub(crate) struct Slab<T> {
    slots: Vec<T>,
    vacant: Vec<u32>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), vacant: Vec::new() }
    }
}

impl<T> Slab<T> {
    /// The slot freed last, which is the likeliest to be cached, or else a new one from `blank`.
    #[inline(always)]
    pub fn claim(&mut self, blank: impl FnOnce() -> T) -> u32 {
        if let Some(&later) = self.vacant.get(self.vacant.len().wrapping_sub(LOOKAHEAD)) {
            self.prefetch(later);
        }
        self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(blank());
            self.slots.len() as u32 - 1
        })
    }

    pub fn insert(&mut self, value: T) -> u32 {
        let mut value = Some(value);
        let index = self.claim(|| value.take().expect("called at most once"));
        if let Some(value) = value {
            self[index] = value;
        }
        index
    }

    #[inline(always)]
    pub fn free(&mut self, index: u32) {
        self.vacant.push(index);
    }

    #[inline(always)]
    pub fn get(&self, index: u32) -> Option<&T> {
        self.slots.get(index as usize)
    }

    /// Fetches the start of a slot, if there is one.
    #[inline(always)]
    pub fn prefetch(&self, index: u32) {
        prefetch_at(&self.slots, index as usize);
    }

    /// Two different slots.
    #[inline(always)]
    pub fn pair(&mut self, first: u32, second: u32) -> [&mut T; 2] {
        self.slots.get_disjoint_mut([first as usize, second as usize]).expect("they differ")
    }

    /// How many slots are in use.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.slots.len() - self.vacant.len()
    }

    /// Every slot, vacant or not.
    pub fn slots(&self) -> &[T] {
        &self.slots
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: u32) -> &T {
        &self.slots[index as usize]
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: u32) -> &mut T {
        &mut self.slots[index as usize]
    }
}
