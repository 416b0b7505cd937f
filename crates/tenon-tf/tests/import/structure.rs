//! The ops that a graph becomes, where that decides how fast it runs.

use tenon_import::CustomOp;
use tenon_ir::{DType, Op, Type};

use super::*;

fn ops(model: &Model) -> Vec<&Op> {
    model.graph.with_nested().into_iter().flat_map(|graph| graph.nodes()).map(|node| &node.op).collect()
}

fn part_of(case: &str, outputs: &[&str]) -> Model {
    import_file(&fixture(case).join("model.pb"), options(&[], outputs)).unwrap()
}

#[test]
fn space_to_batch_around_a_convolution_is_dilation() {
    for (output, expected) in [("atrous", [2, 2]), ("line", [1, 3])] {
        let model = part_of("space_to_batch", &[output]);
        let windows =
            ops(&model).into_iter().filter_map(|op| if let Op::Conv { window, .. } = op { Some(window) } else { None });
        assert_eq!(windows.flatten().map(|axis| axis.dilation).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn dropout_that_is_off_draws_no_numbers() {
    let draws = |model: &Model| ops(model).iter().filter(|op| matches!(op, Op::Random { .. })).count();
    assert_eq!(draws(&part_of("dropout_that_is_off", &["old", "new"])), 0);
    let with_rate = options(&["x", "inner/PlaceholderWithDefault"], &["old"]);
    assert_eq!(draws(&import_file(&fixture("dropout_that_is_off/model.pb"), with_rate).unwrap()), 1);
}

#[test]
fn a_defaulted_condition_leaves_no_branch() {
    for case in ["branches_tf1", "branches_tf2"] {
        assert!(!ops(&part_of(case, &["defaulted"])).iter().any(|op| matches!(op, Op::If { .. })), "{case}");
    }
}

#[test]
fn weights_stay_constants_inside_loops() {
    for case in ["loops_tf1", "loops_tf2"] {
        let model = part_of(case, &["nested"]);
        let graphs = model.graph.with_nested();
        let products = graphs.iter().flat_map(|graph| graph.nodes().iter().map(move |node| (graph, node)));
        let products = products.filter(|(_, node)| matches!(node.op, Op::MatMul { .. }));
        assert_eq!(
            products.map(|(graph, node)| graph.as_constant(node.inputs[1]).is_some()).collect::<Vec<_>>(),
            [true]
        );
    }
}

#[test]
fn fake_quantization_has_the_nudged_zero_point() {
    let model = part_of("fake_quantization", &["vars"]);
    let [Op::Quantize(element), Op::Dequantize] = ops(&model)[..] else { panic!("{:?}", ops(&model)) };
    // The range is from -1.2 to 2.1, so zero lies at 92.7 of 255 steps.
    let (scale, zero_point) = element.quant.as_ref().unwrap().uniform().unwrap();
    assert!((scale - 3.3 / 255.0).abs() < 1e-8);
    assert_eq!(zero_point, 93 - 128);
}

#[test]
fn concat_of_one_input_is_that_input() {
    let axis = constant("axis", &[], "dtype: DT_INT32 int_val: -1");
    let model = import(&[placeholder("x", &[2]), axis, node("y", "ConcatV2", &["x", "axis"], &[])], Options::default());
    assert_eq!(run(&model.unwrap(), &[1.0, 2.0]), [1.0, 2.0]);
}

#[test]
fn a_custom_op_keeps_its_attributes() {
    let custom = CustomOp { node: "y".into(), op: "Blur".into(), result: Type::new(DType::I32, [5]) };
    let graph = [placeholder("x", &[2]), node("y", "Blur", &["x"], &[("radius", "i: 3"), ("gain", "f: 0.5")])];
    let model = import(&graph, Options { custom_ops: vec![custom.clone()], ..Options::default() }).unwrap();
    let [Op::Opaque(opaque)] = ops(&model)[..] else { panic!("{:?}", ops(&model)) };
    let attributes = flexbuffers::Reader::get_root(&opaque.options[..]).unwrap().as_map();
    assert_eq!((attributes.idx("radius").as_i64(), attributes.idx("gain").as_f32()), (3, 0.5));
    assert_eq!((opaque.name.as_str(), &opaque.results), ("Blur", &vec![custom.result]));
}

#[test]
fn text_as_editors_save_it_gives_the_same_graph() {
    let clean = std::fs::read_to_string(fixture("activation_after_sub_and_same_average/model.pbtxt")).unwrap();
    let clean = clean.replace("size: -1", "size: 1");
    let saved = format!("\u{feff}# größe\r\n\r\n{}", clean.replace('\n', "\r\n").replace("  ", "\t"));
    assert_eq!(
        import(&[saved], Options::default()).unwrap().graph,
        import(&[clean], Options::default()).unwrap().graph
    );
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let links = (0..20_000).map(|at| node(&format!("n{}", at + 1), "Identity", &[&format!("n{at}")], &[]));
    let graph: Vec<String> = [placeholder("n0", &[1])].into_iter().chain(links).collect();
    assert_eq!(run(&import(&graph, Options::default()).unwrap(), &[4.0]), [4.0]);
}
