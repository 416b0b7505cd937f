//! Which nodes are kept at a higher precision.

use tenon_ir::DType;
use tenon_quantize::{Mode, Options};

use crate::bench::{Bench, CNN, exceptions, ops, sqnr, types_at};

fn int8() -> Options {
    Options::new(Mode::Int8)
}

fn between_layers(middle: &str) -> Bench {
    Bench::new(&format!(
        "%x = input f32[1,8]
        %w = constant f32[8,8] ...
        %a = fully_connected %x %w asymmetric=false
        {middle}
        %v = constant f32[8,8] ...
        %y = fully_connected %b %v asymmetric=false
        return %y"
    ))
}

#[test]
fn an_op_without_a_kernel_stays_float_or_is_refused() {
    let bench = between_layers("%b = exp %a");
    let (model, report) = bench.quantize(&int8()).unwrap();
    assert!(ops(&model).contains("fully_connected:i8 dequantize:f32 exp:f32 quantize:i8 fully_connected:i8"));
    assert_eq!(exceptions(&report), [("exp1", DType::F32)]);
    let error = bench.quantize(&Options { integer_only: true, ..int8() }).unwrap_err();
    assert_eq!(error.node(), Some("exp1"));
    assert!(error.cause().contains("no integer kernel"), "{error}");
}

#[test]
fn an_op_between_float_ones_is_not_worth_quantizing() {
    let (model, _) = between_layers("%e = exp %a\n%t = tanh %e\n%b = exp %t").quantize(&int8()).unwrap();
    assert!(ops(&model).contains("exp:f32 tanh:f32 exp:f32"), "{}", ops(&model));
}

#[test]
fn a_mask_of_huge_numbers_is_added_in_float() {
    let bench = between_layers(
        "%m = constant f32[1,8] [0,0,0,0,0,0,-3e38,-3e38]\n%s = add %a %m\n%b = softmax %s axis=1 beta=1",
    );
    let (model, report) = bench.quantize(&int8()).unwrap();
    assert_eq!(exceptions(&report), [("add1", DType::F32), ("softmax1", DType::F32)]);
    assert!(bench.sqnr(&model) > 30.0, "{}", bench.sqnr(&model));
}

#[test]
fn a_named_node_stays_float_with_its_activation() {
    let bench = Bench::new(CNN);
    let (model, report) = bench.quantize(&Options { keep_float: vec!["conv1".into()], ..int8() }).unwrap();
    assert!(ops(&model).starts_with("conv:f32 clamp:f32 quantize:i8 conv:i8"), "{}", ops(&model));
    assert_eq!(exceptions(&report), [("conv1", DType::F32)]);
    let error = bench.quantize(&Options { keep_float: vec!["conv3".into()], ..int8() }).unwrap_err();
    assert!(error.cause().contains("conv3"), "{error}");
}

/// Between its second and third layers, one row is a thousand times the size of the others that matter as much.
const ONE_WEAK_PLACE: &str = "
    %x = input f32[4,4]
    %w1 = constant f32[4,4] ...
    %a = fully_connected %x %w1 asymmetric=false
    %grow = constant f32[4,1] [1000,1,1,1]
    %b = mul %a %grow
    %shrink = constant f32[4,1] [0.001,1,1,1]
    %c = mul %b %shrink
    %w2 = constant f32[4,4] ...
    %y = fully_connected %c %w2 asymmetric=false
    return %y";

#[test]
fn an_accuracy_is_reached_by_raising_only_the_weak_place() {
    let bench = Bench::new(ONE_WEAK_PLACE);
    let (_, plain) = bench.quantize(&Options { min_sqnr: Some(0.0), ..int8() }).unwrap();
    assert!(plain.outputs[0].decibels < 10.0 && plain.warnings[0].contains("--min-sqnr"), "{plain:?}");
    for (integer_only, dtype) in [(false, DType::F32), (true, DType::I16)] {
        let (model, report) = bench.quantize(&Options { min_sqnr: Some(25.0), integer_only, ..int8() }).unwrap();
        assert_eq!(exceptions(&report), [("mul1", dtype), ("mul2", dtype)]);
        assert!(bench.sqnr(&model) > 25.0, "{}", bench.sqnr(&model));
    }
    let error = bench.quantize(&Options { min_sqnr: Some(90.0), integer_only: true, ..int8() }).unwrap_err();
    assert!(error.cause().starts_with("90 dB cannot be reached"), "{error}");
}

