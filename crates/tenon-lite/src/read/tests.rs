//! What is particular to files. The operators' results are tested by the compiler's cases.

use tenon_eval::Interpreter;
use tenon_import::{Options, Session};
use tenon_ir::{Bytes, Model, Op, Result, Tensor};

use crate::schema::{self, Builtin, Operator, OperatorCode, Signature, SubGraph, TensorMap, TensorType};
use crate::{Flavour, metadata};

/// Operators, each on the result of the one before, from the input `t0` of two floats.
fn chain(codes: &[OperatorCode]) -> schema::Model {
    let tensor = |at| schema::Tensor { name: format!("t{at}"), shape: vec![1, 2], ..Default::default() };
    let operator =
        |at| Operator { code_index: at as u32, inputs: vec![at], outputs: vec![at + 1], ..Default::default() };
    let last = codes.len() as i32;
    let graph = SubGraph {
        tensors: (0..=last).map(tensor).collect(),
        operators: (0..last).map(operator).collect(),
        inputs: vec![0],
        outputs: vec![last],
        ..Default::default()
    };
    schema::Model { operator_codes: codes.into(), subgraphs: vec![graph], ..Default::default() }
}

fn builtins(builtins: &[Builtin]) -> schema::Model {
    chain(&builtins.iter().map(|&builtin| OperatorCode::builtin(builtin, 1)).collect::<Vec<_>>())
}

fn encoded(file: schema::Model) -> Vec<u8> {
    let mut bytes = Vec::new();
    file.write(Flavour::TfLite, &mut bytes).unwrap();
    bytes
}

fn read(bytes: Vec<u8>, options: Options) -> Result<Model> {
    super::import(&mut Session::from_bytes("model.tflite", bytes.into(), options))
}

fn import(file: schema::Model) -> Result<Model> {
    read(encoded(file), Options::default())
}

fn rewritten(model: &Model, flavour: Flavour) -> Model {
    let mut bytes = Vec::new();
    crate::write(&model.clone().into(), crate::target(flavour, crate::Profile::Cpu), &mut bytes).unwrap();
    read(bytes, Options::default()).unwrap()
}

