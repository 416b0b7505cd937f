//! The flags that change a model's inputs and outputs.

use serde_json::json;

use crate::onnx::Onnx;
use crate::sandbox::Sandbox;

/// `y = x * [10, 100]` along the channels.
fn scaling() -> String {
    let model = Onnx::default().input("x", "batch,2,1,3").weights("scales", &[2, 1, 1], &[10.0, 100.0]);
    model.node("y", "Mul", &["x", "scales"], &[]).giving(&["y"])
}

#[test]
fn channels_move_last_on_all_ports_or_the_named_one() {
    let sandbox = Sandbox::new();
    sandbox.write("m.textproto", scaling()).save("x.npy", &[("x", &[1, 1, 3, 2], &[1., 2., 3., 4., 5., 6.])]);
    let output = |flags: &str| {
        sandbox.tenon(&format!("compile m.textproto {flags} -o m.tflite")).exits(0);
        sandbox.tenon("run m.tflite --inputs x.npy -o y.npy").exits(0);
        sandbox.load("y.npy").remove(0)
    };
    assert_eq!(output("--io-layout channels-last"), (vec![1, 1, 3, 2], vec![10., 200., 30., 400., 50., 600.]));
    let channels_first = (vec![1, 2, 1, 3], vec![10., 30., 50., 200., 400., 600.]);
    assert_eq!(output("--io-layout x=channels-last"), channels_first);
    assert_eq!(output("--io-layout channels-last --io-layout y=source"), channels_first);
}

#[test]
fn dims_stay_open_unless_they_are_fixed() {
    let sandbox = Sandbox::new();
    sandbox.write("m.textproto", scaling());
    let batch = |flags: &str| {
        sandbox.tenon(&format!("compile m.textproto {flags} -o m.tflite --json")).exits(0).json()["outputs"][0]["shape"]
            [0]
        .take()
    };
    assert_eq!(batch(""), json!("batch"));
    for flags in ["--dim batch=4", "--input-shape x=4x2x1x3", "--input-shape x=4X2X1X3", "--input-shape x=[4,2,1,3]"] {
        assert_eq!(batch(flags), json!(4));
    }
}

/// `total = before + x`, and `y = 2 * total`.
fn accumulator(state_shape: &str) -> String {
    let model =
        Onnx::default().input("before", state_shape).input("x", "2").node("total", "Add", &["before", "x"], &[]);
    model.node("y", "Add", &["total", "total"], &[]).giving(&["total", "y"])
}

#[test]
fn state_leaves_the_interface_and_starts_as_zeros() {
    let sandbox = Sandbox::new();
    sandbox.write("m.textproto", accumulator("2")).save("x.npy", &[("x", &[2], &[1.0, 5.0])]);
    sandbox.tenon("compile m.textproto --state before=total --verify -o m.tflite").exits(0);
    sandbox.tenon("run m.tflite --inputs x.npy -o out.npz").exits(0);
    assert_eq!(sandbox.load("out.npz"), [(vec![2], vec![2.0, 10.0])]);
    assert_eq!(sandbox.tenon("inspect m.tflite --json").exits(0).json()["states"][0]["shape"], json!([2]));
    // 2 + 2 is 2 * 2, so only a later call tells the two models apart.
    sandbox.tenon("verify m.textproto m.tflite --state before=total").exits(0);
    sandbox.write("other.textproto", accumulator("2").replace("name: 'y' op_type: 'Add'", "name: 'y' op_type: 'Mul'"));
    sandbox.save("twos.npy", &[("x", &[2], &[2.0, 2.0])]);
    sandbox.tenon("verify other.textproto m.tflite --state before=total --inputs twos.npy").exits(3);
}

#[test]
fn stacked_samples_are_calls_in_order() {
    let sandbox = Sandbox::new();
    let model = Onnx::default().input("before", "1,2").input("x", "1,2").node("total", "Add", &["before", "x"], &[]);
    sandbox.write("m.textproto", model.node("y", "Neg", &["total"], &[]).giving(&["total", "y"]));
    sandbox.save("x.npy", &[("x", &[3, 2], &[1., 10., 2., 20., 3., 30.])]);
    sandbox.tenon("run m.textproto --state before=total --inputs x.npy -o y.npy").exits(0);
    assert_eq!(sandbox.load("y.npy"), [(vec![3, 2], vec![-1., -10., -3., -30., -6., -60.])]);
}

#[test]
fn state_must_fit_its_output_and_its_runtime() {
    let sandbox = Sandbox::new();
    sandbox.write("open.textproto", accumulator("n")).write("small.textproto", accumulator("1"));
    sandbox.write("m.textproto", accumulator("2"));
    sandbox.refuses("compile m.textproto --state before=total --profile gpu -o m.tflite", &["keeps no state"]);
    sandbox.refuses("compile open.textproto --state before=total -o m.tflite", &["fixed size", "--dim"]);
    sandbox.refuses("compile small.textproto --state before=total -o m.tflite", &["f32[1]", "f32[2]"]);
    sandbox.refuses("compile small.textproto --state before=totl -o m.tflite", &["the nearest name is \"total\""]);
}