#[test]
fn a_raised_layer_keeps_its_integer_weights_for_as_long_as_that_is_enough() {
    let bench = Bench::new(
        "%x = input f32[2,32]
        %grow = constant f32[2,1] [30,1]
        %a = mul %x %grow
        %w = constant f32[32,32] ...
        %b = fully_connected %a %w asymmetric=false
        %shrink = constant f32[2,1] [0.033,1]
        %y = mul %b %shrink
        return %y",
    );
    for (decibels, weights) in [(30.0, DType::I8), (70.0, DType::F32)] {
        let (model, _) = bench.quantize(&Options { min_sqnr: Some(decibels), ..int8() }).unwrap();
        let types = types_at(&model, "fully_connected");
        assert_eq!([types[0].dtype, types[1].dtype], [DType::F32, weights]);
        assert!(f64::from(bench.sqnr(&model)) > decibels, "{}", bench.sqnr(&model));
    }
}

#[test]
fn a_function_that_becomes_a_table_leaves_its_layers_integer() {
    let bench = between_layers("%b = gelu %a");
    let (model, report) = bench.quantize(&int8()).unwrap();
    assert!(ops(&model).contains("fully_connected:i8 dequantize:f32 gelu:f32 quantize:i8 fully_connected:i8"));
    assert!(exceptions(&report).is_empty() && bench.sqnr(&model) > 30.0, "{report:?}");
    let (model, _) = bench.quantize(&Options { integer_only: true, ..int8() }).unwrap();
    assert!(ops(&model).contains("gelu:i8"), "{}", ops(&model));
}

const DETECTOR: &str = "
    %x = input f32[1,16,8]
    %wb = constant f32[4,8] ...
    %offsets = fully_connected %x %wb asymmetric=false
    %stride = constant f32[1,1,1] 200
    %boxes = mul %offsets %stride
    %ws = constant f32[1,8] ...
    %logits = fully_connected %x %ws asymmetric=false
    %scores = sigmoid %logits
    %y = concat %boxes %scores axis=2
    return %y";

#[test]
fn scores_survive_being_joined_with_boxes_in_pixels() {
    let bench = Bench::new(DETECTOR);
    for (integer_only, dtype, decibels) in [(false, DType::F32, 40.0), (true, DType::I16, 35.0)] {
        let (model, report) = bench.quantize(&Options { integer_only, ..int8() }).unwrap();
        assert_eq!(exceptions(&report), [("mul1", dtype), ("sigmoid1", dtype), ("concat1", dtype)]);
        let scores = sqnr(bench.pairs(&model).into_iter().skip(4).step_by(5));
        assert!(scores > decibels, "{scores}");
    }
    let mut as_bytes = int8();
    as_bytes.ports.outputs = vec![Some(DType::I8)];
    assert!(bench.quantize(&as_bytes).unwrap_err().help().unwrap().contains("--output-type"));
    as_bytes.min_sqnr = Some(0.0);
    assert!(bench.quantize(&as_bytes).unwrap().1.warnings[0].contains("joins large and small numbers"));
}

#[test]
fn a_join_of_like_numbers_stays_integer() {
    let (_, report) = Bench::new(&DETECTOR.replace("] 200", "] 2")).quantize(&int8()).unwrap();
    assert_eq!(exceptions(&report), []);
}

#[test]
fn a_variance_is_not_taken_in_eight_bits() {
    let bench = between_layers("%s = square %a\n%m = reduce %s kind=mean axes=[1]\n%r = rsqrt %m\n%b = mul %a %r");
    for (integer_only, dtype) in [(false, DType::F32), (true, DType::I16)] {
        let (model, report) = bench.quantize(&Options { integer_only, ..int8() }).unwrap();
        assert_eq!(exceptions(&report), ["square1", "reduce1", "rsqrt1", "mul1"].map(|node| (node, dtype)));
        assert!(bench.sqnr(&model) > 30.0, "{}", bench.sqnr(&model));
    }
}

#[test]
fn scores_that_never_rise_do_not_stop_an_integer_model() {
    let bench = Bench::new(
        "%x = input f32[1,16]
        %w = constant f32[8,16] ...
        %b = constant f32[8] -14.0
        %logits = fully_connected %x %w %b asymmetric=false
        %y = sigmoid %logits
        return %y",
    );
    let (model, report) = bench.quantize(&Options { integer_only: true, ..Options::new(Mode::Int8) }).unwrap();
    assert!(report.warnings.iter().any(|warning| warning.contains("stay near 0")), "{:?}", report.warnings);
    assert!(bench.pairs(&model).iter().all(|(got, want)| (got - want).abs() < 1.0 / 256.0));
}
