//! See [`creel_fuzz::import`].

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    creel_fuzz::import::check(bytes);
});
