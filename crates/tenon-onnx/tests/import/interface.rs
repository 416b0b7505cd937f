//! Inputs, outputs and metadata.

use std::path::Path;

use tenon_import::Options;
use tenon_ir::Model;

use crate::text::{assert_refused, import, import_with, model, model_of_x, node, typed};

fn interface(model: &Model) -> Vec<String> {
    let ports = model.named_inputs().chain(model.named_outputs());
    ports.map(|(name, value)| format!("{name}: {}", model.graph.ty(value))).collect()
}

#[test]
fn weights_that_are_listed_as_inputs_are_not_inputs() {
    let weights = typed("input", "w", "FLOAT", &[]) + "initializer { name: 'w' data_type: FLOAT float_data: 2 }";
    let model = import(&model_of_x(&[weights, node("y = Mul(x, w)", "")])).unwrap();
    assert_eq!(interface(&model), ["x: f32[2,3]", "y: f32[2,3]"]);
}

#[test]
fn named_dims_are_shared_and_placeholders_are_not() {
    let inputs = ["a", "b"].map(|name| typed("input", name, "INT32", &["batch", "None", "-1"])).concat();
    let graph = import(&model(&(inputs + &node("y = Add(a, b)", "")))).unwrap().graph;
    let [a, b] = [0, 1].map(|position| graph.shape(graph.inputs()[position]));
    assert_eq!(Vec::from_iter(a.iter().zip(b).map(|(a, b)| a == b)), [true, false, false]);
}

#[test]
fn inner_tensors_can_be_the_inputs_and_the_outputs() {
    let formulas = ["a = Novel(x)", "b = Relu(a)", "c = Shape(b)", "y = Novel(c)"];
    let text = model_of_x(&formulas.map(|formula| node(formula, "")));
    let cut = |output: &str| {
        let (input_names, output_names) = (vec!["a".into()], vec![output.into(), "b".into()]);
        let options =
            Options { input_names, output_names, input_shapes: vec![("a".into(), vec![7])], ..Options::default() };
        import_with(&text, Path::new("model.onnx"), options).0
    };
    assert_eq!(interface(&cut("c").unwrap()), ["a: f32[7]", "c: i64[1]", "b: f32[7]"]);
    assert_refused(cut("C"), &[r#"no tensor named "C""#, r#""c""#]);
}

#[test]
fn float16_stays_at_the_interface_and_float64_is_narrowed_with_a_warning() {
    for (element, expected, warnings) in [("FLOAT16", "f16", 0), ("DOUBLE", "f32", 1)] {
        let ports = typed("input", "x", element, &["2"]) + &typed("value_info", "y", element, &["2"]);
        let text = model(&(ports + &node("y = Relu(x)", "")));
        let (model, session) = import_with(&text, Path::new("model.onnx"), Options::default());
        assert_eq!(interface(&model.unwrap()), [format!("x: {expected}[2]"), format!("y: {expected}[2]")]);
        assert_eq!(session.warnings().len(), warnings);
    }
}

#[test]
fn only_tensors_of_numbers_can_be_inputs_and_outputs() {
    let strings = model(&(typed("input", "x", "STRING", &[]) + &node("y = Identity(x)", "")));
    assert_refused(import(&strings), &[r#"the input "x""#, "string"]);
    assert_refused(import(&model_of_x(&[node("y = SequenceConstruct(x)", "")])), &[r#"the output "y""#, "sequence"]);
}

#[test]
fn metadata_carries_over() {
    let text = model_of_x(&[node("y = Relu(x)", "")]) + "metadata_props { key: 'names' value: 'cat, dog' }";
    assert_eq!(import(&text).unwrap().metadata, [("names".into(), "cat, dog".into())]);
}

#[test]
fn text_as_people_save_it_gives_the_same_model() {
    let clean = model_of_x(&[node("y = Relu(x)", "")]);
    let saved =
        format!("\u{feff}# größe\n\n{}", clean.replace(' ', "\t").replace("FLOAT", "float")).replace('\n', "\r\n");
    assert_eq!(import(&saved).unwrap().graph, import(&clean).unwrap().graph);
}
