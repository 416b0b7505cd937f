//! Advice on what a source file leaves open.

use super::*;
use crate::entries;
use crate::sandbox::repository;

pub(super) const CASES: &[fn()] = &[
    fixing_sizes,
    fixing_what_must_be_a_constant,
    naming_the_ends_of_an_onnx_model,
    naming_formats,
    choosing_signatures,
    completing_a_graph_def,
    completing_a_saved_model,
    completing_a_tflite_file,
    completing_a_caffe_network,
];

const FLOAT: &str = "attr { key: 'T' value { type: DT_FLOAT } }";

/// A TensorFlow node, as text.
fn node(name: &str, op: &str, rest: &str) -> String {
    format!("node {{ name: '{name}' op: '{op}' {rest} }}\n")
}

fn placeholder(name: &str, rows: i32) -> String {
    let shape = format!("attr {{ key: 'shape' value {{ shape {{ dim {{ size: {rows} }} dim {{ size: 3 }} }} }} }}");
    node(name, "Placeholder", &format!("attr {{ key: 'dtype' value {{ type: DT_FLOAT }} }} {shape}"))
}

fn of_x(name: &str, op: &str) -> String {
    node(name, op, &format!("input: 'x' {FLOAT}"))
}

fn fixing_sizes() {
    let open = with("m.textproto", rectified("2,width").node("y", "Tanh", &["h"], &[]).giving(&["y", "h"]));
    assert_eq!(open.help("m.textproto -o m.c"), "fix it with --dim width=SIZE or --input-shape x=2xSIZE");
    for target in ["-o m.c", "--profile micro -o m.tflite", "--profile gpu -o m.tflite", "--state x=h -o m.tflite"] {
        open.is_cured_by_adding(&format!("m.textproto {target}"), &["--dim width=3", "--input-shape x=2x3"]);
    }
    let rankless = "input { name: 'x' type { tensor_type { elem_type: 1 } } }";
    let rankless =
        Onnx::default().node("y", "Relu", &["x"], &[]).giving(&["y"]).replacen("node", &format!("{rankless} node"), 1);
    with("m.textproto", rankless).is_cured_by_adding("m.textproto -o m.c", &["--input-shape x=1x224x224x3"]);
}

fn fixing_what_must_be_a_constant() {
    let by_value = onnx(rectified("2,3").int64_input("axis", "").node("y", "CumSum", &["h", "axis"], &[]));
    by_value.is_cured_by_adding("m.textproto -o m.tflite", &["--input-value axis=1"]);
    let by_shape = rectified("2,3").input("other", "size").node("axes", "Shape", &["other"], &[]);
    let by_shape = onnx(by_shape.node("y", "Unsqueeze", &["h", "axes"], &[]));
    by_shape.is_cured_by_adding("m.textproto -o m.tflite", &["--input-shape other=1"]);
    let points = onnx(rectified("2,3").int64_input("at", "1,depth").node("y", "GatherND", &["h", "at"], &[]));
    points.is_cured_by_adding("m.textproto -o m.tflite", &["--dim depth=2", "--input-shape at=1x2"]);
    let grouped = rectified("1,4,3,3").input("w", "filters,2,1,1").node_with("y", "Conv", &["h", "w"], "group", 2);
    onnx(grouped).is_cured_by_adding("m.textproto -o m.circle", &["--dim filters=4", "--input-shape w=4x2x1x1"]);
}

fn naming_the_ends_of_an_onnx_model() {
    let endless = with("m.textproto", rectified("4").giving(&[]));
    endless.is_cured_by_adding("m.textproto -o m.tflite", &["--output-name h"]);
    let undeclared = onnx(Onnx::default().declaring("x", "4").node("y", "Relu", &["x"], &[]));
    undeclared.is_cured_by_adding("m.textproto -o m.tflite", &["--input-name x"]);
}

fn naming_formats() {
    let sandbox = Sandbox::new();
    sandbox.write("m.bin", sandbox.read("shapes.onnx")).write("m.circle", sandbox.read("shapes.onnx"));
    sandbox.is_cured_by_adding("m.bin -o m.tflite", &["--from onnx"]);
    sandbox.is_cured_by_adding("m.circle -o m.tflite", &["--from onnx"]);
    sandbox.is_cured_by_adding("shapes.onnx -o m.out", &["--to tflite"]);
    sandbox.compiles("shapes.onnx -o m.c");
    assert!(sandbox.help_of("verify shapes.onnx m.c").contains("add --verify"));
    sandbox.compiles("shapes.onnx --verify -o m.c");
}

fn choosing_signatures() {
    let cures = ["--all-signatures", "--signature recall --freeze-variables"];
    for (advice, cured) in ["--all-signatures", "--freeze-variables"].into_iter().zip(cures) {
        entries::sandbox().is_cured_by_changing("model -o m.tflite", "--signature recall", advice, cured);
    }
}

