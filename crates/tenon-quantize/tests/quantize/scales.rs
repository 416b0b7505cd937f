//! The scales that values get.

use tenon_ir::{Affine, DType, Model};
use tenon_quantize::{Mode, Options};

use crate::bench::{Bench, CNN, types_at};

fn levels_at(model: &Model, op: &str) -> Vec<Affine> {
    types_at(model, op).into_iter().filter_map(|ty| Affine::of(&ty.element())).collect()
}

fn int8(bench: &Bench) -> Model {
    bench.quantize(&Options::new(Mode::Int8)).unwrap().0
}

#[test]
fn a_layer_follows_the_specification() {
    let model = int8(&Bench::new(CNN));
    let [x, weights, bias, result] = types_at(&model, "conv")[..] else { panic!("the layer has no bias") };
    let [x, weights, bias_quant, result] = [x, weights, bias, result].map(|ty| ty.quant.clone().unwrap());
    assert_eq!((weights.axis, &weights.zero_points[..]), (Some(0), &[0; 16][..]));
    assert_eq!(bias.dtype, DType::I32);
    assert_eq!(bias_quant.scales, weights.scales.iter().map(|scale| scale * x.scales[0]).collect::<Vec<_>>());
    // The ReLU after it leaves no negative numbers to cover.
    assert_eq!(result.zero_points, [-128]);
    let pool = levels_at(&model, "pool");
    assert_eq!(pool[0], pool[1]);
}

#[test]
fn whole_pixels_are_held_exactly() {
    let model = int8(&Bench::new(CNN).drawing(|uniform| (uniform * 200.0).floor()));
    assert_eq!(levels_at(&model, "quantize"), [Affine { dtype: DType::I8, scale: 1.0, zero_point: -128 }]);
}

#[test]
fn no_levels_go_to_what_a_sigmoid_cannot_tell_apart() {
    let text = "%x = input f32[1,64]\n%y = sigmoid %x\nreturn %y";
    let model = int8(&Bench::new(text).drawing(|uniform| uniform * 200.0 - 100.0));
    let [x, y] = levels_at(&model, "sigmoid")[..] else { panic!("the sigmoid is float") };
    assert!(x.scale < 0.06, "{x:?}");
    assert_eq!(y, Affine { dtype: DType::I8, scale: 1.0 / 256.0, zero_point: -128 });
}

#[test]
fn empty_channels_and_tiny_numbers_give_normal_scales() {
    let text = "
        %x = input f32[1,2]
        %w = constant f32[3,2] [0,0,1e-30,-1e-30,0.5,0.25]
        %b = constant f32[3] [0.75,-0.5,0]
        %y = fully_connected %x %w %b asymmetric=false
        return %y";
    let draws: [fn(f32) -> f32; 3] =
        [|uniform| uniform, |uniform| f32::from(uniform > 0.95), |uniform| uniform * 1e-30];
    for (mode, draw) in [Mode::Int8, Mode::Int16x8].into_iter().flat_map(|mode| draws.map(|draw| (mode, draw))) {
        let bench = Bench::new(text).drawing(draw);
        let (model, _) = bench.quantize(&Options::new(mode)).unwrap();
        let mut scales =
            types_at(&model, "fully_connected").into_iter().flat_map(|ty| &ty.quant.as_ref().unwrap().scales);
        assert!(scales.all(|scale| scale.is_normal()), "{}", model.graph);
        assert!(bench.sqnr(&model) > 38.0, "{}", model.graph);
    }
}

#[test]
fn a_table_keeps_the_rows_that_calibration_did_not_see() {
    let text = "
        %at = input i32[1]
        %table = constant f32[3,2] [0.5,-0.5,1,0.25,90,-40]
        %y = gather %table %at axis=0 batch_dims=0
        return %y";
    let model = int8(&Bench::new(text).drawing(|uniform| uniform * 2.0));
    let every_row = Bench::new(text).drawing(|uniform| uniform * 3.0);
    assert!(every_row.sqnr(&model) > 40.0, "{}", model.graph);
}
