//! `tenon inspect`

use serde_json::json;

use crate::onnx::Onnx;
use crate::sandbox::Sandbox;

fn convolution() -> Onnx {
    let weights: Vec<f32> = (0..54).map(|position| position as f32).collect();
    let model = Onnx::default().input("x", "batch,2,6,7").weights("w", &[3, 2, 3, 3], &weights);
    model.node("conv", "Conv", &["x", "w"], &[])
}

#[test]
fn counts_the_weights_and_the_work_of_one_sample() {
    let sandbox = Sandbox::new();
    sandbox.write("m.textproto", convolution().giving(&["conv"]) + "metadata_props { key: 'licence' value: 'MIT' }");
    let found = sandbox.tenon("inspect m.textproto --json").exits(0).json();
    assert_eq!(found["outputs"][0]["shape"], json!(["batch", 3, 4, 5]));
    assert_eq!((&found["parameters"], &found["macs"]), (&json!(54), &json!(4 * 5 * 54)));
    assert_eq!(found["ops"]["conv"], 1);
    assert_eq!(found["refusals"], json!([]), "C takes a dynamic batch as 1");
    assert_eq!(found["layers"], json!([{ "name": "conv", "op": "conv", "macs": 4 * 5 * 54 }]));
    // The input, and its channels-last copy.
    assert_eq!(found["peak_bytes"], 2 * (2 * 6 * 7) * 4);
    assert_eq!(found["metadata"]["properties"], json!({ "licence": "MIT" }));
    let text = sandbox.tenon("inspect m.textproto").exits(0).stdout;
    assert!(text.starts_with("ONNX model: 54 parameters in 216 B, 1.1 k multiply-adds\n"), "{text}");
    assert!(text.contains("100.0%  1.1 k  conv  conv\n"), "{text}");
}

#[test]
fn lists_unknown_operators_and_shows_the_part_before_them() {
    let sandbox = Sandbox::new();
    let model = convolution().node("a", "Mystery", &["conv"], &[]).node("b", "Mystery", &["a"], &[]);
    sandbox.write("m.textproto", model.giving(&["b"]));
    let found = sandbox.tenon("inspect m.textproto --json --html m.html").exits(0).json();
    assert_eq!(found["unsupported"], json!([{ "op": "Mystery", "nodes": ["a", "b"] }]));
    assert_eq!((&found["complete"], &found["outputs"][0]["name"]), (&json!(false), &json!("conv")));
    assert!(String::from_utf8(sandbox.read("m.html")).unwrap().contains("Mystery is not supported"));
}

#[test]
fn a_node_that_every_target_refuses_is_a_result() {
    let sandbox = Sandbox::new();
    let model = convolution().node("odd", "Tanh", &["conv"], &[("level", &[3])]).node("last", "Relu", &["odd"], &[]);
    sandbox.write("m.textproto", model.giving(&["last"]));
    let found = sandbox.tenon("inspect m.textproto --json").exits(0).json();
    assert_eq!((&found["complete"], &found["outputs"][0]["name"]), (&json!(false), &json!("conv")));
    let nodes = found["refusals"].as_array().unwrap().iter().map(|refusal| &refusal["node"]);
    assert_eq!(Vec::from_iter(nodes), ["odd"; 3]);
    let text = sandbox.tenon("inspect m.textproto").exits(0).stdout;
    assert!(text.contains("cannot be compiled to TFLite, Circle, C\n  node \"odd\""), "{text}");
}

#[test]
fn a_wrong_option_is_still_an_error() {
    Sandbox::new().refuses("inspect shapes.onnx --output-name absent --html m.html", &["absent"]);
}
