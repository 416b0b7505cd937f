//! What each integer mode keeps of the float model's results.

use tenon_ir::{Op, State, Tensor};
use tenon_quantize::{Mode, Options};

use crate::bench::{Bench, CNN, ops};

#[test]
fn a_cnn_becomes_integer_from_end_to_end() {
    let bench = Bench::new(CNN);
    let (model, report) = bench.quantize(&Options { integer_only: true, ..Options::new(Mode::Int8) }).unwrap();
    assert_eq!(ops(&model), "quantize:i8 conv:i8 conv:i8 add:i8 pool:i8 reshape:i8 fully_connected:i8 dequantize:f32");
    let measured = bench.sqnr(&model);
    assert!(measured > 33.0, "{measured}");
    assert!((report.outputs[0].decibels as f32 - measured).abs() < 3.0, "{report:?} against {measured}");
    assert!(report.layers.is_sorted_by_key(|layer| layer.decibels) && report.layers.len() == 4);

    let (wide, _) = bench.quantize(&Options::new(Mode::Int16x8)).unwrap();
    assert_eq!(ops(&wide), ops(&model).replace("i8", "i16").replacen("conv:i16", "conv:i16 clamp:i16", 1));
    assert!(bench.sqnr(&wide) > measured + 8.0, "{}", bench.sqnr(&wide));
}

/// With 16-bit activations the weights' error is all there is. To the nearest quantized value it would be 48 dB below
/// them.
#[test]
fn weights_that_meet_the_same_number_make_up_for_each_other() {
    let text = "
        %x = input f32[1,4,1]
        %same = broadcast %x [1,4,16]
        %row = reshape %same [1,64]
        %w = constant f32[32,64] ...
        %y = fully_connected %row %w asymmetric=false
        return %y";
    let bench = Bench::new(text);
    let samples = (2..10).flat_map(|seed| bench.samples(seed + 10)).collect();
    let (model, _) = bench.quantize_on(&Options::new(Mode::Int16x8), samples).unwrap();
    assert!(bench.sqnr(&model) > 55.0, "{}", bench.sqnr(&model));
}

#[test]
fn the_bias_takes_back_what_rounding_adds_on_average() {
    let text =
        "%x = input f32[1,64]\n%w = constant f32[32,64] ...\n%y = fully_connected %x %w asymmetric=false\nreturn %y";
    let bench = Bench::new(text).drawing(|uniform| 10.0 + uniform);
    let (model, _) = bench.quantize(&Options::new(Mode::Int16x8)).unwrap();
    assert!(bench.sqnr(&model) > 65.0, "{}", bench.sqnr(&model));
}

#[test]
fn the_result_does_not_depend_on_the_number_of_threads() {
    let with_threads = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| Bench::new(CNN).quantize(&Options::new(Mode::Int8)).unwrap().0.graph)
    };
    assert!(with_threads(1) == with_threads(3));
}

/// The sum grows to twenty times what one call adds, which calibration sees only if the calls follow each other.
#[test]
fn state_is_calibrated_in_order_and_keeps_one_scale() {
    let text = "
        %x = input f32[1,8]
        %before = input f32[1,8]
        %decay = constant f32[1,1] 0.95
        %kept = mul %before %decay
        %after = add %kept %x
        %w = constant f32[4,8] ...
        %y = fully_connected %after %w asymmetric=false
        return %y %after";
    let mut bench = Bench::new(text).drawing(|uniform| uniform);
    bench.model.inputs.pop();
    bench.model.outputs.pop();
    bench.model.states.push(State { name: "sum".into(), initial: Tensor::new([1, 8], vec![2f32; 8]) });
    let (model, _) = bench.quantize(&Options::new(Mode::Int8)).unwrap();
    let (state, before, after) = model.state_values().next().unwrap();
    assert!(model.graph.ty(before).is_quantized());
    assert_eq!([model.graph.ty(after), &state.initial.ty()], [model.graph.ty(before); 2]);
    assert_eq!(model.graph.nodes().iter().filter(|node| matches!(node.op, Op::Quantize(_))).count(), 1);
    assert!(bench.sqnr(&model) > 28.0, "{}", bench.sqnr(&model));
}

#[test]
fn samples_that_no_scale_can_cover_are_refused() {
    let (bench, options) = (Bench::new(CNN), Options::new(Mode::Int8));
    let mut samples = bench.samples(2);
    samples[5].inputs[0] = Tensor::new([1, 8, 8, 3], vec![f32::NAN; 192]);
    let error = bench.quantize_on(&options, samples).unwrap_err();
    assert_eq!(error.cause(), r#"calibrating on sample 5: the input "x0" holds NaN"#);
    assert!(bench.quantize_on(&options, Vec::new()).unwrap_err().cause().contains("no samples"));
}

/// The second channel is a hundredth of the first, and the second layer makes it count as much.
#[test]
fn a_small_channel_is_not_lost_beside_a_large_one() {
    let text = "
        %x = input f32[1,4,4,2]
        %w = constant f32[2,1,1,2] [1,0,0,0.01]
        %c = conv %x %w window=[1,1] groups=1
        %r = clamp %c min=0 max=6
        %d = constant f32[2,1,1,1] [1,100]
        %y = conv %r %d window=[1,1] groups=2
        return %y";
    let bench = Bench::new(text);
    let (model, _) = bench.quantize(&Options::new(Mode::Int8)).unwrap();
    assert!(bench.sqnr(&model) > 35.0, "{}", bench.sqnr(&model));
}

#[test]
fn a_normalization_is_decomposed_where_nothing_may_stay_float() {
    let text = "%x = input f32[4,32]\n%y = normalize %x kind=standardize axes=[1] epsilon=0.00001\nreturn %y";
    let bench = Bench::new(text);
    let (model, _) = bench.quantize(&Options { integer_only: true, ..Options::new(Mode::Int8) }).unwrap();
    assert_eq!(ops(&model).matches("f32").count(), 1, "{}", ops(&model));
    assert!(bench.sqnr(&model) > 33.0, "{}", bench.sqnr(&model));
}
