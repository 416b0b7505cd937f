//! The Ethos-U's profile. That Vela takes what it writes is checked by `tools/check_vela.py`.

use crate::onnx::Onnx;
use crate::sandbox::Sandbox;

const INT8: &str = "--profile ethos-u --quantize int8 --calibration";

#[test]
fn the_ports_become_integers_without_being_asked() {
    let sandbox = Sandbox::new();
    let report =
        sandbox.tenon(&format!("compile shapes.onnx {INT8} shapes.npz --verify --json -o m.tflite")).exits(0).json();
    assert_eq!([&report["inputs"][0]["type"], &report["outputs"][0]["type"]], ["int8", "int8"]);
    assert!(report["ops"]["dequantize"].is_null(), "{}", report["ops"]);

    sandbox
        .tenon("compile shapes.onnx --quantize int8 --calibration shapes.npz --integer-only -o ports.tflite")
        .exits(0);
    let report = sandbox.tenon("compile ports.tflite --profile ethos-u --json -o m.tflite").exits(0).json();
    assert_eq!(report["outputs"][0]["type"], "int8");
}

#[test]
fn whatever_would_need_the_cpu_is_refused() {
    let sandbox = Sandbox::new();
    let compile = |flags: &str| format!("compile shapes.onnx {flags} -o m.tflite");
    sandbox.refuses(&compile("--profile ethos-u"), &["only on integers", "--quantize int8"]);
    sandbox.refuses(&compile("--profile ethos-u --quantize float16"), &["only on integers"]);
    sandbox.refuses(&compile(&format!("{INT8} shapes.npz --output-type float32")), &["only on integers"]);

    sandbox.write("m.textproto", Onnx::default().input("x", "1,2").node("wave", "Sin", &["x"], &[]).giving(&["wave"]));
    sandbox.save("x.npz", &[("x", &[1, 2], &[0.5, -1.0])]);
    sandbox.refuses(&format!("compile m.textproto {INT8} x.npz -o m.tflite"), &["\"wave\"", "the Ethos-U has no sin"]);
}
