//! See [`creel_fuzz::frames`].

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    creel_fuzz::frames::check(bytes);
});
