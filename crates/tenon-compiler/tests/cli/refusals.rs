//! Mistakes that people make get a message that names the cause.

use crate::onnx::Onnx;
use crate::sandbox::Sandbox;

#[test]
fn a_file_that_is_no_model() {
    let sandbox = Sandbox::new();
    for end in ["onnx", "pb", "tflite", "circle", "caffemodel"] {
        let refuses =
            |name: &str, cause| sandbox.refuses(&format!("compile {name}.{end} -o out.tflite"), &[name, cause]);
        refuses("missing", "cannot read");
        sandbox.write(&format!("empty.{end}"), "");
        refuses("empty", "is empty");
        sandbox.write(&format!("pointer.{end}"), "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n");
        refuses("pointer", "git lfs pull");
        sandbox.write(&format!("page.{end}"), "<!DOCTYPE html><title>Sign in</title>");
        refuses("page", "is not a");
    }
}

#[test]
fn a_download_that_was_cut_short() {
    let sandbox = Sandbox::new();
    sandbox.tenon("compile shapes.onnx -o shapes.tflite").exits(0);
    for end in ["onnx", "tflite"] {
        let whole = sandbox.read(&format!("shapes.{end}"));
        sandbox.write(&format!("half.{end}"), &whole[..whole.len() / 2]);
        sandbox.refuses(&format!("compile half.{end} -o out.tflite"), &["cut short"]);
    }
}

#[test]
fn a_name_that_tells_no_format() {
    let sandbox = Sandbox::new();
    sandbox.write("model.bin", sandbox.read("shapes.onnx")).write("model.keras", "PK").write("model.pt", "PK");
    sandbox.refuses("compile model.bin -o out.tflite", &["--from onnx"]);
    sandbox.refuses("compile shapes.onnx -o out.bin", &["--to tflite"]);
    sandbox.refuses("compile model.keras -o out.tflite", &["python -m tenon"]);
    sandbox.refuses("compile model.pt -o out.tflite", &["torch.onnx.export"]);
    sandbox.tenon("compile model.bin --from ONNX --to tflite -o out.bin").exits(0);
    assert_eq!(&sandbox.read("out.bin")[4..8], b"TFL3");
}

#[test]
fn flags_that_do_not_fit_the_model() {
    let sandbox = Sandbox::new();
    let refuses = |flags: &str, parts| sandbox.refuses(&format!("compile shapes.onnx {flags} -o out.tflite"), parts);
    refuses("--input-shape imgae=1x3x32x32", &["no input named \"imgae\"", "\"image\""]);
    refuses("--input-shape image=1x32x32x3", &["[1,32,32,3]", "declares [1,3,32,32]"]);
    refuses("--output-name Scores", &["the nearest name is \"scores\""]);
    refuses("--signature serving_default", &["--signature does not apply to ONNX"]);
    refuses("--dim batch=1", &["no input dim named \"batch\""]);
    refuses("--io-layout scores=channels-last", &["\"scores\" has the shape [1,4]"]);
}

#[test]
fn arrays_that_do_not_fit_the_model() {
    let sandbox = Sandbox::new();
    let model =
        Onnx::default().input("left", "2").int64_input("right", "2").node("y", "Gather", &["left", "right"], &[]);
    sandbox.write("m.textproto", model.giving(&["y"])).write("text.npz", "1, 2");
    let refuses =
        |inputs: &str, parts| sandbox.refuses(&format!("run m.textproto --inputs {inputs} -o out.npz"), parts);
    sandbox.save("one.npz", &[("left", &[2], &[1.0, 2.0])]).save("typo.npz", &[("lefy", &[2], &[1.0, 2.0])]);
    sandbox.save("right.npy", &[("right", &[2], &[0.0, 1.0])]);
    refuses("one.npz", &["no array is given for the input \"right\"", "int64"]);
    refuses("typo.npz", &["the nearest name is \"left\""]);
    refuses("one.npz --inputs right.npy", &["\"right\": the array is float32, and the model takes int64"]);
    refuses("text.npz", &["text.npz", "numpy.savez"]);
}

