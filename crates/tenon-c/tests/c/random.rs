//! Random ops and networks, side by side in one model so that the C compiler starts only once.

use tenon_eval::Interpreter;
use tenon_ir::{Model, Module, Tensor};
use tenon_passes::entries::in_sequence;
use tenon_passes::{Goal, Pipeline};
use tenon_testing::{Case, Style};

use crate::build::{Build, agrees_on};

/// The case as C runs it, unless C refuses it or it has no result.
pub(crate) fn lowered(style: Style, seed: u64) -> Option<(Model, Vec<Tensor>)> {
    let Case { model, inputs } = Case::draw(style, seed)?;
    Interpreter::new(&model).run(&inputs).ok()?;
    let target = tenon_c::target();
    let mut pipeline = Pipeline { target: &target, goal: Goal::Speed, deployed: true, observer: &mut |_| Ok(()) };
    let model = pipeline.optimize(model).and_then(|model| pipeline.lower(model)).ok()?;
    tenon_c::check(&model).ok()?;
    Some((Model { signature: Some(format!("seed{seed}")), ..model }, inputs))
}

fn check(style: Style, count: u64) {
    let (entries, inputs): (Vec<_>, Vec<_>) = (0..count).filter_map(|seed| lowered(style, seed)).unzip();
    assert!(entries.len() as u64 > count / 3, "only {} of {count} graphs reach C", entries.len());
    agrees_on(&[Build::named("plain")], &in_sequence(Module { entries }).unwrap(), &inputs.concat());
}

#[test]
fn single_ops() {
    check(Style::Fixed, 300);
}

#[test]
fn networks() {
    check(Style::Network, 20);
}
