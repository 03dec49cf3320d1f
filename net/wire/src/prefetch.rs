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
    range(std::ptr::from_ref(value).cast(), bytes, false);
}

/// Starts to bring the place of a buffer's next `count` items into the cache.
#[inline(always)]
pub fn prefetch_after<T>(buffer: &[T], count: usize) {
    range(buffer.as_ptr_range().end.cast(), count * size_of::<T>(), false);
}

/// As [`prefetch`], for what will not be used again soon, and so should push out nothing that will.
#[inline(always)]
pub(crate) fn prefetch_briefly<T>(value: &T) {
    range(std::ptr::from_ref(value).cast(), size_of::<T>(), true);
}

#[inline(always)]
fn range(start: *const i8, bytes: usize, is_brief: bool) {
    let lead = start.addr() % LINE_BYTES;
    let end = if bytes == 0 { 0 } else { lead + bytes.min(MOST_BYTES) };
    for offset in (0..end).step_by(LINE_BYTES) {
        line(start.wrapping_sub(lead).wrapping_add(offset), is_brief);
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn line(address: *const i8, is_brief: bool) {
    use std::arch::x86_64::{_MM_HINT_NTA, _MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 processor has SSE, and a prefetch neither reads nor faults.
    unsafe {
        match is_brief {
            true => _mm_prefetch::<_MM_HINT_NTA>(address),
            false => _mm_prefetch::<_MM_HINT_T0>(address),
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn line(_: *const i8, _: bool) {}
