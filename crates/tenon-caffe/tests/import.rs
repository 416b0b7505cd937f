//! How files are found and read, and what is refused. The layers' results are tested by the compiler's cases.

use std::fs;

use tempfile::TempDir;
use tenon_import::{Options, Session};
use tenon_ir::{Model, Result};

const INPUT: &str = "input: 'x' input_shape { dim: [1, 2, 3, 3] }\n";
const SCALE: &str = "layer { name: 'gain' type: 'Scale' bottom: 'x' top: 'y' }\n";

fn field(number: u8, contents: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::bytes::encode(number.into(), &contents.to_vec(), &mut bytes);
    bytes
}

/// A .caffemodel in which one layer has one vector.
fn weights(layer: &str, values: &[f32]) -> Vec<u8> {
    let data: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    let blob = [field(7, &field(1, &[values.len() as u8])), field(5, &data)].concat();
    field(100, &[field(1, layer.as_bytes()), field(7, &blob)].concat())
}

fn import_with(text: &str, files: &[(&str, &[u8])], options: Options) -> (Result<Model>, Vec<String>) {
    let folder = TempDir::new().unwrap();
    for (name, contents) in files.iter().chain([&("net.prototxt", text.as_bytes())]) {
        fs::write(folder.path().join(name), contents).unwrap();
    }
    let mut session = Session::new(folder.path().join("net.prototxt"), options);
    (tenon_caffe::import(&mut session), session.warnings().to_vec())
}

fn import(layers: &str) -> Result<Model> {
    import_with(&format!("{INPUT}{layers}"), &[("net.caffemodel", &weights("gain", &[2.0, 3.0]))], Options::default()).0
}

fn output_names(model: &Model) -> Vec<&str> {
    model.named_outputs().map(|(name, _)| name).collect()
}

