//! The fused LSTM.

use tenon_ir::{DType, Op, State, Tensor};
use tenon_quantize::{Mode, Options};

use crate::bench::Bench;

#[test]
fn an_lstm_that_keeps_its_state_stays_whole_on_integers() {
    let mut bench = Bench::new(
        "%x = input f32[1,6,5]
        %h = input f32[1,8]
        %c = input f32[1,8]
        %w = constant f32[32,5] ...
        %r = constant f32[32,8] ...
        %b = constant f32[32] ...
        %y %hidden %cell = lstm %x %h %c %w %r %b cell_clip=0.0 asymmetric=false
        return %y %hidden %cell",
    );
    bench.model.inputs.truncate(1);
    bench.model.outputs.truncate(1);
    let state = |name: &str| State { name: name.into(), initial: Tensor::zeros(DType::F32, [1, 8]).unwrap() };
    bench.model.states = vec![state("hidden"), state("cell")];

    let (model, _) = bench.quantize(&Options { integer_only: true, ..Options::new(Mode::Int8) }).unwrap();
    let lstm = model.graph.nodes().iter().find(|node| matches!(node.op, Op::Lstm(_))).unwrap();
    assert_eq!([0, 1, 2].map(|at| model.graph.dtype(lstm.inputs[at])), [DType::I8, DType::I8, DType::I16]);
    assert_eq!(lstm.inputs[1..3], model.graph.inputs()[1..]);
    assert!(bench.sqnr(&model) > 30.0, "{} dB", bench.sqnr(&model));
}
