//! `tenon verify`, on models that were compiled from a slightly different source.

use serde_json::json;

use crate::onnx::Onnx;
use crate::sandbox::Sandbox;

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Weight,
    Padding,
    Activation,
}

/// Three layers of a convolution, a bias and a ReLU, perhaps with a fault in one.
fn network(fault: Option<(usize, Fault)>) -> String {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut model = Onnx::default().input("relu0", "batch,4,9,9");
    for layer in 1..=3 {
        let has = |kind| fault == Some((layer, kind));
        let [w, b, conv, bias, relu] = ["w", "b", "conv", "bias", "relu"].map(|kind| format!("{kind}{layer}"));
        let mut weights: Vec<f32> = (0..148).map(|_| rng.f32() - 0.45).collect();
        weights[13] += if has(Fault::Weight) { 0.05 } else { 0.0 };
        let pads: &[i64] = if has(Fault::Padding) { &[0, 0, 2, 2] } else { &[1, 1, 1, 1] };
        model = model
            .weights(&w, &[4, 4, 3, 3], &weights[..144])
            .weights(&b, &[4, 1, 1], &weights[144..])
            .node(&conv, "Conv", &[&format!("relu{}", layer - 1), &w], &[("pads", pads)])
            .node(&bias, "Add", &[&conv, &b], &[])
            .node(&relu, if has(Fault::Activation) { "Identity" } else { "Relu" }, &[&bias], &[]);
    }
    model.giving(&["relu3"])
}

#[test]
fn accepts_a_sound_model_in_either_layout() {
    let sandbox = Sandbox::new();
    sandbox.write("m.textproto", network(None));
    for flags in ["", "--dim batch=2", "--io-layout channels-last"] {
        sandbox.tenon(&format!("compile m.textproto {flags} -o m.tflite")).exits(0);
        let found = sandbox.tenon("verify m.textproto m.tflite --json").exits(0).json();
        assert_eq!((&found["passed"], &found["culprit"]), (&json!(true), &json!(null)));
    }
}

#[test]
fn names_the_layer_that_was_changed() {
    let sandbox = Sandbox::new();
    sandbox.write("m.textproto", network(None));
    for layer in 1..=3 {
        for (fault, node) in [(Fault::Weight, "conv"), (Fault::Padding, "conv"), (Fault::Activation, "relu")] {
            sandbox.write("faulty.textproto", network(Some((layer, fault))));
            sandbox.tenon("compile faulty.textproto -o m.tflite").exits(0);
            let found = sandbox.tenon("verify m.textproto m.tflite --json").exits(3).json();
            assert_eq!(found["culprit"]["node"], format!("{node}{layer}"));
        }
    }
}

#[test]
fn a_mask_does_not_hide_a_fault_before_it() {
    let sandbox = Sandbox::new();
    let attention = |activation| {
        let model = Onnx::default().input("x", "8,4").weights("mask", &[4], &[0.0, 0.0, 0.0, f32::MIN]);
        let model = model.node("scores", activation, &["x"], &[]).node("masked", "Add", &["scores", "mask"], &[]);
        model.node("weights", "Softmax", &["masked"], &[]).giving(&["weights"])
    };
    sandbox.write("m.textproto", attention("Tanh")).write("faulty.textproto", attention("Sin"));
    sandbox.tenon("compile faulty.textproto -o m.tflite").exits(0);
    assert_eq!(sandbox.tenon("verify m.textproto m.tflite --json").exits(3).json()["culprit"]["node"], "scores");
}

#[test]
fn drawn_indices_stay_in_range_and_reach_its_end() {
    let sandbox = Sandbox::new();
    let lookup = |last: f32| {
        let table: Vec<f32> = (0..19).map(|row| row as f32).chain([last]).collect();
        let model = Onnx::default().int64_input("ids", "1,200").weights("table", &[20], &table);
        model.node("rows", "Gather", &["table", "ids"], &[]).giving(&["rows"])
    };
    sandbox.write("m.textproto", lookup(19.0)).write("faulty.textproto", lookup(0.0));
    sandbox.tenon("compile m.textproto --verify -o m.tflite").exits(0);
    assert!(sandbox.tenon("verify faulty.textproto m.tflite").exits(3).stdout.contains("is 19, and should be 0"));
}

#[test]
fn both_models_get_the_same_drawn_pixels() {
    let sandbox = Sandbox::new();
    sandbox.write("m.textproto", network(None));
    sandbox.tenon("compile m.textproto --std 255 --input-type uint8 -o m.tflite").exits(0);
    sandbox.tenon("verify m.textproto m.tflite --std 255 --tolerance 1e-4").exits(0);
    sandbox.tenon("verify m.textproto m.tflite --std 128 --tolerance 1e-4").exits(3);
}

#[test]
fn expected_outputs_check_the_source_and_hold_back_the_file() {
    let sandbox = Sandbox::new();
    sandbox.write("m.textproto", Onnx::default().input("x", "2").node("y", "Relu", &["x"], &[]).giving(&["y"]));
    sandbox.save("in.npz", &[("x", &[2], &[-1.0, 2.0])]);
    sandbox.save("right.npz", &[("y", &[2], &[0.0, 2.0])]).save("wrong.npz", &[("y", &[2], &[-1.0, 2.0])]);
    sandbox.tenon("verify m.textproto --inputs in.npz --expected right.npz").exits(0);
    sandbox.refuses("verify m.textproto --expected right.npz", &["need the inputs"]);

    let before = sandbox.listing();
    let ran =
        sandbox.tenon("compile m.textproto --verify --inputs in.npz --expected wrong.npz -o m.tflite --json").exits(3);
    assert_eq!(ran.json()["verification"]["expected"][0]["problem"], "element [0] is 0, and should be -1");
    assert_eq!(sandbox.listing(), before);
}
