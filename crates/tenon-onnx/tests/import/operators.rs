//! Nothing that a node says is ignored.

use std::path::Path;

use tenon_import::Options;
use tenon_ir::{Op, Tensor};

use crate::text::{assert_refused, import, import_with, int, model, model_of_x, node, typed};

#[test]
fn the_table_lists_each_operator_once() {
    let names = tenon_onnx::operators();
    assert!(names.is_sorted_by(|a, b| a < b));
    assert!(["Conv", "com.microsoft:Attention"].iter().all(|name| names.contains(&name.to_string())));
}

#[test]
fn all_unknown_operators_are_listed() {
    let formulas = ["h = Relu(x)", "first: a = acme.Plugin(h)", "second: b = acme.Plugin(a)", "third: y = Novel(b)"];
    let refusal = import(&model_of_x(&formulas.map(|formula| node(formula, ""))));
    let parts = [r#"Plugin, domain "acme" (2 nodes, the first is "first")"#, "Novel (1 node"];
    assert_refused(refusal, &parts);
}

#[test]
fn an_unknown_operator_may_hold_bytes_that_are_not_text() {
    let blob = r"attribute { name: 'engine' type: STRING s: '\xff\xfe' }";
    assert_refused(import(&model_of_x(&[node("y = acme.Engine(x)", blob)])), &["Engine", "cannot be compiled"]);
}

#[test]
fn an_unknown_operator_that_no_output_needs_is_no_obstacle() {
    let model = import(&model_of_x(&[node("unused = Novel(x)", ""), node("y = Relu(x)", "")])).unwrap();
    assert_eq!(model.graph.nodes().len(), 1);
}

#[test]
fn what_an_operator_does_not_read_is_refused_by_node() {
    let rows = [
        ("y = Relu(x)", int("leak", 1), r#"the attribute "leak""#),
        ("y = Relu(x, x)", String::new(), "input 1"),
        ("y, z = Relu(x)", String::new(), r#"the output "z""#),
        ("y = Add(x)", String::new(), "input 1 is missing"),
        ("y = LeakyRelu(x)", int("alpha", 1), "must be of type FLOAT"),
        ("y = Softmax(x)", int("axis", 2), "axis 2 is out of range"),
        ("y = Softmax(x)", int("axis", 0) + &int("axis", 1), r#"the attribute "axis""#),
        ("y = Gelu(x)", "attribute { name: 'approximate' type: STRING s: 'erf' }".into(), "none, tanh"),
        ("y = BatchNormalization(x, x, x, x, x)", int("training_mode", 1), "evaluation mode"),
        ("y = Cast(x)", int("to", 8), "tensors of string"),
        ("y = Squeeze(x, x)", String::new(), "must be a constant"),
        ("y = Relu(absent)", String::new(), r#"nothing gives the tensor "absent""#),
    ];
    for (formula, fields, cause) in rows {
        let error = assert_refused(import(&model_of_x(&[node(&format!("/mine: {formula}"), &fields)])), &[cause]);
        assert_eq!(error.node(), Some("/mine"));
    }
}

#[test]
fn an_opset_from_the_future_is_refused() {
    let text = model_of_x(&[node("y = Relu(x)", "")]).replace("version: 18", "version: 1000");
    assert_refused(import(&text), &["opset 1000", "export it with an opset"]);
}

#[test]
fn a_fault_inside_a_function_names_the_call_and_the_node() {
    let body = node("inner: b = Relu(a)", &int("leak", 1));
    let function =
        format!("functions {{ name: 'F' domain: 'my' input: 'a' output: 'b' opset_import {{ version: 18 }} {body} }}");
    let error = assert_refused(import(&(model_of_x(&[node("outer: y = my.F(x)", "")]) + &function)), &["leak"]);
    assert_eq!(error.node(), Some("outer/inner"));
}

#[test]
fn branches_of_different_rank_become_a_reported_requirement() {
    let branch = |name: &str, nodes: String| {
        format!("attribute {{ name: '{name}_branch' type: GRAPH g {{ {nodes} output {{ name: '{name}' }} }} }}")
    };
    let branches = branch("then", node("then = Relu(x)", "")) + &branch("else", node("else = Flatten(x)", ""));
    let inputs = typed("input", "x", "FLOAT", &["2", "3", "4"]) + &typed("input", "c", "BOOL", &[]);
    let text = model(&(inputs + &node("choice: y = If(c)", &branches)));
    let (model, session) = import_with(&text, Path::new("model.onnx"), Options::default());
    let graph = model.unwrap().graph;
    assert_eq!(graph.shape(graph.outputs()[0]).sizes(), Some(vec![2, 12]));
    assert!(matches!(graph.producer(graph.outputs()[0]).unwrap().op, Op::Require { .. }));
    assert!(session.warnings()[0].contains("taken to be false"), "{:?}", session.warnings());
}

#[test]
fn a_recurrent_layer_does_not_grow_with_its_length() {
    let nodes = |length: &str| {
        let shapes: [(_, &[&str]); 3] = [("x", &[length, "1", "2"]), ("w", &["1", "6", "2"]), ("r", &["1", "6", "2"])];
        let inputs = shapes.map(|(name, dims)| typed("input", name, "FLOAT", dims)).concat();
        let graph = import(&model(&(inputs + &node("y = GRU(x, w, r)", "")))).unwrap().graph;
        graph.with_nested().iter().map(|graph| graph.nodes().len()).sum::<usize>()
    };
    assert_eq!(nodes("5000"), nodes("50000"));
}

#[test]
fn a_scatter_takes_the_mean_in_either_letter_case() {
    for word in ["mean", "MEAN"] {
        let rows = "initializer { name: 'rows' data_type: 7 dims: [2, 1] int64_data: [0, 0] }".to_owned();
        let reduction = format!("attribute {{ name: 'reduction' type: STRING s: {word:?} }}");
        let model = import(&model_of_x(&[rows, node("y = ScatterND(x, rows, x)", &reduction)])).unwrap();
        let x = Tensor::new([2, 3], vec![1f32, 2.0, 3.0, 4.0, 5.0, 6.0]);
        let y = tenon_eval::Interpreter::new(&model).run(&[x]).unwrap();
        assert_eq!(y[0].to_f32s(), [2.0, 3.0, 4.0, 4.0, 5.0, 6.0], "{word}");
    }
}

#[test]
fn a_symmetric_resize_keeps_positions_that_fall_on_a_pixel() {
    let text = |name: &str, word: &str| format!("attribute {{ name: {name:?} type: STRING s: {word:?} }}");
    let modes = text("coordinate_transformation_mode", "half_pixel_symmetric") + &text("nearest_mode", "ceil");
    let scales = "initializer { name: 'scales' data_type: 1 dims: 1 float_data: 1.5 }";
    let graph = typed("input", "x", "FLOAT", &["5"]) + scales + &node("y = Resize(x, , scales)", &modes);
    let model = import(&model(&graph).replace("version: 18", "version: 19")).unwrap();
    let y = tenon_eval::Interpreter::new(&model).run(&[Tensor::vector(vec![0f32, 1.0, 2.0, 3.0, 4.0])]).unwrap();
    assert_eq!(y[0].to_f32s(), [0.0, 1.0, 2.0, 2.0, 3.0, 4.0, 4.0]);
}
