//! What the user can say of the inputs: their shapes, their dims and their values.

use serde_json::{Value, json};

use crate::onnx::Onnx;
use crate::sandbox::Sandbox;

/// The shapes of the inputs of a compiled model, each of which is an output too.
fn shapes(declared: &[&str], flags: &str) -> Value {
    let names = &["x", "y", "z"][..declared.len()];
    let model = names.iter().zip(declared).fold(Onnx::default(), |model, (name, shape)| model.input(name, shape));
    let sandbox = Sandbox::new();
    sandbox.write("m.textproto", model.giving(names));
    let compiled = sandbox.tenon(&format!("compile m.textproto --json {flags}")).exits(0).json();
    compiled["inputs"].as_array().unwrap().iter().map(|input| input["shape"].clone()).collect()
}

#[test]
fn a_dynamic_batch_is_one_where_shapes_must_be_fixed() {
    for target in ["-o m.c", "--profile micro -o m.tflite"] {
        assert_eq!(shapes(&["?,3", "2,batch_size,4", "N"], target), json!([[1, 3], [2, 1, 4], [1]]));
    }
    assert_eq!(shapes(&["batch,3"], "--dim batch=5 -o m.c"), json!([[5, 3]]));
    assert_eq!(shapes(&["batch,3"], "-o m.tflite"), json!([["batch", 3]]));
}

#[test]
fn a_batch_of_one_is_told_and_a_length_is_no_batch() {
    let sandbox = Sandbox::new();
    for (name, shape) in [("batch", "batch,3"), ("sequence", "sequence,1,3"), ("signal", "?")] {
        sandbox.write(&format!("{name}.textproto"), Onnx::default().input("x", shape).giving(&["x"]));
    }
    assert!(sandbox.tenon("compile batch.textproto -o m.c").exits(0).stderr.contains("dynamic batch"));
    sandbox.refuses("compile sequence.textproto -o n.c", &["--dim sequence="]);
    sandbox.refuses("compile signal.textproto -o n.c", &["--input-shape"]);
}

#[test]
fn a_given_shape_may_leave_a_dim_dynamic() {
    for dynamic in ["?", "-1", "None"] {
        let flags = format!("--input-shape x=1x{dynamic}x80 -o m.tflite");
        assert_eq!(shapes(&["batch,time,80", "batch"], &flags), json!([[1, "time", 80], [1]]));
    }
}

#[test]
fn a_dim_that_is_named_by_a_formula_follows_from_its_terms() {
    let declared = ["1,past", "1,past + new", "1,2*new - 1"];
    assert_eq!(shapes(&declared, "--dim past=3 --dim new=4 -o m.c"), json!([[1, 3], [1, 7], [1, 7]]));
    assert_eq!(shapes(&declared, "--input-shape x=1x5 --dim new=1 -o m.c"), json!([[1, 5], [1, 6], [1, 1]]));
}

#[test]
fn an_input_with_a_value_becomes_a_constant() {
    let model = Onnx::default().input("x", "2,3").int64_input("shape", "?").input("gain", "2");
    let model = model.node("rows", "Reshape", &["x", "shape"], &[]).node("y", "Mul", &["rows", "gain"], &[]);
    let sandbox = Sandbox::new();
    sandbox.write("m.textproto", model.giving(&["y"])).save("in.npz", &[("x", &[2, 3], &[1., 2., 3., 4., 5., 6.])]);
    sandbox.tenon("compile m.textproto --input-value shape=3,2 --input-value gain=0.5 -o m.tflite").exits(0);
    sandbox.tenon("run m.tflite --inputs in.npz -o out.npz").exits(0);
    assert_eq!(sandbox.load("out.npz"), [(vec![3, 2], vec![0.5, 1., 1.5, 2., 2.5, 3.])]);

    for (value, cause) in [("shape=1.5", "1.5 is no int64"), ("gain=1,2,3", "3 numbers"), ("gian=1", "no input named")]
    {
        sandbox.refuses(&format!("compile m.textproto --input-value {value} -o n.tflite"), &[cause]);
    }
}
