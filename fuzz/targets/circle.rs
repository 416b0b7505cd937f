//! A Circle model.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| tenon_fuzz::compile_bytes("model.circle", data));
