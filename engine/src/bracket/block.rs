//! Sixteen entries of a bracket, which one vector operation plays.

use super::Winner;
use crate::MAX_RANK;
use crate::ids::NONE;
use crate::lanes::{self, FAN};
use fearless_simd::{mask64x8, prelude::*, u32x16, u64x8};

/// The bits of a key that have its lane.
pub(super) const LANE: u64 = FAN as u64 - 1;

#[derive(Clone, Debug)]
#[repr(C, align(64))]
pub(super) struct Block {
    /// The rank above the lane's number, so that the least key also says whose it is. A vacant
    /// seat has the next vacant one here.
    pub keys: [[u64; FAN / 2]; 2],
    pub masks: [u32; FAN],
    /// In a leaf, the child. In an inner block, `NONE` unless the lane is listed in `narrowed`.
    pub children: [u32; FAN],
    /// In a leaf, the line that the child last put first.
    pub firsts: [u32; FAN],
}

impl Block {
    pub const EMPTY: Self = Self {
        keys: [[u64::MAX; 8]; 2],
        masks: [0; FAN],
        children: [NONE; FAN],
        firsts: [NONE; FAN],
    };

    /// Bounds that hold for these blocks.
    pub fn above(blocks: &[Block]) -> Self {
        let mut above = Self::EMPTY;
        for (lane, block) in blocks.iter().enumerate() {
            (*above.key(lane), above.masks[lane]) = (key(0, lane), block.wanted());
        }
        above
    }

    #[inline(always)]
    pub fn key(&mut self, lane: usize) -> &mut u64 {
        &mut self.keys.as_flattened_mut()[lane % FAN]
    }

    #[inline(always)]
    pub fn least<S: Simd>(&self, simd: S, open: u32) -> Option<u64> {
        Vectors::of(simd, self).least(simd, open)
    }

    /// Sets one lane by storing whole vectors, which it also returns.
    #[inline(always)]
    pub fn put<S: Simd>(&mut self, simd: S, lane: usize, rank: u64, mask: u32) -> Vectors<S> {
        let (Vectors { low, high, masks }, key) = (Vectors::of(simd, self), key(rank, lane));
        let [in_low, in_high] = lanes::wide(simd, lane);
        let new = Vectors {
            low: low & !in_low | in_low & key,
            high: high & !in_high | in_high & key,
            masks: masks & !lanes::narrow(simd, lane) | lanes::narrow(simd, lane) & mask,
        };
        new.low.store_array(&mut self.keys[0]);
        new.high.store_array(&mut self.keys[1]);
        new.masks.store_array(&mut self.masks);
        new
    }

    #[inline(always)]
    pub fn winner(&self, least: Option<u64>) -> Winner {
        let lane = least.map(|key| (key & LANE) as usize);
        lane.map_or(Winner::NOBODY, |lane| Winner {
            child: self.children[lane],
            first: self.firsts[lane],
        })
    }

    #[inline(always)]
    pub fn wanted(&self) -> u32 {
        self.masks.iter().fold(0, |all, mask| all | mask)
    }
}

/// A block's keys and masks, in registers.
#[derive(Clone, Copy)]
pub(super) struct Vectors<S: Simd> {
    low: u64x8<S>,
    high: u64x8<S>,
    masks: u32x16<S>,
}

impl<S: Simd> Vectors<S> {
    #[inline(always)]
    fn of(simd: S, block: &Block) -> Self {
        Self {
            low: u64x8::load_array_ref(simd, &block.keys[0]),
            high: u64x8::load_array_ref(simd, &block.keys[1]),
            masks: u32x16::load_array_ref(simd, &block.masks),
        }
    }

    /// The least key among the lanes that want an open class.
    #[inline(always)]
    pub fn least(self, simd: S, open: u32) -> Option<u64> {
        let playing = (self.masks & open).simd_ne(0).to_bitmask();
        if playing == 0 {
            return None;
        }
        let out = u64x8::splat(simd, u64::MAX);
        let low = mask64x8::from_bitmask(simd, playing).select(self.low, out);
        let high = mask64x8::from_bitmask(simd, playing >> 8).select(self.high, out);
        Some(low.min(high).reduce_min())
    }
}

#[inline(always)]
pub(super) fn key(rank: u64, lane: usize) -> u64 {
    (rank.min(MAX_RANK) * FAN as u64) | (lane % FAN) as u64
}
