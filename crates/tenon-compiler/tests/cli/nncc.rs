//! The command lines of nncc's converters.

use std::fs;

use serde_json::json;

use crate::onnx::Onnx;
use crate::sandbox::{Ran, Sandbox, TENON, repository};

/// What `compile` writes for the same model.
fn compiled(sandbox: &Sandbox, arguments: &str) -> Vec<u8> {
    sandbox.tenon(&format!("compile {arguments} -o compiled")).exits(0);
    sandbox.read("compiled")
}

#[test]
fn they_are_spellings_of_compile_whatever_files_are_named() {
    let sandbox = Sandbox::new();
    let text = Onnx::default().input("x", "2").node("y", "Relu", &["x"], &[]).giving(&["y"]);
    sandbox.write("binary.pb", sandbox.read("shapes.onnx")).write("text.onnx", &text).write("m.textproto", &text);
    sandbox.tenon("compile shapes.onnx -o lite.bin --to tflite").exits(0);
    for (old, new) in [
        ("onnx2tflite -b binary.pb", "shapes.onnx --to tflite"),
        ("onnx2tflite -t text.onnx", "m.textproto --to tflite"),
        ("onnx2circle binary.pb", "shapes.onnx --to circle"),
        ("tflite2circle -V lite.bin", "lite.bin --from tflite --to circle --no-optimize"),
    ] {
        sandbox.tenon(&format!("{old} out")).exits(0);
        assert!(sandbox.read("out") == compiled(&sandbox, new), "{old}");
    }
}

fn fixture(path: &str) -> Vec<u8> {
    fs::read(repository().join("crates/tenon-compiler/tests/cases").join(path)).unwrap()
}

#[test]
fn a_graph_def_is_cut_by_its_info_file_and_caffe_needs_only_its_weights() {
    let sandbox = Sandbox::new();
    sandbox.write("graph.pb", fixture("tf/mean_without_keep_dims/model.pb"));
    // The input `x` with the dims 1, 2, 1, 1, and a ReLU layer `y`, in the wire format.
    sandbox.write(
        "net.bin",
        b"\x1a\x01x\x20\x01\x20\x02\x20\x01\x20\x01\xa2\x06\x0f\x0a\x01y\x12\x04ReLU\x1a\x01x\x22\x01y",
    );
    sandbox.write("test.info", "input, x:0, TF_FLOAT, [1, 7, 7, 1024]\noutput, y:0, TF_FLOAT, [1, 1024]\n");
    let ends = "graph.pb --input-name x --input-shape x=1x7x7x1024 --output-name y";
    for (old, new) in [
        ("tf2tflite test.info graph.pb", format!("{ends} --to tflite")),
        ("tf2circle test.info graph.pb", format!("{ends} --to circle")),
        ("caffe2circle net.bin", "net.bin --from caffe --to circle".to_owned()),
    ] {
        sandbox.tenon(&format!("{old} out")).exits(0);
        assert!(sandbox.read("out") == compiled(&sandbox, &new), "{old}");
    }
}

#[test]
fn a_listed_custom_op_passes_through() {
    let sandbox = Sandbox::new();
    let dtype = "attr { key: 'dtype' value { type: DT_FLOAT } }";
    let shape = "attr { key: 'output_shape' value { shape { dim { size: 5 } } } }";
    let graph = format!("node {{ name: 'x' op: 'Placeholder' {dtype} }} node {{ name: 'y' op: 'Decode' input: 'x' }}");
    sandbox
        .write("m.pbtxt", graph)
        .write("ops.conf", format!("custom_op {{ name: 'y' op: 'Decode' {dtype} {shape} }}"));
    sandbox.write("test.info", "input, x:0, TF_FLOAT, [2]\noutput, y:0, TF_FLOAT, [5]\n");
    sandbox.refuses("compile m.pbtxt --info test.info -o m.tflite", &["Decode"]);
    sandbox.tenon("compile m.pbtxt --info test.info --customop ops.conf -o m.tflite").exits(0);
    let found = sandbox.tenon("inspect m.tflite --json").exits(0).json();
    assert_eq!((&found["ops"], &found["outputs"][0]["shape"]), (&json!({ "Decode": 1 }), &json!([5])));
}

#[cfg(unix)]
#[test]
fn a_link_named_after_a_tool_is_that_tool() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(TENON, sandbox.path("onnx2circle")).unwrap();
    Ran::from(&mut sandbox.command(sandbox.path("onnx2circle"), "shapes.onnx out")).exits(0);
    assert_eq!(&sandbox.read("out")[4..8], b"CIR0");
}

#[test]
fn a_graph_def_may_be_text() {
    let sandbox = Sandbox::new();
    let graph = "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }
        node { name: 'y' op: 'Relu' input: 'x' attr { key: 'T' value { type: DT_FLOAT } } }";
    sandbox.write("graph.pbtxt", graph).write("test.info", "input, x:0, TF_FLOAT, [2]\noutput, y:0, TF_FLOAT, [2]\n");
    sandbox.tenon("tf2tflite test.info graph.pbtxt m.tflite").exits(0);
    sandbox.save("in.npz", &[("x", &[2], &[-1.0, 2.0])]).tenon("run m.tflite --inputs in.npz -o out.npz").exits(0);
    assert_eq!(sandbox.load("out.npz"), [(vec![2], vec![0.0, 2.0])]);
}