fn completing_a_graph_def() {
    let sum = node("y", "AddV2", &format!("input: 'x' input: 'other' {FLOAT}"));
    let sandbox = with("m.pbtxt", placeholder("x", 1) + &placeholder("other", 1) + &sum);
    sandbox.is_cured_by_adding("m.pbtxt --input-name x -o m.c", &["--input-name other"]);

    let sandbox = with("m.pbtxt", placeholder("x", -1) + &of_x("y", "Squeeze"));
    sandbox.is_cured_by_adding("m.pbtxt -o m.tflite", &["--input-shape x=1x3"]);

    let ends: String = (0..9).map(|end| of_x(&format!("y{end}"), "Relu")).collect();
    with("m.pbtxt", placeholder("x", 1) + &ends).is_cured_by_adding("m.pbtxt -o m.c", &["--output-name y3"]);

    let start = placeholder("x", 1) + &of_x("h", "Relu");
    let unknown = with("m.pbtxt", start.clone() + &node("y", "Unheard", "input: 'h'"));
    unknown.is_cured_by_adding("m.pbtxt -o m.c", &["--output-name=h"]);
    let as_text = "input: 'h' attr { key: 'DstT' value { type: DT_STRING } }";
    with("m.pbtxt", start + &node("y", "Cast", as_text)).is_cured_by_adding("m.pbtxt -o m.c", &["--output-name h"]);

    let unsigned = placeholder("wide", 1).replace("DT_FLOAT", "DT_UINT64") + &node("same", "Identity", "input: 'wide'");
    let sandbox = with("m.pbtxt", placeholder("x", 1) + &of_x("y", "Relu") + &unsigned);
    sandbox.is_cured_by_adding("m.pbtxt -o m.c", &["--input-name x --output-name y"]);

    let file = node("file", "Placeholder", "attr { key: 'dtype' value { type: DT_STRING } }");
    let sizes = "attr { key: 'desired_channels' value { i: 1 } } attr { key: 'desired_samples' value { i: 3 } }";
    let sound = file + &node("sound", "DecodeWav", &format!("input: 'file' {sizes}")) + &placeholder("x", 3);
    let sandbox = with("m.pbtxt", sound + &node("y", "AddV2", &format!("input: 'x' input: 'sound' {FLOAT}")));
    sandbox.is_cured_by_adding("m.pbtxt --input-name x -o m.c", &["--input-name=sound"]);
}

fn completing_a_saved_model() {
    let saved = |signatures: &[(&str, &str)]| {
        let input = "inputs { key: 'x' value { name: 'x:0' dtype: DT_FLOAT tensor_shape { dim { size: 1 } dim { size: 3 } } } }";
        let signature =
            |(key, outputs): &(&str, &str)| format!("signature_def {{ key: '{key}' value {{ {input} {outputs} }} }}");
        let (graph, signatures) =
            (placeholder("x", 1) + &of_x("y", "Relu"), String::from_iter(signatures.iter().map(signature)));
        with(
            "saved_model.pbtxt",
            format!("meta_graphs {{ meta_info_def {{ tags: 'serve' }} graph_def {{ {graph} }} {signatures} }}"),
        )
    };
    let (arguments, output) =
        ("saved_model.pbtxt -o m.tflite", "outputs { key: 'y' value { name: 'y:0' dtype: DT_FLOAT } }");
    saved(&[]).is_cured_by_adding(arguments, &["--output-name y"]);
    saved(&[("serving_default", "")]).is_cured_by_adding(arguments, &["--output-name y"]);
    saved(&[("one", output), ("two", output)]).is_cured_by_adding(arguments, &["--signature two", "--all-signatures"]);
}

fn completing_a_tflite_file() {
    // `tools/fixtures/lite_refused.py` writes these files.
    let squeeze = with("m.tflite", include_bytes!("open_squeeze.tflite"));
    squeeze.is_cured_by_adding("m.tflite -o m.circle", &["--input-shape input_0=1x2"]);
    with("m.tflite", include_bytes!("open_axis.tflite"))
        .is_cured_by_adding("m.tflite -o m.c", &["--input-value input_1=1"]);
    with("m.tflite", include_bytes!("unknown_op.tflite"))
        .is_cured_by_adding("m.tflite -o m.c", &["--output-name=neg_1"]);
    let custom = with("m.tflite", include_bytes!("custom_ops.tflite"));
    custom.is_cured_by_adding("m.tflite -o m.c", &["--input-name shapeless_2 --input-shape shapeless_2=1x2"]);
    let arguments = "m.tflite --output-name shaped_1 --profile micro -o part.tflite";
    custom.is_cured_by_changing(arguments, "--emit-header", "leave out --emit-header", "");

    let sum = onnx(rectified("4").input("other", "4").node("y", "Add", &["h", "other"], &[]));
    sum.compiles("m.textproto -o m.tflite");
    sum.is_cured_by_adding("m.tflite --input-name x -o m.c", &["--input-name other"]);
}

fn completing_a_caffe_network() {
    let relu = "input: 'x' layer { name: 'y' type: 'ReLU' bottom: 'x' top: 'y' }";
    with("m.prototxt", relu).is_cured_by_adding("m.prototxt -o m.c", &["--input-shape x=1x3x224x224"]);

    let sum = "input: 'x' input_shape { dim: 2 } input: 'other' input_shape { dim: 2 }
        layer { name: 'y' type: 'Eltwise' bottom: 'x' bottom: 'other' top: 'y' }";
    with("m.prototxt", sum).is_cured_by_adding("m.prototxt --input-name x -o m.c", &["--input-name other"]);

    let case = repository().join("crates/tenon-compiler/tests/cases/caffe/convolutions");
    let read = |name| std::fs::read(case.join(name)).unwrap();
    let sandbox = with("m.prototxt", read("model.prototxt"));
    sandbox.write("trained.bin", read("model.caffemodel"));
    sandbox.is_cured_by_adding("m.prototxt -o m.tflite", &["--weights trained.bin"]);
    sandbox.write("m.caffemodel", "<html>");
    sandbox.is_cured_by_adding("m.prototxt -o m.tflite", &["--weights trained.bin"]);

    let custom = format!("input_shape {{ dim: 2 }} {relu} layer {{ name: 'z' type: 'Python' bottom: 'y' top: 'z' }}");
    with("m.prototxt", custom).is_cured_by_adding("m.prototxt -o m.c", &["--output-name=y"]);
}
