//! Vectors with one lane set, for changing one lane of sixteen by storing them all.
//!
//! A wide load of a narrow or masked store waits for everything before that store to finish. The
//! compiler would turn a computed blend into a masked store, so these come from a table.

use fearless_simd::{prelude::*, u32x16, u64x8};

pub(crate) const FAN: usize = 16;

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct OneLane {
    wide: [[u64; FAN / 2]; 2],
    narrow: [u32; FAN],
}

static TABLE: [OneLane; FAN] = {
    let mut table = [OneLane { wide: [[0; FAN / 2]; 2], narrow: [0; FAN] }; FAN];
    let mut lane = 0;
    while lane < FAN {
        table[lane].wide[lane / 8][lane % 8] = u64::MAX;
        table[lane].narrow[lane] = u32::MAX;
        lane += 1;
    }
    table
};

#[inline(always)]
pub(crate) fn wide<S: Simd>(simd: S, lane: usize) -> [u64x8<S>; 2] {
    let [low, high] = &TABLE[lane % FAN].wide;
    [u64x8::load_array_ref(simd, low), u64x8::load_array_ref(simd, high)]
}

#[inline(always)]
pub(crate) fn narrow<S: Simd>(simd: S, lane: usize) -> u32x16<S> {
    u32x16::load_array_ref(simd, &TABLE[lane % FAN].narrow)
}
