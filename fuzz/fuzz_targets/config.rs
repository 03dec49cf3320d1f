//! See [`creel_fuzz::config`].

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    creel_fuzz::config::check(bytes);
});