#[track_caller]
fn assert_refused(result: Result<Model>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn the_way_in_which_a_file_was_saved_does_not_matter() {
    let clean = format!("{INPUT}{SCALE}");
    let graph = |text: &str| {
        let (model, _) = import_with(text, &[("net.caffemodel", &weights("gain", &[2.0, 3.0]))], Options::default());
        model.unwrap().graph
    };
    let variants = [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        clean.replace(' ', "\t"),
        clean.replace('\n', "\n\n  \n"),
        clean.replace('\n', " # größe 大小\n"),
        clean.replace("Scale", "SCALE"),
    ];
    for variant in variants {
        assert_eq!(graph(&variant), graph(&clean), "{variant}");
    }
}

#[test]
fn weights_that_do_not_fit_are_refused_with_the_layer_and_both_shapes() {
    let text = format!("{INPUT}{SCALE}");
    let with = |weights: &[u8]| import_with(&text, &[("net.caffemodel", weights)], Options::default()).0;
    assert_refused(with(&weights("gain", &[1.0; 5])), &["\"gain\"", "must be [2], and is [5]"]);
    assert_refused(with(&weights("other", &[1.0; 2])), &["\"gain\"", "has no weights for a layer of this name"]);
    let whole = weights("gain", &[1.0; 2]);
    for len in 0..whole.len() {
        assert_refused(with(&whole[..len]), &["net.caffemodel is not a .caffemodel"]);
    }
}

#[test]
fn weights_under_another_name_are_taken_only_if_they_are_alone() {
    let (text, trained) = (format!("{INPUT}{SCALE}"), weights("gain", &[2.0, 3.0]));
    let (model, warnings) = import_with(&text, &[("iter_100.caffemodel", &trained)], Options::default());
    assert!(model.is_ok() && warnings[0].contains("iter_100.caffemodel"), "{warnings:?}");
    let two = [("iter_100.caffemodel", &trained[..]), ("iter_200.caffemodel", &trained)];
    assert_refused(import_with(&text, &two, Options::default()).0, &["\"gain\"", "--weights"]);
}

#[test]
fn a_field_is_skipped_only_if_it_cannot_change_the_result() {
    let relu = |fields: &str| import(&format!("layer {{ name: 'r' type: 'ReLU' bottom: 'x' top: 'y' {fields} }}"));
    assert!(relu("relu_param { engine: MKL2017 } dropout_param { dropout_ratio: 0.5 } loss_weight: 0").is_ok());
    assert!(import(&format!("default_forward_type: FLOAT16 {SCALE}")).is_ok());
    assert_refused(relu("relu_param { ceiling: 6 }"), &["\"r\"", "line 2", "`ceiling`"]);
    assert_refused(relu("quantization_param { bits: 4 }"), &["\"r\"", "`quantization_param`"]);
    assert_refused(import(&format!("{SCALE} layr {{ type: 'ReLU' bottom: 'y' top: 'y' }}")), &["`layr`"]);
}

#[test]
fn only_the_test_phase_counts_and_losses_are_left_out() {
    let text = "
        layer { name: 'feed' type: 'Data' top: 'x' top: 'label' include { phase: TRAIN } }
        layer { name: 'noise' type: 'Python' bottom: 'x' top: 'x' include { phase: TRAIN } }
        layer { name: 'extra' type: 'TanH' bottom: 'x' top: 'extra' exclude { not_stage: 'debug' } }
        layer { name: 'scores' type: 'ReLU' bottom: 'x' top: 'scores' }
        layer { name: 'fan' type: 'Split' bottom: 'scores' top: 'a' top: 'b' }
        layer { name: 'loss' type: 'SoftmaxWithLoss' bottom: 'a' bottom: 'label' top: 'loss' }
        layer { name: 'top1' type: 'Accuracy' bottom: 'b' bottom: 'label' top: 'top1' }";
    assert_refused(import_with(text, &[], Options::default()).0, &["--input-shape x="]);
    let options = Options { input_shapes: vec![("x".into(), vec![1, 4])], ..Options::default() };
    let (model, warnings) = import_with(text, &[], options);
    let model = model.unwrap();
    assert_eq!((model.inputs.len(), output_names(&model), warnings.len()), (1, vec!["scores"], 3));
}

#[test]
fn unknown_layers_are_listed_together_and_can_be_cut_off() {
    let layers = "
        layer { name: 'a' type: 'ReLU' bottom: 'x' top: 'a' }
        layer { name: 'b' type: 'Python' bottom: 'a' top: 'b' python_param { module: 'm' } }
        layer { name: 'c' type: 'ROIAlign' bottom: 'b' top: 'c' }";
    assert_refused(import(layers), &["Python (1 node, \"b\")", "ROIAlign (1 node, \"c\")"]);
    let options = Options { output_names: vec!["a".into()], ..Options::default() };
    assert_eq!(output_names(&import_with(&format!("{INPUT}{layers}"), &[], options).0.unwrap()), ["a"]);
}

#[test]
fn parameters_out_of_range_are_refused_by_name() {
    for (kind, params, cause) in [
        ("Pooling", "pooling_param { kernel_size: 2 stride: 0 }", "`stride`"),
        ("Pooling", "pooling_param { kernel_size: 2 pad: 2 }", "padding must be less"),
        ("Pooling", "pooling_param { kernel_size: 2 kernel_h: 2 }", "both `kernel_size`"),
        ("Convolution", "convolution_param { num_output: 4 kernel_size: 1 group: 0 }", "0 groups"),
        ("Convolution", "convolution_param { kernel_size: 1 }", "`num_output` is missing"),
        ("Softmax", "softmax_param { axis: 4 }", "axis 4"),
        ("Reshape", "reshape_param { shape { dim: [-1, -1] } }", "more than one"),
        ("Slice", "top: 'z' slice_param { slice_point: 5 }", "negative"),
    ] {
        let layer = format!("layer {{ name: 'odd' type: '{kind}' bottom: 'x' top: 'y' {params} }}");
        assert_refused(import(&layer), &["\"odd\"", cause]);
    }
}
