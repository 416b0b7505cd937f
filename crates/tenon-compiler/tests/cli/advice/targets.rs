//! Advice on the limits of a target, and on running a model.

use serde_json::json;

use super::*;
use crate::sandbox::TENON;
use crate::{detections, language};

pub(super) const CASES: &[fn()] = &[
    bounding_detections,
    leaving_out_what_the_target_lacks,
    raising_a_budget,
    storing_weights_beside_the_code,
    compiling_a_language_model,
    running_and_verifying,
];

fn bounding_detections() {
    let sandbox = with("m.textproto", detections::detector().giving(&["kept"]));
    for target in ["-o m.c", "--profile micro -o m.tflite"] {
        sandbox.is_cured_by_adding(&format!("m.textproto {target}"), &["--max-detections 3"]);
    }
    let sized = detections::detector().int64_input("size", "1").node("blank", "ConstantOfShape", &["size"], &[]);
    let sandbox = with("m.textproto", sized.giving(&["kept", "blank"]));
    sandbox.is_cured_by_adding("m.textproto --max-detections 3 -o m.c", &["--output-name kept"]);
    sandbox.is_cured_by_changing("shapes.onnx -o m.c", "--max-detections 3", "leave out --max-detections", "");
}

fn leaving_out_what_the_target_lacks() {
    let sandbox = with("m.textproto", rectified("1,4").node("y", "Tanh", &["h"], &[]).giving(&["y", "h"]));
    sandbox.is_cured_by_changing("m.textproto --profile gpu -o m.tflite", "--state x=h", "leave out --state", "");
    let sandbox = onnx(rectified("1,2").weights("huge", &[2], &[1e6, 1.0]).node("y", "Add", &["h", "huge"], &[]));
    sandbox.is_cured_by_changing("m.textproto -o m.tflite", "--profile gpu", "without --profile gpu", "");
    let passed = with("m.textproto", rectified("4").input("cube", "2,2,2,2,2").giving(&["h", "cube"]));
    passed.is_cured_by_adding("m.textproto --profile gpu -o m.tflite", &["--output-name h"]);
}

fn raising_a_budget() {
    let sandbox = Sandbox::new();
    let help = sandbox.help("shapes.onnx --ram-budget 16 -o m.c");
    let (advice, _) = help.trim_start_matches("try ").split_once(',').unwrap();
    sandbox.compiles(&format!("shapes.onnx {advice} -o m.c"));
}

fn storing_weights_beside_the_code() {
    // A file with a hole takes no room, and a table is used as it is.
    const ROWS: u64 = (2000 << 10) + 1;
    let model = Onnx::default().int64_input("at", "1").external_weights("table", &[ROWS, 256]);
    let sandbox = onnx(model.node("y", "Gather", &["table", "at"], &[]));
    std::fs::File::create(sandbox.path("table")).unwrap().set_len(ROWS << 10).unwrap();
    sandbox.is_cured_by_adding("m.textproto -o m.c", &["--external-weights"]);
}

fn compiling_a_language_model() {
    let sandbox = language::with_model("llama");
    sandbox.is_cured_by_changing("lm -o m.c", "--dim length=16", "--context", "--context 16");
    sandbox.is_cured_by_changing("lm --context 16 -o m.tflite", "--profile micro", "without --profile", "");
    let calibrated = "--quantize int8 --calibration shapes.npz";
    sandbox.is_cured_by_changing("lm --context 16 -o m.c", calibrated, "--quantize int4", "--quantize int4");
    language::edit(&sandbox, "lm/tokenizer.json", "normalizer", json!({"type": "Lowercase"}));
    sandbox.is_cured_by_changing("lm --context 16 -o m.c", "--emit-main", "leave out --emit-main", "");

    language::edit(&sandbox, "lm/config.json", "quantization_config", json!({"quant_method": "gptq"}));
    assert!(sandbox.help("lm --context 16 -o m.c").contains("float weights, and add --quantize int4"));
    language::with_model("llama").compiles("lm --context 16 --quantize int4 -o m.c");
}

fn running_and_verifying() {
    let model = rectified("length").integers("shape", &[2], &[7, 13]).node("y", "Reshape", &["h", "shape"], &[]);
    let sandbox = onnx(model);
    sandbox.save("in.npz", &[("x", &[91], &[1.0; 91])]);
    sandbox.is_cured_by_adding("m.textproto --verify -o m.tflite", &["--inputs in.npz"]);

    let run = "run m.textproto --inputs in.npz -o out.npz --memory-limit";
    assert!(sandbox.help_of(&format!("{run} 100")).contains("raise the limit with --memory-limit"));
    sandbox.tenon(&format!("{run} 1MiB")).exits(0);

    let mut broken = sandbox.command(TENON, "compile shapes.onnx --verify --json -o m.c");
    assert!(noted(Ran::from(broken.env("CC", "false"))).contains("leave out --verify"));
    sandbox.compiles("shapes.onnx -o m.c");
}
