//! The report's figures, and the floor under them.

use tenon_ir::DType;
use tenon_quantize::{Data, Mode, Options, quantize};

use crate::bench::{Bench, CNN, Device, exceptions, sqnr};

fn integers_only(min_sqnr: Option<f64>) -> Options {
    Options { integer_only: true, min_sqnr, ..Options::new(Mode::Int8) }
}

fn one_layer(weights: &str, bias: &str) -> Bench {
    let outputs = bias.split(',').count();
    Bench::new(&format!(
        "%x = input f32[1,2]
        %w = constant f32[{outputs},2] [{weights}]
        %b = constant f32[{outputs}] [{bias}]
        %y = fully_connected %x %w %b asymmetric=false
        return %y"
    ))
}

#[test]
fn an_output_that_became_a_constant_has_no_signal_left() {
    let bench = one_layer("0.1,0.1", "1013");
    let (_, report) = bench.quantize(&integers_only(Some(0.0))).unwrap();
    assert!(report.outputs[0].decibels < 1.0, "{report:?}");

    let mut as_bytes = integers_only(None);
    as_bytes.ports.outputs = vec![Some(DType::I8)];
    let error = bench.quantize(&as_bytes).unwrap_err();
    assert!(error.cause().contains("10 dB cannot be reached") && error.cause().contains("fully_connected1"), "{error}");
}

#[test]
fn the_figure_is_that_of_the_worst_part() {
    for (weights, bias) in [("100,100,100,-100,0.5,0.5", "0,0,0"), ("1,1,1,-1,0.5,0.5", "200,200,0")] {
        let bench = one_layer(weights, bias);
        let (model, report) = bench.quantize(&integers_only(Some(0.0))).unwrap();
        let small_column = f64::from(sqnr(bench.pairs(&model).into_iter().skip(2).step_by(3)));
        assert!(small_column < 10.0 && (report.outputs[0].decibels - small_column).abs() < 3.0, "{report:?}");
        assert_eq!(report.outputs[0].agreement, None);
    }
}

#[test]
fn a_ruined_model_gets_higher_precision_by_default() {
    let bench = one_layer("100,100,100,-100,0.5,0.5", "0,0,0");
    let (model, report) = bench.quantize(&integers_only(None)).unwrap();
    assert_eq!(exceptions(&report), [("fully_connected1", DType::I16)]);
    assert!(sqnr(bench.pairs(&model).into_iter().skip(2).step_by(3)) > 30.0);
}

#[test]
fn a_classifier_is_judged_on_other_samples_and_by_its_classes() {
    let bench = Bench::new(CNN);
    let (_, report) = bench.quantize(&Options::new(Mode::Int8)).unwrap();
    assert_eq!((report.samples, report.held_out), (12, true));
    assert!(report.outputs[0].agreement.unwrap() > 0.9, "{report:?}");
    assert!(report.inputs[0].low < -0.99 && report.inputs[0].high > 0.99);
    let (_, few) = bench.quantize_on(&Options::new(Mode::Int8), bench.samples(2)[..20].to_vec()).unwrap();
    assert_eq!((few.samples, few.held_out), (20, false));
}

#[test]
fn pixels_that_are_one_off_are_not_wrong_decisions() {
    let bench = Bench::new(
        "%x = input f32[16,4]
        %w = constant f32[1,4] [30,30,30,30]
        %b = constant f32[1] [128]
        %p = fully_connected %x %w %b asymmetric=false
        %y = cast %p u8
        return %y",
    );
    let (_, report) = bench.quantize(&Options::new(Mode::Int8)).unwrap();
    assert!(report.outputs[0].decibels > 30.0 && exceptions(&report).len() <= 1, "{report:?}");
}

/// Close scores change places, so the same rows come in another order.
#[test]
fn picked_rows_are_matched_as_sets() {
    let bench = Bench::new(
        "%x = input f32[64,8]
        %w = constant f32[1,8] ...
        %s = fully_connected %x %w asymmetric=false
        %scores = reshape %s [64]
        %best %at = top_k %scores k=48
        %y = gather %x %at axis=0 batch_dims=0
        return %y",
    );
    let (model, report) = bench.quantize(&Options::new(Mode::Int8)).unwrap();
    assert!(bench.sqnr(&model) < 15.0 && report.outputs[0].decibels > 35.0, "{report:?}");
    assert!(report.outputs[0].agreement.unwrap() > 0.95, "{report:?}");
}

