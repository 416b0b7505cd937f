//! Graphs that cannot be compiled.

use super::*;

/// A function from `a` to `r` with these nodes, of which the one named `last` gives the result.
fn function(name: &str, nodes: &[String]) -> String {
    let signature = format!("signature {{ name: '{name}' input_arg {{ name: 'a' }} output_arg {{ name: 'r' }} }}");
    let nodes = nodes.concat().replace("node {", "node_def {");
    format!("function {{ {signature} {nodes} ret {{ key: 'r' value: 'last:r:0' }} }}")
}

fn calling(functions: &[String]) -> [String; 3] {
    [placeholder("x", &[1]), node("y", "f0", &["x"], &[]), format!("library {{ {} }}", functions.concat())]
}

fn refused_on_x(y: String, parts: &[&str]) {
    let axis = constant("axis", &[], "dtype: DT_INT32 int_val: 2");
    assert_refused(import(&[placeholder("x", &[2, 3]), axis, y], options(&[], &["y"])), parts);
}

#[test]
fn all_unknown_ops_that_an_output_needs_are_listed() {
    let graph = [
        placeholder("x", &[1]),
        node("known", "Abs", &["x"], &[]),
        node("first", "Mystery", &["known"], &[]),
        node("second", "Mystery", &["first"], &[]),
        node("aside", "Unneeded", &["x"], &[]),
        node("y", "Enigma", &["second", "^aside"], &[]),
    ];
    let parts = ["2 operators", "Mystery (2 nodes, the first is \"first\")", "Enigma"];
    assert_refused(import(&graph, options(&[], &["y"])), &parts);
}

#[test]
fn an_attribute_that_is_not_read_is_refused() {
    refused_on_x(node("y", "Relu", &["x"], &[("leak", "f: 0.1")]), &["node \"y\"", "\"leak\""]);
    refused_on_x(node("y", "LeakyRelu", &["x"], &[("alpha", "s: 'half'")]), &["\"alpha\" has the wrong kind"]);
}

#[test]
fn an_axis_out_of_range_is_refused() {
    refused_on_x(node("y", "ConcatV2", &["x", "x", "axis"], &[]), &["node \"y\"", "axis 2 is out of range"]);
}

#[test]
fn a_missing_input_is_refused() {
    refused_on_x(node("y", "Relu", &["ghost"], &[]), &["node \"y\"", "\"ghost\""]);
    refused_on_x(node("y", "Add", &["x"], &[]), &["takes 2 inputs"]);
}

#[test]
fn a_variable_in_a_graph_def_asks_for_freezing() {
    refused_on_x(node("w", "VariableV2", &[], &[]) + &node("y", "Add", &["x", "w"], &[]), &["\"w\"", "freeze"]);
}

#[test]
fn an_output_of_float64_is_not_narrowed() {
    refused_on_x(node("y", "Cast", &["x"], &[("DstT", "type: DT_DOUBLE")]), &["node \"y\"", "DT_DOUBLE"]);
}

#[test]
fn a_cycle_is_refused() {
    refused_on_x(node("y", "Add", &["x", "z"], &[]) + &node("z", "Abs", &["y"], &[]), &["cycle"]);
}

#[test]
fn a_terabyte_constant_is_refused() {
    refused_on_x(constant("y", &[1 << 19, 1 << 19], "dtype: DT_FLOAT float_val: 1"), &["above the limit"]);
}

#[test]
fn a_constant_with_the_wrong_amount_of_data_is_refused() {
    refused_on_x(constant("y", &[1], "dtype: DT_FLOAT float_val: [1, 2]"), &["lists 2 values"]);
    refused_on_x(constant("y", &[2], "dtype: DT_FLOAT tensor_content: 'abcd'"), &["needs 8 bytes"]);
}

#[test]
fn a_function_that_calls_itself_is_refused() {
    let graph = calling(&[function("f0", &[node("last", "f0", &["a"], &[])])]);
    assert_refused(import(&graph, Options::default()), &["\"f0\" calls itself"]);
}

#[test]
fn calls_that_multiply_are_refused() {
    let twice = |level: usize| {
        let next = format!("f{}", level + 1);
        function(&format!("f{level}"), &[node("first", &next, &["a"], &[]), node("last", &next, &["first:r:0"], &[])])
    };
    let innermost = function("f30", &[node("last", "Abs", &["a"], &[])]);
    let graph = calling(&(0..30).map(twice).chain([innermost]).collect::<Vec<_>>());
    assert_refused(import(&graph, Options::default()), &["limit of"]);
}

#[test]
fn malformed_text_gets_its_line_and_column() {
    let graph = [placeholder("x", &[1]), "node { nome: 'y' }".into()];
    assert_refused(import(&graph, Options::default()), &["model.pbtxt: line 2, column 8", "nome"]);
}
