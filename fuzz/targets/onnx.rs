//! A binary ONNX model.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| tenon_fuzz::compile_bytes("model.onnx", data));
