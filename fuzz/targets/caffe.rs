//! A binary Caffe network with its weights.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| tenon_fuzz::compile_bytes("model.caffemodel", data));
