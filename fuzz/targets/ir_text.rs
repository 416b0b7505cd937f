//! The IR's text form, which reaches the passes and the writers with graphs that no importer makes.
#![no_main]

use tenon_ir::{Graph, Model, Result};
use tenon_lite::{Flavour, Profile};
use tenon_passes::target::Target;
use tenon_passes::{Goal, Pipeline};

fn lowered(model: &Model, target: &dyn Target) -> Result<Model> {
    let mut pipeline = Pipeline { target, goal: Goal::Speed, deployed: false, observer: &mut |_| Ok(()) };
    let optimized = pipeline.optimize(model.clone())?;
    pipeline.lower(optimized)
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(graph) = text.parse::<Graph>() else { return };
    graph.to_string().parse::<Graph>().expect("what is printed reads back");

    let names = |prefix: &'static str, count| (0..count).map(move |position| format!("{prefix}{position}"));
    let (inputs, outputs) = (names("in", graph.inputs().len()), names("out", graph.outputs().len()));
    let model = Model::new(graph, inputs, outputs);
    let target = tenon_lite::target(Flavour::TfLite, Profile::Cpu);
    let _ = lowered(&model, &target).and_then(|model| tenon_lite::write(&model.into(), target, &mut std::io::sink()));
    let _ = lowered(&model, &tenon_c::target()).and_then(|model| tenon_c::check(&model));
});
