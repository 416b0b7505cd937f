//! Models that are damaged, or that ask for too much.

use tenon_import::{Options, Session};
use tenon_ir::{Model, Result};

use crate::text::{assert_refused, import, model, model_of_x, node};

fn import_binary(contents: Vec<u8>) -> Result<Model> {
    tenon_onnx::import(&mut Session::from_bytes("model.onnx", contents.into(), Options::default()))
}

/// A model that calls `F0`, where each function calls the one that `callee` names, `calls` times in a row.
fn with_functions(count: usize, calls: usize, callee: impl Fn(usize) -> String) -> String {
    let function = |number| {
        let body: String = (0..calls).map(|at| node(&format!("v{} = {}(v{at})", at + 1, callee(number)), "")).collect();
        let ends = format!("input: 'v0' output: 'v{calls}' opset_import {{ version: 18 }}");
        format!("functions {{ domain: 'my' name: 'F{number}' {ends} {body} }}")
    };
    model_of_x(&[node("call: y = my.F0(x)", "")]) + &(0..count).map(function).collect::<String>()
}

fn chain(count: usize) -> impl Fn(usize) -> String {
    move |number| if number + 1 < count { format!("my.F{}", number + 1) } else { "Relu".into() }
}

#[test]
fn nodes_may_come_in_any_order() {
    let graph = import(&model_of_x(&[node("y = Exp(a)", ""), node("a = Neg(x)", "")])).unwrap().graph;
    assert_eq!(Vec::from_iter(graph.nodes().iter().map(|node| node.origin.name())), [Some("a"), Some("y")]);
}

#[test]
fn a_long_chain_in_reverse_order_needs_no_deep_stack() {
    let links = (0..20_000).rev().map(|at| node(&format!("v{} = Identity(v{at})", at + 1), ""));
    let ends = [node("y = Relu(v20000)", ""), node("v0 = Identity(x)", "")];
    assert_eq!(import(&model_of_x(&Vec::from_iter(links.chain(ends)))).unwrap().graph.nodes().len(), 1);
}

#[test]
fn a_cycle_is_refused() {
    assert_refused(import(&model_of_x(&[node("a = Add(x, y)", ""), node("y = Relu(a)", "")])), &["cycle"]);
}

#[test]
fn a_tensor_with_two_sources_is_refused() {
    let nodes = [node("one: y = Relu(x)", ""), node("two: y = Exp(x)", "")];
    assert_refused(import(&model_of_x(&nodes)), &[r#""one""#, r#""two""#]);
}

#[test]
fn a_function_that_calls_itself_is_refused() {
    for count in [1, 3] {
        let text = with_functions(count, 1, |number| format!("my.F{}", (number + 1) % count));
        assert_refused(import(&text), &[r#"node "call""#, r#""F0" calls itself"#]);
    }
}

#[test]
fn calls_are_bounded_in_depth_and_in_what_they_expand_to() {
    assert_eq!(import(&with_functions(30, 1, chain(30))).unwrap().graph.nodes().len(), 1);
    assert_refused(import(&with_functions(1000, 1, chain(1000))), &["nested deeper"]);
    assert_refused(import(&with_functions(30, 10, chain(30))), &["functions expanded"]);
}

#[test]
fn a_terabyte_constant_is_refused() {
    let claimed = "initializer { name: 'y' dims: [1000000, 1000000] data_type: UINT8 }";
    let shape = "initializer { name: 's' dims: 2 data_type: INT64 int64_data: [1000000, 1000000] }";
    for graph in [claimed.to_owned(), shape.to_owned() + &node("y = ConstantOfShape(s)", "")] {
        assert_refused(import(&model(&graph)), &["above the limit"]);
    }
}

#[test]
fn deeply_nested_messages_are_refused() {
    // The keys of a model's graph, a graph's node, a node's attribute and an attribute's graph.
    let keys = std::iter::once(0x3a).chain([0x0a, 0x2a, 0x32].repeat(34_000));
    let mut reversed = Vec::new();
    for key in keys.rev() {
        let mut header = vec![key];
        prost::encode_length_delimiter(reversed.len(), &mut header).unwrap();
        reversed.extend(header.into_iter().rev());
    }
    reversed.reverse();
    let error = assert_refused(import_binary(reversed), &["recursion limit"]);
    assert!(error.cause().len() < 200, "{error}");
}

#[test]
fn other_files_are_refused() {
    assert_refused(import_binary(b"\x3a\x10\x0a".into()), &["cut short"]);
    assert_refused(import_binary(b"\x08\x07".into()), &["holds no graph"]);
    assert_refused(import_binary(b"<!DOCTYPE html>".into()), &["not an ONNX model"]);
}
