//! The shuffle's two inputs: a reducer's request, and a map's index.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| creel_hadoop::shuffle::parse(bytes));
