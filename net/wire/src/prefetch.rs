//! Asking for memory before it is needed. The records of many sessions fit no core's own cache.

const LINE_BYTES: usize = 64;
/// The processor follows a longer run by itself.
const MOST_BYTES: usize = 1024;

/// Starts to bring `value` into the cache.
#[inline(always)]
pub fn prefetch<T: ?Sized>(value: &T) {
    prefetch_front(value, size_of_val(value));
}

/// Starts to bring the first `bytes` of `value` into the cache.
#[inline(always)]
pub fn prefetch_front<T: ?Sized>(value: &T, bytes: usize) {
    prefetch_range(std::ptr::from_ref(value).cast(), bytes);
}

/// Starts to bring the place of a buffer's next `count` items into the cache.
#[inline(always)]
pub fn prefetch_after<T>(buffer: &[T], count: usize) {
    prefetch_range(buffer.as_ptr_range().end.cast(), count * size_of::<T>());
}

#[inline(always)]
fn prefetch_range(start: *const i8, bytes: usize) {
    let lead = start.addr() % LINE_BYTES;
    let end = if bytes == 0 { 0 } else { lead + bytes.min(MOST_BYTES) };
    for offset in (0..end).step_by(LINE_BYTES) {
        line(start.wrapping_sub(lead).wrapping_add(offset));
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn line<T>(address: *const T) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 processor has SSE, and a prefetch neither reads nor faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
}

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn line<T>(_: *const T) {}