#[test]
fn a_run_past_the_memory_limit() {
    let sandbox = Sandbox::new();
    let model =
        Onnx::default().input("x", "1").integers("shape", &[1], &[1 << 20]).node("y", "Expand", &["x", "shape"], &[]);
    sandbox.write("m.textproto", model.giving(&["y"])).save("x.npy", &[("x", &[1], &[1.0])]);
    sandbox
        .refuses("run m.textproto --inputs x.npy --memory-limit 3MiB -o out.npz", &["needs 4 MiB", "--memory-limit"]);
    sandbox.tenon("run m.textproto --inputs x.npy --memory-limit 5MiB -o out.npz").exits(0);
}

#[test]
fn wrong_usage_is_status_two() {
    let sandbox = Sandbox::new();
    for (arguments, part) in [
        ("compile shapes.onnx", "--output"),
        ("compile shapes.onnx -o out.tflite --input-shape 1x3x32x32", "needs the input's name"),
        ("compile shapes.onnx -o out.tflite --input-shape image=-2x3x32x32", "\"-2\" is not a size"),
        ("compile shapes.onnx -o out.tflite --seed 1", "--verify"),
        ("complie shapes.onnx", "compile"),
    ] {
        let stderr = sandbox.tenon(arguments).exits(2).stderr;
        assert!(stderr.contains(part), "{stderr}");
    }
}

#[test]
fn an_input_that_is_only_passed_through_must_suit_the_target_too() {
    let sandbox = Sandbox::new();
    let model = Onnx::default().input("x", "1,2,3,4,5").node("y", "Identity", &["x"], &[]);
    sandbox.write("m.textproto", model.giving(&["y"]));
    sandbox.refuses("compile m.textproto --profile gpu -o m.tflite", &["is also an output", "at most 4 axes"]);
    sandbox.tenon("compile m.textproto -o m.tflite").exits(0);
}

#[test]
fn a_very_long_broadcast_takes_no_memory_to_compile() {
    let sandbox = Sandbox::new();
    let model = Onnx::default().input("x", "1").weights("one", &[1], &[1.0]).integers("shape", &[1], &[500_000_000]);
    let model = model.node("y", "Expand", &["x", "shape"], &[]).node("z", "Expand", &["one", "shape"], &[]);
    sandbox.write("m.textproto", model.giving(&["y", "z"]));
    sandbox.tenon("compile m.textproto -o m.tflite").exits(0);
    assert!(sandbox.read("m.tflite").len() < 50_000);
}

#[test]
fn a_table_of_positions_past_the_limit() {
    let sandbox = Sandbox::new();
    let model = Onnx::default().input("x", "500000000").input("new", "2").integers("at", &[2, 1], &[3, 5]);
    sandbox.write("m.textproto", model.node("y", "ScatterND", &["x", "at", "new"], &[]).giving(&["y"]));
    sandbox.refuses("compile m.textproto -o m.circle", &["\"y\"", "the limit is 256 MiB"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_run_that_is_out_of_memory() {
    use crate::sandbox::{Ran, TENON};

    let sandbox = Sandbox::new();
    let model = Onnx::default().input("x", "1").int64_input("like", "1").node("wide", "Expand", &["x", "like"], &[]);
    sandbox.write("m.textproto", model.node("y", "ReduceSum", &["wide"], &[]).giving(&["y"]));
    // A gigabyte of floats, which is within tenon's own limit, in a process that may have half of that.
    sandbox.save("in.npz", &[("x", &[1], &[1.0])]);
    let run = "run m.textproto --input-value like=268435456 --inputs in.npz -o out.npz";
    let limited = format!("ulimit -v 524288; exec '{TENON}' {run}");
    let stderr = Ran::from(sandbox.command("sh", "-c").arg(limited)).exits(1).stderr;
    assert!(stderr.contains("\"wide\"") && stderr.contains("memory"), "{stderr}");
}
