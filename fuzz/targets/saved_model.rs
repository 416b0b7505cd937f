//! The graph of a SavedModel, beside a sound checkpoint.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let path = tenon_fuzz::fixture("tf/saved_with_state/saved_model/saved_model.pb");
    tenon_fuzz::compile(&tenon::Source::bytes(path, data.to_vec()));
});
