//! Models with several entry points.

use std::fs;

use crate::sandbox::{Sandbox, repository};

const X: [f32; 8] = [0.5, -1.0, 2.0, 0.25, 1.5, -0.75, 1.0, -2.0];
const BOTH: &str = "--signature serving_default --signature recall --input-shape recall:x=1x8";

/// `serving_default` stores `x @ weights` and gives half of it. `recall` adds what is stored to twice its own product.
pub(crate) fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let model = repository().join("crates/tenon-compiler/tests/cases/tf/saved_with_entries/saved_model");
    fs::create_dir_all(sandbox.path("model/variables")).unwrap();
    for name in ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"] {
        fs::copy(model.join(name), sandbox.path("model").join(name)).unwrap();
    }
    sandbox.save("in.npz", &[("serving_default:x", &[1, 8], &X), ("recall:x", &[1, 8], &X)]);
    sandbox
}

#[test]
fn an_entry_reads_what_another_wrote() {
    let sandbox = sandbox();
    for output in ["both.tflite", "both.circle"] {
        let compiled = sandbox.tenon(&format!("compile model {BOTH} --verify --json -o {output}")).exits(0).json();
        assert_eq!(compiled["entries"][1]["name"], "recall");
        sandbox.tenon(&format!("run {output} --all-signatures --inputs in.npz -o out.npz")).exits(0);
        let [(_, half), (_, thrice)] = &sandbox.load("out.npz")[..] else { panic!("there are two outputs") };
        assert!(half.iter().any(|&half| half != 0.0));
        assert!(half.iter().zip(thrice).all(|(half, thrice)| (6.0 * half - thrice).abs() < 1e-4));
    }
    sandbox.tenon(&format!("verify model both.tflite {BOTH}")).exits(0);
}

#[test]
fn a_variable_that_a_missing_entry_writes_is_frozen_only_on_request() {
    let sandbox = sandbox();
    sandbox.tenon("compile model --all-signatures -o both.tflite").exits(0);
    for source in ["model", "both.tflite"] {
        let command = format!("compile {source} --signature recall -o one.tflite");
        sandbox.refuses(&command, &["written by the signature \"serving_default\"", "--freeze-variables"]);
        sandbox.tenon(&format!("{command} --freeze-variables --verify")).exits(0);
        fs::remove_file(sandbox.path("one.tflite")).unwrap();
    }
}

#[test]
fn entries_store_their_weights_once() {
    let sandbox = sandbox();
    sandbox.save("one.npz", &[("x", &[1, 8], &X)]);
    let size = |arguments: &str| {
        let compiled = sandbox.tenon(&format!("compile model {arguments} --json -o out.tflite")).exits(0).json();
        compiled["bytes"].as_u64().unwrap()
    };
    for (mode, weight_bytes) in [("", 32_768), ("--quantize float16", 16_384), ("--quantize dynamic-range", 8_192)] {
        let one = size(&format!("--signature recall --freeze-variables --input-shape x=1x8 {mode}"));
        assert!(size(&format!("{BOTH} {mode}")) < one + weight_bytes, "{mode}");
    }
}

#[test]
fn settings_that_fit_no_entry_are_refused() {
    let sandbox = sandbox();
    sandbox.refuses("compile model --all-signatures --input-shape z=1x8 -o m.tflite", &["no input named \"z\""]);
    sandbox.refuses("compile model --signature recall --signature recall -o m.tflite", &["twice"]);
    sandbox.refuses("compile model --all-signatures --output-name y -o m.tflite", &["several are taken"]);
}

#[test]
fn several_files_become_entries_that_share_a_state() {
    let (sandbox, onnx) = (Sandbox::new(), crate::onnx::Onnx::default);
    sandbox.write(
        "listen.textproto",
        onnx().input("sound", "length").node("heard", "Neg", &["sound"], &[]).giving(&["heard"]),
    );
    let speak = onnx().input("memory", "2").input("x", "n").node("y", "Add", &["memory", "x"], &[]);
    sandbox.write("speak.textproto", speak.giving(&["y"]));
    let flags = "--dim length=2 --input-shape x=2 --state memory=heard";
    sandbox.tenon(&format!("compile listen.textproto speak.textproto {flags} -o both.tflite --verify")).exits(0);
    sandbox.tenon(&format!("verify listen.textproto both.tflite --entry speak.textproto {flags}")).exits(0);
    sandbox.save("in.npz", &[("sound", &[2], &[1.0, 2.0]), ("x", &[2], &[10.0, 10.0])]);
    sandbox.tenon("run both.tflite --signature listen --signature speak --inputs in.npz -o out.npz").exits(0);
    assert_eq!(sandbox.load("out.npz")[0].1, [9.0, 8.0]);
    sandbox.refuses("compile listen.textproto speak.textproto --dim size=2 -o other.tflite", &["size"]);
}
