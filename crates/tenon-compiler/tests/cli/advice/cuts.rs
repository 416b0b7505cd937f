//! Advice to compile a part of a model.

use super::*;

pub(super) const CASES: &[fn()] = &[
    cutting_before_a_node,
    a_cut_is_before_every_node_that_is_refused,
    no_cut_is_offered_that_leaves_nothing,
    drawing_a_part,
];

fn cutting_before_a_node() {
    for (op, target) in [
        ("Unheard", "-o m.tflite"),
        ("NonZero", "-o m.c"),
        ("NonZero", "--profile micro -o m.tflite"),
        ("Atan", "--runtime 2.9 -o m.tflite"),
    ] {
        let sandbox = onnx(rectified("4").node("y", op, &["h"], &[]));
        sandbox.is_cured_by_adding(&format!("m.textproto {target}"), &["--output-name=h"]);
    }
}

fn a_cut_is_before_every_node_that_is_refused() {
    let sandbox = onnx(rectified("4").node("angle", "Atan", &["h"], &[]).node("y", "Atan", &["angle"], &[]));
    sandbox.is_cured_by_adding("m.textproto --runtime 2.9 -o m.tflite", &["--output-name=h"]);
    sandbox.is_cured_by_changing("m.textproto -o m.tflite", "--runtime 2.9", "a later --runtime", "--runtime 2.10");

    // The part before an unknown op must suit the target too.
    let found = rectified("4").node("found", "NonZero", &["h"], &[]).node("y", "Unheard", &["found"], &[]);
    let sandbox = onnx(found);
    sandbox.is_cured_by_adding("m.textproto -o m.tflite", &["--output-name=found"]);
    sandbox.is_cured_by_adding("m.textproto -o m.c", &["--output-name=h"]);
}

fn no_cut_is_offered_that_leaves_nothing() {
    let model = Onnx::default().input("x", "4").node("same", "Identity", &["x"], &[]);
    for operand in ["x", "same"] {
        let sandbox = onnx(model.clone().node("y", "NonZero", &[operand], &[]));
        assert_eq!(sandbox.help("m.textproto -o m.c"), "write TFLite");
    }
    let sandbox = onnx(model.node("odd", "Unheard", &["same"], &[]).node("y", "Relu", &["odd"], &[]));
    assert!(!sandbox.help("m.textproto -o m.c").contains("--output-name"));
    sandbox.is_cured_by_adding("m.textproto -o m.c", &["--input-name odd --input-shape odd=4"]);
}

fn drawing_a_part() {
    let sandbox = onnx(rectified("4").node("y", "Unheard", &["h"], &[]));
    sandbox.tenon("inspect m.textproto --html m.html");
    let page = String::from_utf8(sandbox.read("m.html")).unwrap();
    assert!(page.contains("compile a part with --input-name and --output-name"));
    FOLLOWED.lock().unwrap().push(page);
    sandbox.compiles("m.textproto --input-name x --output-name h -o m.c");

    let idle: String = (0..100_000).map(|at| format!("node {{ op_type: 'Neg' input: 'x' output: '{at}' }}")).collect();
    let model = rectified("4").node("y", "Unheard", &["x"], &[]).giving(&["y"]);
    sandbox.write("m.textproto", model.replacen("node", &format!("{idle} node"), 1));
    assert!(sandbox.help_of("inspect m.textproto --html m.html").contains("--output-name"));
    sandbox.tenon("inspect m.textproto --output-name h --html m.html").exits(0);
}