#[test]
fn random_numbers_are_the_same_on_both_sides() {
    let bench = Bench::new(
        "%x = input f32[1,32]
        %noise = random distribution=normal shape=[1,32] seed=7
        %s = add %x %noise
        %w = constant f32[8,32] ...
        %y = fully_connected %s %w asymmetric=false
        return %y",
    );
    let (model, report) = bench.quantize(&Options::new(Mode::Int8)).unwrap();
    assert!(report.outputs[0].decibels > 25.0 && bench.sqnr(&model) > 25.0, "{report:?}");
}

#[test]
fn data_that_never_varies_is_refused() {
    let error = Bench::new(CNN).drawing(|_| 0.0).quantize(&Options::new(Mode::Int8)).unwrap_err();
    assert_eq!(error.cause(), r#"the calibration data never varies: every number for the input "x0" is 0"#);
    let bench = Bench::new(CNN);
    let error = bench.quantize_on(&Options::new(Mode::Int8), vec![bench.samples(2).remove(0); 5]).unwrap_err();
    assert_eq!(error.cause(), "the calibration data never varies: its 5 samples are all the same");
}

/// Half of the inner channels are a thousand times the others, and the next layer makes up for that.
#[test]
fn drawn_inputs_keep_a_model_without_data_from_ruin() {
    let sizes: Vec<f32> = (0..32).map(|channel| if channel % 2 == 0 { 1000.0 } else { 1.0 }).collect();
    let weight = |at: usize| ((at * at) as f32).sin() / sizes[at % 32];
    let bench = Bench::new(&format!(
        "%x = input f32[1,32]
        %sizes = constant f32[1,32] {sizes:?}
        %m = mul %x %sizes
        %w = constant f32[32,32] {:?}
        %y = fully_connected %m %w asymmetric=false
        return %y",
        Vec::from_iter((0..1024).map(weight))
    ));
    let compressed = |min_sqnr| {
        let (options, drawn) = (Options { min_sqnr, ..Options::new(Mode::DynamicRange) }, bench.samples(9));
        quantize(bench.model.clone(), &bench.model, &Device, &options, Data::Drawn(&drawn), &|_, _, _| Ok(())).unwrap()
    };
    assert!(bench.sqnr(&compressed(Some(0.0)).0) < 6.0);
    assert_eq!(exceptions(&compressed(None).1), [("fully_connected1", DType::F32)]);
}

/// Each run of the model reports progress, so its calls count the work.
#[test]
fn the_search_takes_about_as_many_runs_for_many_layers_as_for_few() {
    let runs = |layers: usize| {
        let layer = |at| {
            format!(
                "%w{at} = constant f32[8,8] ...
                %a{at} = fully_connected %x{at} %w{at} asymmetric=false
                %t{at} = tanh %a{at}
                %x{} = add %x{at} %t{at}\n",
                at + 1
            )
        };
        let bench = Bench::new(&format!(
            "%x0 = input f32[1,8]\n{}return %x{layers}",
            String::from_iter((0..layers).map(layer))
        ));
        let (options, samples) = (Options { min_sqnr: Some(45.0), ..Options::new(Mode::Int8) }, bench.samples(2));
        let runs = std::cell::Cell::new(0);
        let count = |step: &str, _, _| {
            runs.set(runs.get() + usize::from(step == "choosing precisions"));
            Ok(())
        };
        let (_, report) =
            quantize(bench.model.clone(), &bench.model, &Device, &options, Data::Calibration(&samples), &count)
                .unwrap();
        assert!(report.outputs[0].decibels >= 45.0 && !report.exceptions.is_empty());
        runs.get()
    };
    let (few, many) = (runs(10), runs(100));
    assert!(many <= few + 5, "{few} and {many}");
}
