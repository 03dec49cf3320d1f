//! A bound on the memory that an input may cost, which finds a length that is believed unchecked.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// Serde sets aside up to 1 MiB for each list that it has begun, and lists nest.
const BASE_BYTES: usize = 8 << 20;
/// One byte of CBOR can be a record with every field at its default.
const BYTES_PER_BYTE: usize = 1 << 10;

thread_local! {
    /// The bytes that this thread has taken and not given back, and the most that those have been.
    static HELD: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(bytes: isize) {
    HELD.with(|held| held.update(|(now, peak)| (now + bytes, peak.max(now + bytes))));
}

// SAFETY: Every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: The caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: Likewise.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Does `work`, which reads `input`.
pub fn bounded<T>(input: &[u8], work: impl FnOnce() -> T) -> T {
    HELD.set((0, 0));
    let done = work();
    let (peak, length) = (HELD.get().1 as usize, input.len());
    assert!(peak <= BASE_BYTES + BYTES_PER_BYTE * length, "{length} bytes of input took {peak}");
    done
}
