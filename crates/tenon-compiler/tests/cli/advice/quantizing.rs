//! Advice on quantizing.

use super::*;

pub(super) const CASES: &[fn()] = &[quantizing, quantizing_for_the_ethos_u, feeding_images];

fn quantizing() {
    const INT8: &str = "--quantize int8 --calibration shapes.npz";
    let sandbox = Sandbox::new();
    sandbox.is_cured_by_adding("shapes.onnx --quantize int8 -o m.tflite", &["--calibration shapes.npz"]);
    sandbox.is_cured_by_adding("shapes.onnx --output-type int8 -o m.tflite", &[INT8]);
    for mode in ["--quantize float16", "--quantize int4"] {
        sandbox.is_cured_by_changing("shapes.onnx --profile micro -o m.tflite", mode, "--quantize int8", INT8);
    }
    sandbox.write("unsigned.tflite", include_bytes!("../../cases/tflite/uint8_layers/model.tflite"));
    let (micro, float) = ("--profile micro -o m.tflite", format!("shapes.onnx {INT8}"));
    sandbox.is_cured_by_changing(micro, "unsigned.tflite", "the float model with --quantize int8", &float);
    let whole = format!("shapes.onnx {INT8} -o m.tflite");
    sandbox.is_cured_by_changing(&whole, "--integer-only --min-sqnr 90", "leave out --integer-only", "--min-sqnr 90");
    sandbox.is_cured_by_changing(
        &whole,
        "--integer-only --min-sqnr 90",
        "less with --min-sqnr",
        "--integer-only --min-sqnr 5",
    );

    let sandbox = onnx(rectified("1,4").node("y", "Atan", &["h"], &[]));
    sandbox.save("in.npz", &[("x", &[1, 4], &[-1.0, 0.3, 1.0, 2.0])]);
    let whole = "m.textproto --quantize int8 --calibration in.npz -o m.tflite";
    sandbox.is_cured_by_changing(whole, "--integer-only", "leave out --integer-only", "");
    sandbox.is_cured_by_adding(&format!("{whole} --integer-only"), &["--output-name h"]);
}

fn quantizing_for_the_ethos_u() {
    const INT8: &str = "--quantize int8 --calibration shapes.npz";
    let (sandbox, arguments) = (Sandbox::new(), "shapes.onnx --profile ethos-u -o m.tflite");
    sandbox.is_cured_by_adding(arguments, &[INT8]);
    sandbox.is_cured_by_changing(arguments, "--quantize float16", "use --quantize int8", INT8);

    let model = Onnx::default().input("x", "1,2").node("y", "Tanh", &["x"], &[]).weights("c", &[1], &[1.0]);
    sandbox.write("one.textproto", model.clone().giving(&["y", "x"])).save("in.npz", &[("x", &[1, 2], &[-1.0, 1.0])]);
    let quantized = "--quantize int8 --calibration in.npz --integer-only";
    sandbox
        .is_cured_by_adding(&format!("one.textproto {quantized} --profile ethos-u -o m.tflite"), &["--output-name y"]);

    sandbox.write("one.textproto", model.giving(&["y"]));
    sandbox.write("two.textproto", Onnx::default().input("u", "1,2").node("v", "Sigmoid", &["u"], &[]).giving(&["v"]));
    sandbox.save("in.npz", &[("x", &[1, 2], &[-1.0, 1.0]), ("u", &[1, 2], &[-1.0, 1.0])]);
    sandbox.compiles(&format!("one.textproto two.textproto {quantized} -o both.tflite"));
    sandbox.is_cured_by_changing(
        "both.tflite --profile ethos-u -o m.tflite",
        "--all-signatures",
        "each --signature",
        "--signature two",
    );
}

fn feeding_images() {
    let two = onnx(rectified("1,3,8,8").input("other", "1,3,8,8").node("y", "Add", &["h", "other"], &[]));
    two.is_cured_by_changing("m.textproto -o m.tflite", "--mean 127.5", "--mean NAME=", "--mean x=127.5");
    let open = onnx(rectified("1,channels,8,8").node("y", "Tanh", &["h"], &[]));
    let arguments = "m.textproto --quantize int8 --calibration triangle.png -o m.tflite";
    open.is_cured_by_adding(arguments, &["--input-shape x=1x3x8x8"]);

    let sandbox = onnx(rectified("1,3,8,8").node("y", "Tanh", &["h"], &[]));
    sandbox.save("scaled.npz", &[("x", &[1, 3, 8, 8], &[-1.0, 0.0, 1.0].repeat(64))]);
    sandbox.save("raw.npz", &[("x", &[1, 3, 8, 8], &[0.0, 130.0, 255.0].repeat(64))]);
    let arguments = "m.textproto --mean 127.5 --std 127.5 --input-type uint8 --quantize int8 -o m.tflite --calibration";
    sandbox.is_cured_by_changing(arguments, "scaled.npz", "calibrate on raw pixels", "raw.npz");
}
