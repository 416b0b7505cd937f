use bytes::Bytes;

use super::*;
use crate::Flavour;

fn sample() -> Model {
    let quantization = Quantization { scales: vec![0.5], zero_points: vec![-3], ..Default::default() };
    let tensor = Tensor { shape: vec![5], buffer: 1, quantization: Some(quantization), ..Default::default() };
    let options = Conv2dOptions { padding: Padding::Valid, stride_w: 2, dilation_h: 0, ..Default::default() }.into();
    let operator = Operator { inputs: vec![0, NO_TENSOR], options, custom_options: "abc".into(), ..Default::default() };
    Model {
        operator_codes: vec![OperatorCode::builtin(Builtin::GELU, 2), OperatorCode::builtin(Builtin::RMS_NORM, 1)],
        subgraphs: vec![SubGraph { tensors: vec![tensor], operators: vec![operator], ..Default::default() }],
        buffers: ["", "12345", "seventeen bytes.."].map(|data| Bytes::from(data).into()).into(),
        ..Default::default()
    }
}

fn written(limit: usize) -> Bytes {
    let mut file = Vec::new();
    sample().write_within(limit, Flavour::Circle, &mut file).unwrap();
    file.into()
}

#[test]
fn a_model_reads_back_with_aligned_buffers_inside_or_after_the_flatbuffer() {
    for file in [written(usize::MAX), written(0)] {
        let model = Model::read(&file).unwrap();
        assert_eq!(model, sample());
        assert_eq!(Flavour::of(&file), Some(Flavour::Circle));
        assert_eq!(model.operator_codes.iter().map(OperatorCode::number).collect::<Vec<_>>(), [150, -6]);
        for buffer in &model.buffers[1..] {
            assert_eq!((buffer.data.as_ptr().addr() - file.as_ptr().addr()) % 16, 0);
        }
    }
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    for file in [written(usize::MAX), written(0)] {
        for len in 0..file.len() {
            assert!(Model::read(&file.slice(..len)).is_err(), "{len} bytes");
        }
    }
}
