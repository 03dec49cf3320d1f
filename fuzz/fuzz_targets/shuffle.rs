//! See [`creel_fuzz::shuffle`].

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    creel_fuzz::shuffle::check(bytes);
});
