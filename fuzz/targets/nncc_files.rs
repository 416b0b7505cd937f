//! An info file, and a file of custom ops, for a sound graph.
#![no_main]

use tenon::Source;
use tenon_fuzz::{compile, fixture, scratch_file};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let graph = Source::file(fixture("tf/activation_after_sub_and_same_average/model.pbtxt"));
    let (mut described, mut customised) = (graph.clone(), graph);
    described.info = Some(scratch_file("description", data));
    customised.custom_ops = described.info.clone();
    compile(&described);
    compile(&customised);
});
