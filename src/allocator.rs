//! The program's allocator: mimalloc where throughput counts, and the C library's elsewhere.
//!
//! mimalloc spreads a few small objects over a page for each size, and asks for huge pages. That
//! would more than double each of a node's thousand keepers, add 6 MiB to an idle agent, and slow
//! the start of every short command.

use mimalloc::MiMalloc;
use procfs::process::Process;
use rustix::fs::{Mode, OFlags};
use rustix::thread::{disable_transparent_huge_pages, transparent_huge_pages_are_disabled};
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The commands that schedule, or that build trees of many small values.
const BUSY: [&str; 5] = ["manager", "up", "bench", "sim", "import"];

/// From this size, huge pages save more time than they waste memory.
const LARGE_HEAP_KIB: u64 = 32 << 10;

static RATIONS_HUGE_PAGES: AtomicBool = AtomicBool::new(false);

/// Settled at the first allocation, which comes before the arguments can be parsed.
static IS_BUSY: LazyLock<bool> = LazyLock::new(|| {
    let mut line = [0; 4096];
    let file = rustix::fs::open(c"/proc/self/cmdline", OFlags::CLOEXEC, Mode::empty());
    let length = file.and_then(|file| rustix::io::read(file, &mut line)).unwrap_or(0);
    is_busy(&line[..length])
});

/// Each word of `line` ends with a NUL.
fn is_busy(line: &[u8]) -> bool {
    let mut words = line.split(|&byte| byte == 0).skip(1);
    while let Some(word) = words.next() {
        match word {
            b"--dir" => drop(words.next()),
            [b'-', ..] => {}
            command => return BUSY.iter().any(|busy| busy.as_bytes() == command),
        }
    }
    false
}

/// From now on the heap has huge pages only while it is large. One live object keeps a whole huge page
/// resident, which would double a small heap. Children inherit the setting, so this is not for a
/// process that starts containers.
pub fn ration_huge_pages() {
    // An operator who has turned them off keeps them off.
    if transparent_huge_pages_are_disabled() == Ok(false) {
        RATIONS_HUGE_PAGES.store(true, Relaxed);
        suit_pages_to_heap();
    }
}

fn suit_pages_to_heap() {
    let heap = Process::myself().and_then(|own| own.status()).ok().and_then(|own| own.rssanon);
    let is_small = heap.is_some_and(|kib| kib < LARGE_HEAP_KIB);
    if disable_transparent_huge_pages(is_small).is_ok() {
        // At 2 mimalloc returns only whole huge pages to the kernel, and at 1 any page.
        let mode = if is_small { 1 } else { 2 };
        // SAFETY: it is an atomic store, which any thread may make at any time.
        unsafe { libmimalloc_sys::mi_option_set(libmimalloc_sys::mi_option_allow_thp, mode) };
    }
}

/// Returns free pages to the kernel. Left alone, mimalloc does that only while it is busy, and glibc
/// only at the top of its heap, so an idle daemon would stay at its peak.
pub fn give_back() {
    if RATIONS_HUGE_PAGES.load(Relaxed) {
        suit_pages_to_heap();
    }
    if *IS_BUSY {
        // SAFETY: any thread may call it at any time, and it touches no block that is in use.
        unsafe { libmimalloc_sys::mi_collect(false) };
    } else {
        #[cfg(target_env = "gnu")]
        // SAFETY: likewise.
        let _ = unsafe { libc::malloc_trim(0) };
    }
}

/// The allocator that suits the command which this process runs.
pub struct Allocator;

/// Hands a call to the chosen allocator.
macro_rules! forward {
    ($method:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?) => {
        #[inline]
        unsafe fn $method(&self, $($argument: $type),*) $(-> $result)? {
            // SAFETY: the caller keeps the same contract.
            unsafe {
                if *IS_BUSY { MiMalloc.$method($($argument),*) } else { System.$method($($argument),*) }
            }
        }
    };
}

// SAFETY: one allocator serves every call in a process, and choosing it allocates nothing.
unsafe impl GlobalAlloc for Allocator {
    forward!(alloc(layout: Layout) -> *mut u8);
    forward!(alloc_zeroed(layout: Layout) -> *mut u8);
    forward!(realloc(block: *mut u8, layout: Layout, size: usize) -> *mut u8);
    forward!(dealloc(block: *mut u8, layout: Layout));
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_command_decides() {
        let is_busy = |line: &str| super::is_busy(line.replace(' ', "\0").as_bytes());
        assert!(["creel up ", "creel --json --dir run manager "].into_iter().all(is_busy));
        assert!(!["creel --dir up agent ", "creel run manager ", ""].into_iter().any(is_busy));
    }
}
