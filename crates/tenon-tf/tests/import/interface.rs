//! Finding the inputs and outputs of a GraphDef.

use tenon_ir::{DType, Type};

use super::*;

/// `x -> relu -> negated`, a placeholder that nothing uses, and a saver.
fn chain() -> Vec<String> {
    vec![
        placeholder("unused", &[1]),
        placeholder("x", &[2]),
        node("relu", "Relu", &["x"], &[]),
        node("negated", "Neg", &["relu:0"], &[]),
        constant("path", &[], "dtype: DT_STRING string_val: 'model'"),
        node("save", "SaveV2", &["path"], &[]),
    ]
}

#[test]
fn plain_ends_need_no_names() {
    let model = import(&chain(), Options::default()).unwrap();
    assert_eq!(ports(&model), [["x"], ["negated"]]);
    assert_eq!(run(&model, &[-1.0, 2.0]), [0.0, -2.0]);
}

#[test]
fn an_inner_tensor_as_the_input_has_the_type_that_was_computed_for_it() {
    let model = import(&chain(), options(&["relu:0"], &["negated:0"])).unwrap();
    assert_eq!(ports(&model), [["relu"], ["negated"]]);
    assert_eq!(*model.graph.ty(model.graph.inputs()[0]), Type::new(DType::F32, [2]));
    assert_eq!(run(&model, &[-1.0, 2.0]), [1.0, -2.0]);
}

#[test]
fn a_cut_leaves_out_an_unknown_op_before_it() {
    let decoded = node("decoded", "DecodeThings", &["x"], &[("dtype", "type: DT_FLOAT")]);
    let graph = [placeholder("x", &[9]), decoded, node("y", "Abs", &["decoded"], &[])];
    assert_refused(import(&graph, options(&["decoded"], &[])), &["--input-shape decoded="]);
    let shaped = Options { input_shapes: vec![("decoded".into(), vec![1])], ..options(&["decoded"], &[]) };
    assert_eq!(run(&import(&graph, shaped).unwrap(), &[-3.0]), [3.0]);
}

#[test]
fn a_graph_that_trains_gets_a_list_of_candidates() {
    let update = node("update", "ApplyGradientDescent", &["negated"], &[]);
    let graph = [chain(), vec![update]].concat();
    assert_refused(import(&graph, Options::default()), &["--output-name", "candidates are \"negated\""]);
    assert_eq!(run(&import(&graph, options(&[], &["relu"])).unwrap(), &[-1.0, 2.0]), [0.0, 2.0]);
}

#[test]
fn a_default_gives_way_to_a_named_input() {
    let default = node("gain", "PlaceholderWithDefault", &["two"], &[("dtype", "type: DT_FLOAT")]);
    let two = constant("two", &[], "dtype: DT_FLOAT float_val: 2");
    let graph = [placeholder("x", &[1]), two, default, node("y", "Mul", &["x", "gain"], &[])];
    assert_eq!(run(&import(&graph, Options::default()).unwrap(), &[3.0]), [6.0]);
    let shaped = Options { input_shapes: vec![("gain".into(), vec![])], ..Options::default() };
    assert_eq!(ports(&import(&graph, shaped).unwrap())[0], ["x", "gain"]);
}

#[test]
fn wrong_names_are_explained() {
    assert_refused(import(&chain(), options(&[], &["negate"])), &["no tensor named \"negate\"", "\"negated\""]);
    assert_refused(import(&chain(), options(&[], &["relu:1"])), &["\"relu:1\" is not computed"]);
    assert_refused(import(&chain(), options(&["unused"], &["relu"])), &["node \"x\"", "--input-name"]);
    assert_refused(import(&chain(), options(&["x", "x:0"], &["relu"])), &["twice"]);
}
