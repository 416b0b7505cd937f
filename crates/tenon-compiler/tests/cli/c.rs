//! The files and the flags of the C target. What the code computes is checked in `tests/cases`.

use serde_json::json;

use crate::onnx::Onnx;
use crate::sandbox::{Ran, Sandbox};

fn header(sandbox: &Sandbox, name: &str) -> String {
    String::from_utf8(sandbox.read(name)).unwrap()
}

#[test]
fn names_come_from_the_stem_or_the_prefix() {
    let sandbox = Sandbox::new();
    let report = sandbox.tenon("compile shapes.onnx -o net.c --emit-main --json").exits(0).json();
    assert_eq!(report["files_written"], json!(["net.c", "net.h", "net_main.c"]));
    assert!(header(&sandbox, "net.h").contains(&format!("NET_ARENA_BYTES {}", report["memory"]["arena_bytes"])));
    let summary = sandbox.tenon("compile shapes.onnx -o net.c --prefix seer").exits(0).stderr;
    assert!(header(&sandbox, "net.h").contains("int seer_run(") && summary.contains("RAM: "));
}

#[cfg(unix)]
#[test]
fn a_source_does_not_build_with_another_models_header() {
    let sandbox = Sandbox::new();
    let compile = |op| {
        sandbox.write("m.textproto", Onnx::default().input("x", "2").node("y", op, &["x"], &[]).giving(&["y"]));
        sandbox.tenon("compile m.textproto -o model.c").exits(0);
    };
    let build = || Ran::from(&mut sandbox.command("cc", "-fsyntax-only model.c"));
    compile("Relu");
    let earlier = sandbox.read("model.h");
    compile("Abs");
    build().exits(0);
    sandbox.write("model.h", earlier);
    build().exits(1);
}

#[test]
fn an_open_dim_is_refused_with_the_flag_that_fixes_it() {
    let sandbox = Sandbox::new();
    sandbox.write("m.textproto", Onnx::default().input("x", "2,length").node("y", "Relu", &["x"], &[]).giving(&["y"]));
    sandbox.refuses("compile m.textproto -o model.c", &["--dim length="]);
    let refusals = sandbox.tenon("inspect m.textproto --json").exits(0).json()["refusals"].take();
    assert_eq!(refusals.as_array().unwrap().iter().map(|refusal| &refusal["format"]).collect::<Vec<_>>(), ["c"]);
}

#[test]
fn a_budget_bounds_the_arena_or_is_refused_with_the_least_that_fits() {
    let sandbox = Sandbox::new();
    let memory = |flags: &str| {
        sandbox.tenon(&format!("compile shapes.onnx -o fits.c --json {flags}")).exits(0).json()["memory"].take()
    };
    let refusal = sandbox.tenon("compile shapes.onnx -o net.c --ram-budget 0.5KiB").exits(1).stderr;
    assert!(refusal.contains("budget of 512 bytes") && refusal.contains("for the layer"), "{refusal}");
    assert!(!sandbox.path("net.c").exists());
    let least = refusal.split_once("try --ram-budget ").unwrap().1.split(',').next().unwrap();
    assert_eq!(memory(&format!("--ram-budget {least}"))["arena_bytes"].to_string(), least);
    assert!(memory("")["arena_bytes"].as_u64() > least.parse().ok());
    assert!(memory("")["input_bytes"] != 0 && memory("--inputs-in-arena")["input_bytes"] == 0);
}

#[test]
fn a_header_for_tflite_micro_has_the_arena_that_is_reported() {
    let sandbox = Sandbox::new();
    let report =
        sandbox.tenon("compile shapes.onnx --profile micro --emit-header -o net.tflite --json").exits(0).json();
    assert_eq!(report["files_written"], json!(["net.tflite", "net.h"]));
    assert!(header(&sandbox, "net.h").contains(&report["memory"]["arena_bytes"].to_string()));
}

#[test]
fn a_flag_for_another_target_is_not_ignored() {
    let sandbox = Sandbox::new();
    for flags in [
        "--profile gpu -o m.c",
        "--labels shapes.txt -o m.c",
        "--emit-main -o m.tflite",
        "--emit-header -o m.tflite",
        "--ram-budget 9 -o m.tflite",
        "--inputs-in-arena -o m.circle",
    ] {
        sandbox.refuses(&format!("compile shapes.onnx {flags}"), &[flags.split(' ').next().unwrap()]);
    }
}

#[cfg(unix)]
#[test]
fn external_weights_lie_in_a_file_that_only_its_own_model_takes() {
    let sandbox = Sandbox::new();
    let compile = |weights: &[f32], op| {
        let model = Onnx::default().input("x", "3").weights("w", &[3], weights).node("y", op, &["x", "w"], &[]);
        sandbox.write("m.textproto", model.giving(&["y"]));
        sandbox.tenon("compile m.textproto --external-weights --emit-main -o m.c").exits(0);
    };
    compile(&[7.0, 8.0, 9.0], "Add");
    sandbox.write("other.weights", sandbox.read("m.weights"));
    compile(&[2.0, 3.0, 4.0], "Mul");
    Ran::from(&mut sandbox.command("cc", "-std=c99 -Wall -Werror m.c m_main.c -lm -o program")).exits(0);
    sandbox.write("x", [1f32, 2.0, 3.0].map(f32::to_le_bytes).as_flattened());
    let run = |arguments| Ran::from(&mut sandbox.command(sandbox.path("program"), arguments));
    run("m.weights x y").exits(0);
    assert_eq!(sandbox.read("y"), [2f32, 6.0, 12.0].map(f32::to_le_bytes).as_flattened());
    assert!(run("other.weights x y").exits(1).stderr.contains("status 4"));
}
