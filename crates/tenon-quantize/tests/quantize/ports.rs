//! The types of inputs and outputs.

use tenon_ir::{DType, Model};
use tenon_quantize::{Mode, Options, PortTypes, retype_ports};

use crate::bench::{Bench, CNN, ops};

fn both(dtype: DType) -> PortTypes {
    PortTypes { inputs: vec![Some(dtype)], outputs: vec![Some(dtype)], ..PortTypes::default() }
}

fn ends(model: &Model) -> [DType; 2] {
    [model.graph.inputs()[0], model.graph.outputs()[0]].map(|value| model.graph.dtype(value))
}

#[test]
fn every_type_goes_with_every_integer_mode() {
    let bench = Bench::new(CNN);
    for mode in [Mode::Int8, Mode::Int16x8] {
        for dtype in [DType::I8, DType::U8, DType::I16] {
            let (model, _) = bench.quantize(&Options { ports: both(dtype), ..Options::new(mode) }).unwrap();
            assert_eq!(ends(&model), [dtype; 2]);
            assert!(!ops(&model).contains("f32"), "{}", ops(&model));
            assert_eq!(ops(&model).contains("quantize"), mode.activations() != Some(dtype), "{}", ops(&model));
            assert!(bench.sqnr(&model) > 32.0, "{mode:?} {dtype}: {}", bench.sqnr(&model));
        }
    }
}

#[test]
fn a_quantized_model_changes_its_interface_without_changing_its_numbers() {
    let bench = Bench::new(CNN);
    let (with_floats, _) = bench.quantize(&Options::new(Mode::Int8)).unwrap();
    let with_bytes = retype_ports(with_floats.clone(), &both(DType::U8)).unwrap();
    let back = retype_ports(with_bytes.clone(), &both(DType::F32)).unwrap();
    assert_eq!([ends(&with_bytes), ends(&back)], [[DType::U8; 2], [DType::F32; 2]]);
    assert_eq!([bench.pairs(&with_bytes), bench.pairs(&back)], [bench.pairs(&with_floats), bench.pairs(&with_floats)]);
}

#[test]
fn a_float_model_takes_pixels_and_no_other_integers() {
    let bench = Bench::new(CNN).drawing(|uniform| (uniform * 256.0).floor());
    let input =
        |dtype| retype_ports(bench.model.clone(), &PortTypes { inputs: vec![Some(dtype)], ..PortTypes::default() });
    assert!(bench.pairs(&input(DType::U8).unwrap()).iter().all(|(got, want)| got == want));
    assert!(input(DType::I8).unwrap_err().cause().contains(r#"the input "x0" has no scale"#));
}
