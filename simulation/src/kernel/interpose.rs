//! The C library's clock and randomness, replaced in this program alone.
//!
//! So every `Instant::now` and every new key in the shipped code follows the seed, with no seam.
//! A thread that is not simulating gets the real ones.

use fastrand::Rng;
use libc::{c_int, c_uint, c_void, clockid_t, timespec};
use std::cell::Cell;
use std::time::Duration;

thread_local! {
    /// What the running thread's machine shows: its uptime, and the time since 1970.
    pub static CLOCKS: Cell<Option<[Duration; 2]>> = const { Cell::new(None) };
    pub static ENTROPY: Cell<Option<u64>> = const { Cell::new(None) };
}

/// # Safety
/// As for the C function: `time` must be writable.
#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: clockid_t, time: *mut timespec) -> c_int {
    let Some([uptime, unix]) = CLOCKS.get() else {
        // SAFETY: the system call asks what the function does.
        return unsafe { libc::syscall(libc::SYS_clock_gettime, clock, time) } as c_int;
    };
    let now = if clock == libc::CLOCK_REALTIME { unix } else { uptime };
    let now = timespec { tv_sec: now.as_secs() as _, tv_nsec: now.subsec_nanos().into() };
    // SAFETY: the caller's promise.
    unsafe { time.write(now) };
    0
}

/// # Safety
/// As for the C function: `length` bytes at `buffer` must be writable.
#[unsafe(no_mangle)]
unsafe extern "C" fn getrandom(buffer: *mut c_void, length: usize, flags: c_uint) -> isize {
    let Some(mut rng) = ENTROPY.get().map(Rng::with_seed) else {
        // SAFETY: the system call asks what the function does.
        return unsafe { libc::syscall(libc::SYS_getrandom, buffer, length, flags) } as isize;
    };
    for offset in 0..length {
        // SAFETY: the caller's promise.
        unsafe { buffer.cast::<u8>().add(offset).write(rng.u8(..)) };
    }
    ENTROPY.set(Some(rng.get_seed()));
    length as isize
}
