//! Files for older runtimes and for the GPU, and verifying on what will run them.

use std::process::Command;

use crate::onnx::Onnx;
use crate::sandbox::{Ran, Sandbox, TENON};

fn unary(op: &str) -> String {
    Onnx::default().input("x", "4").node("y", op, &["x"], &[]).giving(&["y"])
}

#[test]
fn a_file_says_which_runtime_it_needs_and_can_be_written_for_an_older_one() {
    let sandbox = Sandbox::new();
    sandbox.write("sign.textproto", unary("Sign")).write("atan.textproto", unary("Atan"));
    for (flags, needed) in [("", "2.11.0"), ("--runtime 2.14.0", "2.11.0"), ("--runtime v2.9", "2.9.0")] {
        let compiled = sandbox.tenon(&format!("compile sign.textproto {flags} --verify -o m.tflite --json")).exits(0);
        assert_eq!(compiled.json()["min_runtime_version"], needed);
        let stored = [needed.as_bytes(), &[0; 10]].concat();
        assert!(sandbox.read("m.tflite").windows(stored.len()).any(|bytes| bytes == stored));
    }
    sandbox.refuses("compile atan.textproto --runtime 2.9 -o a.tflite", &["\"y\"", "ATAN2", "2.10.0", "--runtime"]);
    sandbox.refuses("compile sign.textproto --runtime 2.4 -o a.tflite", &["from 2.9 on"]);
    sandbox.refuses("compile sign.textproto --runtime 2.9 -o a.c", &["--runtime"]);
}

#[test]
fn the_gpu_refuses_what_float16_cannot_hold() {
    let sandbox = Sandbox::new();
    let scaled = Onnx::default().input("x", "4").weights("gain", &[1], &[1e6]).node("y", "Mul", &["x", "gain"], &[]);
    sandbox.write("m.textproto", scaled.giving(&["y"]));
    sandbox.refuses("compile m.textproto --profile gpu -o m.tflite", &["float16", "1e6"]);
}

#[test]
fn the_gpu_refuses_non_zero_by_its_name() {
    let sandbox = Sandbox::new();
    let found = Onnx::default().input("x", "4,5").node("found", "NonZero", &["x"], &[]);
    let picked = found.node("rows", "Transpose", &["found"], &[]).node("y", "GatherND", &["x", "rows"], &[]);
    sandbox.write("m.textproto", picked.giving(&["y"]));
    sandbox.refuses("compile m.textproto --profile gpu -o m.tflite", &["\"found\"", "fixed shapes"]);
}

#[test]
fn a_file_for_the_gpu_is_verified_in_float16() {
    let sandbox = Sandbox::new();
    sandbox.save("pixels.npz", &[("x", &[1, 4], &[200.0, -255.0, 900.0, 3.0])]);
    let model = |op| Onnx::default().input("x", "1,4").node("y", op, &["x"], &[]).giving(&["y"]);
    for (op, status) in [("LpNormalization", 0), ("ReduceSumSquare", 3)] {
        sandbox.write("m.textproto", model(op)).tenon("compile m.textproto --profile gpu -o m.tflite").exits(0);
        let found = sandbox.tenon("verify m.textproto m.tflite --inputs pixels.npz --json").exits(status).json();
        assert_eq!(found["method"], "float16");
    }
}

#[test]
fn generated_c_is_built_and_run() {
    let sandbox = Sandbox::new();
    sandbox.write("m.textproto", unary("Tanh"));
    let verify = |name: &str, value: &str| {
        Ran::from(sandbox.command(TENON, "compile m.textproto --verify --json -o m.c").env("CC", "").env(name, value))
    };
    let found = verify("CC", "no-such-compiler").exits(0).json();
    assert_eq!(found["verification"]["method"], "interpreter");
    assert!(found["warnings"][0].as_str().unwrap().contains("no C compiler"));
    if Command::new("cc").arg("--version").output().is_ok() {
        assert_eq!(verify("CFLAGS", "-O0").exits(0).json()["verification"]["method"], "generated-c");
        // The driver then fails, which shows that it is run.
        sandbox.write("idle.h", "#include <stdlib.h>\n#define atol(text) 0\n");
        assert!(verify("CFLAGS", "-O0 -include idle.h").exits(1).stderr.contains("the generated C failed"));
    }
}

#[test]
fn a_layer_keeps_its_name_whatever_is_folded_into_it() {
    let sandbox = Sandbox::new();
    let model =
        Onnx::default().input("x", "1,2").weights("gain", &[2], &[2., 3.]).weights("w", &[2, 2], &[1., 2., 3., 4.]);
    let model = model.node("norm", "Mul", &["x", "gain"], &[]).node("dense", "MatMul", &["norm", "w"], &[]);
    let model = model.node("bias", "Add", &["dense", "gain"], &[]).node("y", "Tanh", &["bias"], &[]);
    sandbox.write("m.textproto", model.giving(&["y"])).tenon("compile m.textproto -o m.tflite").exits(0);
    sandbox.save("in.npz", &[("x", &[1, 2], &[1., 1.])]);
    sandbox.tenon("run m.tflite --output-name dense --inputs in.npz -o out.npz").exits(0);
    assert_eq!(sandbox.load("out.npz"), [(vec![1, 2], vec![13., 19.])]);
}
