//! What goes to which stream, and in what form.

use serde_json::json;

use crate::onnx::Onnx;
use crate::sandbox::{Ran, Sandbox, TENON};

#[test]
fn messages_go_to_stderr_and_can_be_silenced() {
    let sandbox = Sandbox::new();
    let ran = sandbox.tenon("compile shapes.onnx -o out.tflite").exits(0);
    assert!(
        ran.stderr.starts_with("wrote out.tflite") && ran.stderr.contains("float32[1, 3, 32, 32]"),
        "{}",
        ran.stderr
    );
    assert!(ran.stderr.contains(" ops became ") && ran.stderr.contains("with 1 transpose left"), "{}", ran.stderr);
    assert_eq!(ran.stdout, "");
    assert_eq!(sandbox.tenon("compile shapes.onnx -o out.tflite --quiet").exits(0).stderr, "");
}

#[test]
fn json_is_versioned_for_results_and_refusals() {
    let sandbox = Sandbox::new();
    let report = sandbox.tenon("compile shapes.onnx -o out.tflite --json").exits(0).json();
    assert_eq!((&report["version"], &report["format"]), (&json!(1), &json!("tflite")));
    assert_eq!(
        report["outputs"],
        json!([{ "name": "scores", "type": "float32", "shape": [1, 4], "quantization": null }])
    );
    assert_eq!((&report["files_read"], &report["files_written"]), (&json!(["shapes.onnx"]), &json!(["out.tflite"])));
    assert_eq!(report["bytes"], sandbox.read("out.tflite").len());

    let refusal = sandbox.tenon("--json compile shapes.onnx --output-name score -o out.tflite").exits(1).json();
    assert_eq!((&refusal["version"], &refusal["error"]["help"]), (&json!(1), &json!("the nearest name is \"scores\"")));
}

#[test]
fn a_models_names_do_not_steer_the_terminal() {
    let sandbox = Sandbox::new();
    let name = r"\033[2J\302\233\r";
    sandbox.write("m.textproto", Onnx::default().input(name, "2").node("y", "Relu", &[name], &[]).giving(&["y"]));
    sandbox.write("unknown.textproto", Onnx::default().input(name, "2").node("y", name, &[name], &[]).giving(&["y"]));
    for arguments in [
        "inspect m.textproto",
        "inspect unknown.textproto",
        "compile m.textproto -o m.tflite",
        "compile unknown.textproto -o m.tflite",
    ] {
        let ran = Ran::from(sandbox.command(TENON, arguments).env("CLICOLOR_FORCE", "1").env("NO_COLOR", "1"));
        let printed = ran.stdout + &ran.stderr;
        assert!(printed.contains("[2J") && !printed.contains(['\x1b', '\u{9b}', '\r']), "{printed:?}");
    }
    let ran = sandbox.tenon("inspect m.textproto --json").exits(0);
    assert!(!ran.stdout.contains('\u{9b}'));
    assert_eq!(ran.json()["inputs"][0]["name"], "\x1b[2J\u{9b}\r");
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let sandbox = Sandbox::new();
    for arguments in ["inspect shapes.onnx", "completions bash", "--help", "compile shapes.onnx -o out.tflite"] {
        let (_, closed) = std::io::pipe().unwrap();
        let status = sandbox.command(TENON, arguments).stderr(closed.try_clone().unwrap()).stdout(closed).status();
        assert_eq!(status.unwrap().code(), Some(0), "{arguments}");
    }
}

#[test]
fn shells_complete_flags() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(sandbox.tenon(&format!("completions {shell}")).exits(0).stdout.contains("input-shape"));
    }
}
