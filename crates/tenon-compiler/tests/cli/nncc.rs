//! The command lines of nncc's converters.

use crate::onnx::Onnx;
use crate::sandbox::{Ran, Sandbox, TENON};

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

#[cfg(unix)]
#[test]
fn a_link_named_after_a_tool_is_that_tool() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(TENON, sandbox.path("onnx2circle")).unwrap();
    Ran::from(&mut sandbox.command(sandbox.path("onnx2circle"), "shapes.onnx out")).exits(0);
    assert_eq!(&sandbox.read("out")[4..8], b"CIR0");
}
