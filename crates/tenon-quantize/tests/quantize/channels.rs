//! Channels of unlike sizes each get the whole range of the quantized values.

use tenon_ir::{DType, Op, State, Tensor};
use tenon_quantize::{Mode, Options};

use crate::bench::{Bench, exceptions, ops, types_at};

/// No layer may be raised to make up for a loss.
fn plain() -> Options {
    Options { min_sqnr: Some(0.0), ..Options::new(Mode::Int8) }
}

/// A block whose second channel is 300 times the size of its first, and counts as much. `middle` makes `%m` of `%c`.
fn block(middle: &str) -> Bench {
    Bench::new(&format!(
        "%x = input f32[1,8,8,2]
        %w = constant f32[2,1,1,2] [2,0,0,600]
        %c = conv %x %w window=[1,1] groups=1
        {middle}
        %d = constant f32[2,1,1,1] [1,0.0033]
        %y = conv %m %d window=[1,1] groups=2
        return %y"
    ))
}

#[test]
fn factors_get_through_gates_and_joins() {
    let middles = [
        "%m = silu %c",
        "%k = constant f32[1,1,1,2] [1,0.003]\n%n = mul %c %k\n%l = constant f32[1,1,1,2] [1,300]\n%m = mul %n %l",
        "%m = hard_swish %c",
        "%s = reduce %c kind=mean axes=[1,2]
         %e = constant f32[2,1,1,2] [1,0.003,-1,0.003]
         %t = conv %s %e window=[1,1] groups=1
         %g = sigmoid %t
         %m = mul %g %c",
        "%a %b = split %c axis=3 sizes=[1,1]\n%r = silu %b\n%m = concat %a %r axis=3",
    ];
    for middle in middles {
        let bench = block(middle);
        let (model, report) = bench.quantize(&Options { integer_only: true, ..plain() }).unwrap();
        assert_eq!(exceptions(&report), []);
        assert!(bench.sqnr(&model) > 35.0, "{middle}: {} dB from {}", bench.sqnr(&model), model.graph);
    }
}

/// The first channel goes far below the point where its gate shuts, and the quantized values do not follow it there.
#[test]
fn a_gate_is_not_shifted_by_what_it_shuts_out() {
    for activation in ["silu", "hard_swish"] {
        let bench = Bench::new(&format!(
            "%x = input f32[1,8,8,2]
            %w = constant f32[2,1,1,2] [30,0,0,600]
            %b = constant f32[2] [-24,0]
            %c = conv %x %w %b window=[1,1] groups=1
            %m = {activation} %c
            %d = constant f32[2,1,1,1] [1,0.0033]
            %y = conv %m %d window=[1,1] groups=2
            return %y"
        ));
        let (model, _) = bench.quantize(&plain()).unwrap();
        assert!(bench.sqnr(&model) > 30.0, "{activation}: {}", bench.sqnr(&model));
    }
}

#[test]
fn a_slow_hard_swish_becomes_two_ops_where_channels_are_alike() {
    let bench = Bench::new(
        "%x = input f32[1,8,8,2]
        %w = constant f32[2,1,1,2] [4,0,0,4]
        %c = conv %x %w window=[1,1] groups=1
        %m = hard_swish %c
        %d = constant f32[2,1,1,1] [1,1]
        %y = conv %m %d window=[1,1] groups=2
        return %y",
    );
    let (model, _) = bench.quantize(&plain()).unwrap();
    assert_eq!(ops(&model), "quantize:i8 conv:i8 add:i8 mul:i8 conv:i8 dequantize:f32");
    assert!(bench.sqnr(&model) > 35.0, "{}", bench.sqnr(&model));
}

#[test]
fn an_activation_that_ends_up_in_float_is_whole_again() {
    let (model, _) = block("%m = hard_swish %c").quantize(&Options { min_sqnr: Some(90.0), ..plain() }).unwrap();
    assert_eq!(ops(&model), "conv:f32 hard_swish:f32 conv:f32");
}

#[test]
fn an_offset_is_added_after_dequantizing() {
    let text = "
        %x = input f32[1,16]
        %w = constant f32[1,16] ...
        %b = constant f32[1] [1013]
        %y = fully_connected %x %w %b asymmetric=false
        return %y";
    let bench = Bench::new(text);
    let (model, report) = bench.quantize(&plain()).unwrap();
    assert_eq!(ops(&model), "quantize:i8 fully_connected:i8 dequantize:f32 add:f32");
    let error = bench.pairs(&model).iter().map(|(got, want)| (got - want).abs()).fold(0.0, f32::max);
    assert!(error < 0.05 && report.outputs[0].decibels > 35.0, "{error} and {report:?}");
}

#[test]
fn a_layer_among_floats_quantizes_its_own_input() {
    let bench = Bench::new(
        "%x = input f32[4,32]
        %n = normalize %x kind=standardize axes=[1] epsilon=0.00001
        %w = constant f32[32,32] ...
        %a = fully_connected %n %w asymmetric=false
        %s = add %a %x
        %y = softmax %s axis=1 beta=1
        return %y",
    );
    let (model, _) = bench.quantize(&plain()).unwrap();
    assert_eq!(ops(&model), "normalize:f32 fully_connected:f32 add:f32 softmax:f32");
    assert_eq!(types_at(&model, "fully_connected")[1].dtype, DType::I8);
    assert!(bench.sqnr(&model) > 35.0, "{}", bench.sqnr(&model));
}

const TWO_ENTRIES: &str = "
    %a = input f32[1,32]
    %b = input f32[1,32]
    %w = constant f32[32,32] ...
    %v = constant f32[32,32] ...
    %a1 = fully_connected %a %w asymmetric=false
    %a2 = clamp %a1 min=0 max=inf
    %ya = fully_connected %a2 %v asymmetric=false
    %b1 = fully_connected %b %w asymmetric=false
    %b2 = clamp %b1 min=0 max=inf
    %yb = fully_connected %b2 %v asymmetric=false
    return %ya %yb";

#[test]
fn weights_that_layers_share_are_stored_once() {
    let bench = Bench::new(TWO_ENTRIES);
    for mode in [Mode::Int8, Mode::Int16x8, Mode::DynamicRange, Mode::Float16] {
        let (model, _) = bench.quantize(&Options::new(mode)).unwrap();
        let matrices =
            model.graph.nodes().iter().filter(|node| matches!(&node.op, Op::Constant(it) if it.len() == 1024));
        assert_eq!(matrices.count(), 2, "{mode:?}");
        assert!(bench.sqnr(&model) > 32.0, "{mode:?}: {}", bench.sqnr(&model));
    }
}

#[test]
fn the_copies_of_a_shared_state_stay_float() {
    let text = "
        %x = input f32[1,8]
        %first = input f32[1,8]
        %second = input f32[1,8]
        %w = constant f32[8,8] ...
        %y = fully_connected %second %w asymmetric=false
        %next = add %first %x
        return %y %y %next";
    let mut bench = Bench::new(text);
    bench.model.inputs.truncate(1);
    bench.model.outputs.truncate(1);
    bench.model.states = vec![State { name: "sum".into(), initial: Tensor::new([1, 8], vec![0f32; 8]) }; 2];
    let (model, _) = bench.quantize(&plain()).unwrap();
    assert!(model.states.iter().all(|state| state.initial.dtype() == DType::F32));
    assert_eq!(types_at(&model, "fully_connected")[0].dtype, DType::I8);
}
