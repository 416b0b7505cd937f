//! Protobuf's text format, as each of the messages that are read in it.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for name in ["model.pbtxt", "model.prototxt", "model.onnx.textproto"] {
        tenon_fuzz::compile_bytes(name, data);
    }
});
