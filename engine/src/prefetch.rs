//! Asking for memory before it is needed. A large cluster's books fit no core's own cache.

const LINE_BYTES: usize = 64;

/// Starts to bring all of `value` into the cache.
#[inline(always)]
pub(crate) fn prefetch<T>(value: &T) {
    prefetch_front(value, size_of::<T>());
}

/// Starts to bring the first `bytes` of `value` into the cache.
#[inline(always)]
pub(crate) fn prefetch_front<T>(value: &T, bytes: usize) {
    for offset in (0..bytes).step_by(LINE_BYTES) {
        line(std::ptr::from_ref(value).cast::<i8>().wrapping_add(offset));
    }
}

/// Starts to bring the start of an item into the cache, with no branch on whether there is one.
#[inline(always)]
pub(crate) fn prefetch_at<T>(items: &[T], index: usize) {
    // One that is far out of range would cost a walk of the page tables.
    line(items.as_ptr().wrapping_add(index.min(items.len())).cast());
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn line(address: *const i8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 processor has SSE, and a prefetch neither reads nor faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address) }
}

#[cfg(not(target_arch = "x86_64"))]
fn line(_: *const i8) {}

/// Starts to take a value's first line from whichever core has it, so as to write it.
#[inline(always)]
pub(crate) fn prefetch_to_write<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it neither reads nor faults, and an x86-64 processor that lacks it does nothing. The
    // intrinsic would be a plain prefetch in a portable build.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) value, options(nostack, preserves_flags, readonly));
    }
    #[cfg(not(target_arch = "x86_64"))]
    prefetch(value);
}