fn run(interpreter: &mut Interpreter) -> Vec<f32> {
    interpreter.run(&[Tensor::new([1, 2], vec![1f32, -2.0])]).unwrap()[0].to_f32s()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn unknown_operators_are_listed_together_and_can_be_cut_off() {
    let mut file = builtins(&[Builtin::NEG, Builtin::SKIP_GRAM, Builtin::GELU]);
    file.operator_codes[2].code = 9000;
    assert_refused(import(file.clone()), &["SKIP_GRAM (1 node, \"t2\")", "operator 9000"]);
    let part = read(encoded(file), Options { output_names: vec!["t1".into()], ..Options::default() }).unwrap();
    assert_eq!(run(&mut Interpreter::new(&part)), [-1.0, 2.0]);
}

#[test]
fn a_custom_operator_passes_through_with_its_options() {
    let mut file = chain(&[OperatorCode::custom("Mystery")]);
    file.subgraphs[0].operators[0].custom_options = "settings".into();
    let model = rewritten(&import(file).unwrap(), Flavour::Circle);
    let Op::Opaque(opaque) = &model.graph.nodes()[0].op else { panic!("{:?}", model.graph) };
    assert_eq!((opaque.name.as_str(), &opaque.options[..]), ("Mystery", &b"settings"[..]));
    assert_refused(Interpreter::new(&model).run(&[Tensor::new([1, 2], vec![0f32; 2])]), &["\"Mystery\""]);
}

#[test]
fn a_custom_result_without_a_shape_can_only_be_an_output() {
    let mut file = chain(&[OperatorCode::custom("Mystery"), OperatorCode::builtin(Builtin::NEG, 1)]);
    file.subgraphs[0].tensors[1].shape.clear();
    assert_refused(import(file.clone()), &["\"Mystery\"", "what shape its result \"t1\" has"]);
    file.subgraphs[0].operators.pop();
    file.subgraphs[0].outputs = vec![1];
    assert!(import(file).is_ok());
}

#[test]
fn mediapipes_transposed_convolution_is_translated() {
    let mut file = chain(&[OperatorCode::custom("Convolution2DTransposeBias")]);
    let floats = |values: &[f32]| Tensor::vector(values.to_vec()).bytes().clone().into();
    file.buffers = vec![Bytes::new().into(), floats(&[10.0, 20.0]), floats(&[0.5])];
    let graph = &mut file.subgraphs[0];
    graph.tensors[0].shape = vec![1, 1, 2, 1];
    graph.tensors.push(schema::Tensor { shape: vec![1, 1, 2, 1], buffer: 1, ..Default::default() });
    graph.tensors.push(schema::Tensor { shape: vec![1], buffer: 2, ..Default::default() });
    graph.operators[0].inputs.extend([2, 3]);
    // SAME, with a stride of 2 along the width. On an even size nothing is cut.
    graph.operators[0].custom_options = Tensor::vector(vec![1, 2, 1]).bytes().clone();
    let y = Interpreter::new(&import(file).unwrap()).run(&[Tensor::new([1, 1, 2, 1], vec![1f32, -2.0])]).unwrap();
    assert_eq!(y, [Tensor::new([1, 1, 4, 1], vec![10.5f32, 20.5, -19.5, -39.5])]);
}

#[test]
fn a_signature_chooses_the_subgraph_and_gives_second_names() {
    let mut file = builtins(&[Builtin::NEG]);
    file.operator_codes.push(OperatorCode::builtin(Builtin::ABS, 1));
    file.subgraphs.push(file.subgraphs[0].clone());
    file.subgraphs[1].operators[0].code_index = 1;
    let key = |name: &str, tensor| vec![TensorMap { name: name.into(), tensor }];
    let signature =
        |name: &str, subgraph| Signature { inputs: key("x", 0), outputs: key("y", 1), key: name.into(), subgraph };
    file.signatures = vec![signature("magnitude", 1), signature("negate", 0)];
    let with = |key: &str| {
        let input_shapes = vec![("x".into(), vec![1, 2])];
        read(encoded(file.clone()), Options { signature: Some(key.into()), input_shapes, ..Options::default() })
    };
    let model = with("magnitude").unwrap();
    assert_eq!(run(&mut Interpreter::new(&model)), [1.0, 2.0]);
    assert_eq!((model.outputs[0].name.as_str(), model.outputs[0].alias.as_deref()), ("t1", Some("y")));
    assert_refused(with("negat"), &["no signature named", "\"negate\""]);
    assert_eq!(import(file).unwrap().signature.as_deref(), Some("negate"));
}

#[test]
fn a_variable_tensor_lasts_between_calls_in_both_formats() {
    // An RNN whose weights are both the identity adds each input to its state.
    let mut file = builtins(&[Builtin::RNN]);
    file.buffers = vec![Bytes::new().into(), Tensor::vector(vec![1f32, 0.0, 0.0, 1.0]).bytes().clone().into()];
    let graph = &mut file.subgraphs[0];
    graph.tensors.push(schema::Tensor { shape: vec![2, 2], buffer: 1, ..Default::default() });
    graph.tensors.push(schema::Tensor { shape: vec![1, 2], is_variable: true, ..Default::default() });
    graph.operators[0].inputs.extend([2, 2, schema::NO_TENSOR, 3]);
    let model = import(file).unwrap();
    for model in [rewritten(&model, Flavour::TfLite), rewritten(&model, Flavour::Circle), model] {
        let mut interpreter = Interpreter::new(&model);
        assert_eq!([(); 3].map(|()| run(&mut interpreter)), [[1.0, -2.0], [2.0, -4.0], [3.0, -6.0]]);
    }
}

#[test]
fn a_file_that_contradicts_itself_is_refused() {
    type Damage = fn(&mut SubGraph);
    let damages: [(Damage, &str); 5] = [
        (|graph| graph.operators[0].inputs[0] = 7, "refers to tensor 7"),
        (|graph| graph.operators[0].inputs[0] = 1, "is not computed before"),
        (|graph| graph.operators[0].code_index = 3, "refers to operator code 3"),
        (|graph| graph.tensors[1].dtype = TensorType::Int8, "a result of f32 is declared as i8"),
        (|graph| graph.tensors[0].dtype = TensorType::String, "type string"),
    ];
    for (damage, cause) in damages {
        let mut file = builtins(&[Builtin::NEG]);
        damage(&mut file.subgraphs[0]);
        assert_refused(import(file), &[cause]);
    }
    assert_refused(read(b"<!DOCTYPE html>".into(), Options::default()), &["not a TFLite or Circle model"]);
}

#[test]
fn a_subgraph_that_calls_itself_is_refused() {
    let mut file = builtins(&[Builtin::STABLEHLO_COMPOSITE]);
    file.subgraphs[0].operators[0].second_options = schema::CompositeOptions::default().into();
    assert_refused(import(file), &["deeper than the limit"]);
}

#[test]
fn labels_must_fit_an_output_and_survive_being_written() {
    let labels = ["cat", "größer", "dog"].map(String::from);
    let mut model = import(builtins(&[Builtin::NEG])).unwrap();
    assert_refused(metadata::add_labels(&mut model, &labels), &["3 labels", "\"t1\" is [1,2]"]);
    for labels in [&labels[..2], &labels[1..]] {
        metadata::add_labels(&mut model, labels).unwrap();
        model = rewritten(&model, Flavour::TfLite);
        let found = metadata::describe(&model).unwrap();
        assert_eq!((found.labels, found.files.len()), (vec![("t1".into(), labels.to_vec())], 1));
    }
}
