//! See [`hadoop::ipc`].

#![no_main]

#[expect(dead_code, reason = "each target uses one reader")]
mod hadoop;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    hadoop::ipc(bytes);
});
