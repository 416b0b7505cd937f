//! `--quantize`, and the forms that calibration data takes.

use std::fs;

use serde_json::json;

use crate::onnx::Onnx;
use crate::sandbox::Sandbox;

const INT8: &str = "compile shapes.onnx --quantize int8 -o m.tflite";

#[test]
fn each_mode_keeps_the_class_and_reports_its_noise() {
    let sandbox = Sandbox::new();
    for mode in ["int8", "int16x8", "dynamic-range", "float16"] {
        let flags = format!("--std 255 --quantize {mode} --calibration triangle.png");
        let report = sandbox.tenon(&format!("compile shapes.onnx {flags} -o m.tflite --verify --json")).exits(0).json();
        assert!(report["bytes"].as_u64().unwrap() < 26_000, "{report}");
        assert!(report["quantization"]["outputs"][0]["sqnr"].as_f64().unwrap() > 30.0, "{report}");
        assert!(
            report["quantization"]["layers"].as_array().unwrap().iter().any(|layer| layer["node"] == "/0/0.4/Conv")
        );
        sandbox.tenon("run m.tflite --inputs triangle.png -o scores.npy").exits(0);
        assert!(sandbox.load("scores.npy")[0].1[2] > 0.9);
    }
}

#[test]
fn a_mode_that_would_save_nothing_on_the_target_is_refused() {
    for mode in ["dynamic-range", "float16"] {
        let command = format!("compile shapes.onnx --profile micro --quantize {mode} -o m.tflite");
        Sandbox::new().refuses(&command, &["float32 weights", "--quantize int8"]);
    }
}

#[test]
fn a_camera_model_takes_pixels_as_they_are() {
    let sandbox = Sandbox::new();
    let flags = "--std 255 --calibration triangle.png --input-type uint8 --output-type scores=int8 --integer-only";
    let report = sandbox.tenon(&format!("{INT8} {flags} --json")).exits(0).json();
    let affine = |port: &serde_json::Value| {
        json!([port["type"], port["quantization"]["scales"][0], port["quantization"]["zero_points"][0]])
    };
    assert_eq!(affine(&report["inputs"][0]), json!(["uint8", 1.0, 0]));
    assert_eq!(affine(&report["outputs"][0]), json!(["int8", 1.0 / 256.0, -128]));
    sandbox.refuses(&format!("{INT8} --std 255 --input-type uint8 --calibration shapes.npz"), &["raw pixels"]);
    sandbox.refuses("compile shapes.onnx --output-type int8 -o m.tflite", &["scores", "--quantize"]);
}

#[test]
fn the_same_samples_give_the_same_model_however_they_are_stored() {
    let sandbox = Sandbox::new();
    let model = Onnx::default().input("a", "1,2").input("b", "1,2").node("y", "Mul", &["a", "b"], &[]).giving(&["y"]);
    let (a, b) = ([0.5, -1.0, 2.0, 0.25], [3.0, 0.5, -0.5, 1.5]);
    ["loose", "single"].iter().for_each(|folder| fs::create_dir(sandbox.path(folder)).unwrap());
    sandbox.write("m.textproto", model).write("single/notes.txt", "");
    sandbox.save("rows.npz", &[("b", &[2, 2], &b), ("a", &[2, 2], &a)]);
    sandbox.save("stacked.npz", &[("a", &[2, 1, 2], &a), ("b", &[2, 1, 2], &b)]);
    sandbox.save("loose/a.npy", &[("", &[2, 2], &a)]).save("loose/b.npy", &[("", &[2, 2], &b)]);
    sandbox.save("single/0.npz", &[("a", &[1, 2], &a[..2]), ("b", &[1, 2], &b[..2])]);
    sandbox.save("single/1.NPZ", &[("a", &[2], &a[2..]), ("b", &[2], &b[2..])]);
    let compiled = |data: &str| {
        let ran =
            sandbox.tenon(&format!("compile m.textproto --quantize int8 --calibration {data} -o m.tflite")).exits(0);
        assert!(ran.stderr.contains("2 samples") && ran.stderr.contains("notes.txt is skipped") == (data == "single"));
        sandbox.read("m.tflite")
    };
    let expected = compiled("rows.npz");
    for data in ["stacked.npz", "loose", "single", "loose/b.npy --calibration loose/a.npy"] {
        assert!(compiled(data) == expected, "{data}");
    }
}

#[test]
fn unfit_calibration_data_is_refused_with_its_cause() {
    let sandbox = Sandbox::new();
    let (plain, mut with_nan) = (vec![0.5; 6144], vec![0.5; 6144]);
    with_nan[4000] = f32::NAN;
    fs::create_dir(sandbox.path("nothing")).unwrap();
    sandbox.save("empty.npz", &[("image", &[0, 3, 32, 32], &[])]);
    sandbox.save("nan.npz", &[("image", &[2, 3, 32, 32], &with_nan)]);
    sandbox.save("name.npz", &[("images", &[2, 3, 32, 32], &plain)]);
    sandbox.save("shape.npz", &[("image", &[8, 3, 16, 16], &plain)]);
    sandbox.save("layout.npz", &[("image", &[2, 32, 32, 3], &plain)]);
    sandbox.save("short.npy", &[("image", &[2, 3, 32, 32], &plain)]);
    sandbox.write("short.npy", &sandbox.read("short.npy")[..20_000]);
    let cases: [(&str, &[&str]); 9] = [
        ("empty.npz", &["no samples"]),
        ("nan.npz", &["sample 1 of nan.npz", "NaN"]),
        ("name.npz", &["\"images\"", "\"image\""]),
        ("shape.npz", &["[1,3,32,32]", "[8,3,16,16]"]),
        ("layout.npz", &["channels-last", "transpose([0, 3, 1, 2])"]),
        ("short.npy", &["cannot read short.npy"]),
        ("nothing", &["holds no file"]),
        ("absent.npz", &["cannot read absent.npz"]),
        ("shapes.txt", &["shapes.txt as NumPy arrays"]),
    ];
    for (data, parts) in cases {
        sandbox.refuses(&format!("{INT8} --calibration {data}"), parts);
    }
    sandbox.refuses(INT8, &["--calibration"]);
}

