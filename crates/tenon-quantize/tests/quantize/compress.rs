//! The modes that only store weights in fewer bits.

use tenon_ir::DType;
use tenon_quantize::{Mode, Options};

use crate::bench::{Bench, CNN, exceptions, ops, types_at};

#[test]
fn dynamic_range_gives_large_layers_integer_weights() {
    let bench = Bench::new(CNN);
    let (model, report) = bench.quantize(&Options::new(Mode::DynamicRange)).unwrap();
    let dtypes = |op| types_at(&model, op).iter().map(|ty| ty.dtype).collect::<Vec<_>>();
    assert_eq!(dtypes("fully_connected"), [DType::F32, DType::I8, DType::F32]);
    assert_eq!(dtypes("conv"), [DType::F32; 4]);
    assert!(bench.sqnr(&model) > 40.0, "{}", bench.sqnr(&model));

    let exact = Options { min_sqnr: Some(report.outputs[0].decibels + 1.0), ..Options::new(Mode::DynamicRange) };
    assert_eq!(exceptions(&bench.quantize(&exact).unwrap().1), [("fully_connected1", DType::F32)]);
}

#[test]
fn each_row_of_a_table_has_its_own_scale() {
    let row = |size: f32| (0..512).map(move |column| size * (column as f32).sin());
    let table: Vec<f32> = row(0.001).chain(row(1000.0)).collect();
    let text = format!(
        "%at = input i32[2]\n%t = constant f32[2,512] {table:?}\n%y = gather %t %at axis=0 batch_dims=0\nreturn %y"
    );
    let small_row_only = Bench::new(&text).drawing(|_| 0.0);
    let (model, _) =
        Bench::new(&text).drawing(|uniform| uniform * 2.0).quantize(&Options::new(Mode::DynamicRange)).unwrap();
    assert_eq!(types_at(&model, "gather")[0].dtype, DType::I8);
    assert!(small_row_only.sqnr(&model) > 45.0);
}

#[test]
fn float16_halves_the_weights_that_it_can_hold() {
    let bench = Bench::new(CNN);
    let (model, _) = bench.quantize(&Options::new(Mode::Float16)).unwrap();
    assert_eq!(ops(&model).matches("dequantize").count(), 3);
    assert!(bench.sqnr(&model) > 65.0, "{}", bench.sqnr(&model));

    for number in [1e6, 1e-9] {
        let text = format!("%x = input f32[4,8]\n%c = constant f32[4,8] {:?}\n%y = mul %x %c\nreturn %y", [number; 32]);
        assert_eq!(ops(&Bench::new(&text).quantize(&Options::new(Mode::Float16)).unwrap().0), "mul:f32");
    }
}

#[test]
fn the_rows_of_an_lstm_gate_share_a_scale() {
    let bench = Bench::new(
        "%x = input f32[1,3,8]
        %h = input f32[1,2]
        %c = input f32[1,2]
        %w = constant f32[8,8] ...
        %r = constant f32[8,2] ...
        %b = constant f32[8] ...
        %y %h2 %c2 = lstm %x %h %c %w %r %b cell_clip=6.0 asymmetric=false
        return %y",
    );
    let (model, _) = bench.quantize(&Options::new(Mode::DynamicRange)).unwrap();
    for weights in &types_at(&model, "lstm")[3..5] {
        assert!(weights.quant.as_ref().unwrap().scales.chunks(2).all(|gate| gate[0] == gate[1]));
    }
    assert!(bench.sqnr(&model) > 35.0, "{}", bench.sqnr(&model));
}