/// Two boxes in pixels and two scores in each row, with the scores multiplied by `gain`.
fn detector(gain: f32) -> String {
    let model = Onnx::default().input("x", "8,4").weights("units", &[4], &[30.0, 30.0, gain, gain]);
    model.node("y", "Mul", &["x", "units"], &[]).giving(&["y"])
}

#[test]
fn verifying_gives_the_figure_of_the_report() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(0));
    let numbers: Vec<f32> = (0..16 * 32).map(|_| random.f32()).collect();
    sandbox.write("m.textproto", detector(1.0)).save("all.npz", &[("x", &[16, 8, 4], &numbers)]);
    let flags = "--quantize int8 --calibration all.npz --output-type int8 --min-sqnr 0";
    let report = sandbox.tenon(&format!("compile m.textproto {flags} --verify --json -o m.tflite")).exits(0).json();
    let figure = |section: &str| report[section]["outputs"][0]["sqnr"].as_f64().unwrap();
    // The scores get 255 / 30 steps, which is 18.6 dB. The whole output would have 48.
    assert!((figure("verification") - 18.6).abs() < 2.0, "{report}");
    assert!((figure("verification") - figure("quantization")).abs() < 1e-6, "{report}");

    // Scores that are uniform from 0 to 1 have a variance of 1/12, and halving them leaves errors of the same power.
    sandbox.write("faulty.textproto", detector(0.5)).save("one.npz", &[("x", &[8, 4], &numbers[..32])]);
    sandbox.tenon("compile faulty.textproto -o m.tflite").exits(0);
    let found = sandbox.tenon("verify m.textproto m.tflite --inputs one.npz --min-sqnr 15 --json").exits(3).json();
    assert!(found["outputs"][0]["sqnr"].as_f64().unwrap().abs() < 3.0, "{found}");
}

#[test]
fn verifying_looks_beyond_the_first_sample() {
    let sandbox = Sandbox::new();
    sandbox.write("m.textproto", Onnx::default().input("x", "1,2").node("y", "Neg", &["x"], &[]).giving(&["y"]));
    // Whole numbers up to 255 are exact. The last sample is half a step from any.
    sandbox.save("data.npz", &[("x", &[3, 2], &[0.0, 255.0, 17.0, 100.0, 0.5, 20.5])]);
    let compile = "compile m.textproto --quantize int8 --calibration data.npz --verify --json -o m.tflite";
    let report = sandbox.tenon(compile).exits(0).json();
    let error = report["verification"]["outputs"][0]["max_error"].as_f64().unwrap();
    sandbox.save("first.npz", &[("x", &[1, 2], &[0.0, 255.0])]);
    let first = sandbox.tenon(&format!("{compile} --inputs first.npz")).exits(0).json();
    assert!(error > first["verification"]["outputs"][0]["max_error"].as_f64().unwrap(), "{report} {first}");
}

/// A table of 256 rows that is looked up, and then multiplied by.
fn tied_table() -> Sandbox {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(0));
    let table: Vec<f32> = (0..256 * 128).map(|_| random.f32() - 0.5).collect();
    let model = Onnx::default().int64_input("token", "4").weights("table", &[256, 128], &table);
    let model = model.node("x", "Gather", &["table", "token"], &[]).node("turned", "Transpose", &["table"], &[]);
    sandbox.write("m.textproto", model.node("y", "MatMul", &["x", "turned"], &[]).giving(&["y"]));
    sandbox
}

#[test]
fn int4_packs_large_matrices_and_gives_more_bits_where_they_are_needed() {
    let sandbox = tied_table();
    let compile = |flags: &str| sandbox.tenon(&format!("compile m.textproto {flags} --verify --json")).exits(0).json();
    assert!(compile("--quantize int4 -o m.tflite")["bytes"].as_u64().unwrap() < 256 * 128 * 5 / 8);
    assert!(compile("--quantize int4 -o m.c")["memory"]["flash_bytes"].as_u64().unwrap() < 256 * 128 * 5 / 8);
    assert!(compile("--quantize dynamic-range -o m.c")["memory"]["flash_bytes"].as_u64().unwrap() < 256 * 128 * 9 / 8);

    let tokens = tenon::Array::from_i64(&[64, 4], (0..256).collect()).unwrap();
    tenon::save_arrays(sandbox.path("tokens.npz"), &[("token".into(), tokens)]).unwrap();
    let report = compile("--quantize int4 --calibration tokens.npz --min-sqnr 35 -o m.tflite");
    assert_eq!(report["quantization"]["higher_precision"][0]["type"], "int8");
    sandbox.refuses("compile m.textproto --quantize int4 -o m.circle", &["4 bits"]);
}
