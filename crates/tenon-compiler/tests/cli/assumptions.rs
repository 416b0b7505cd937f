//! What a compiled model assumes of its inputs either holds, or makes it fail.

use crate::onnx::Onnx;
use crate::sandbox::Sandbox;

type Inputs<'a> = &'a [(&'a str, &'a [usize], &'a [f32])];

fn compiled(model: String) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("m.textproto", model).tenon("compile m.textproto -o m.tflite").exits(0);
    sandbox
}

/// The shape and the values of the first output, or `None` if both the source and the compiled model fail.
fn result(sandbox: &Sandbox, inputs: Inputs) -> Option<(Vec<usize>, Vec<f32>)> {
    sandbox.save("in.npz", inputs);
    let [source, compiled] = ["m.textproto", "m.tflite"].map(|model| {
        let ran = sandbox.tenon(&format!("run {model} --inputs in.npz -o out.npz"));
        (ran.status == Some(0)).then(|| sandbox.load("out.npz").remove(0))
    });
    assert_eq!(source, compiled);
    compiled
}

#[test]
fn dims_of_one_name_may_differ() {
    let flipped = Onnx::default().input("x", "s,s").node("y", "Transpose", &["x"], &[]);
    let sandbox = compiled(flipped.along("z", "Flatten", &["y"], 0).giving(&["z"]));
    assert_eq!(result(&sandbox, &[("x", &[1, 2], &[1., 2.])]), Some((vec![1, 2], vec![1., 2.])));

    let joined = Onnx::default().input("a", "n").input("b", "n").along("y", "Concat", &["a", "b"], 0);
    let sandbox = compiled(joined.node("size", "Size", &["y"], &[]).giving(&["size"]));
    assert_eq!(result(&sandbox, &[("a", &[1], &[1.]), ("b", &[2], &[2., 3.])]), Some((vec![], vec![3.])));
}

#[test]
fn dims_of_one_name_that_are_lined_up_stay_one() {
    let sum = Onnx::default().input("a", "n,2").input("b", "n,2").node("y", "Add", &["a", "b"], &[]);
    let found = compiled(sum.giving(&["y"])).tenon("inspect m.textproto --json").exits(0).json();
    assert_eq!(found["inputs"][1]["shape"][0], "n");
}

fn squeezed() -> Onnx {
    Onnx::default().input("x", "batch,2,1").node("flat", "Squeeze", &["x"], &[])
}

#[test]
fn a_squeeze_drops_an_open_dim_where_the_file_says_so() {
    let shares = squeezed().along("y", "Softmax", &["flat"], 0);
    let sandbox = compiled(shares.declaring("y", "2").giving(&["y"]));
    assert_eq!(result(&sandbox, &[("x", &[1, 2, 1], &[3., 3.])]), Some((vec![2], vec![0.5, 0.5])));
    assert_eq!(sandbox.tenon("inspect m.tflite --json").exits(0).json()["inputs"][0]["shape"][0], 1);
}

#[test]
fn a_squeeze_that_keeps_an_open_dim_fails_where_it_is_one() {
    let sandbox = compiled(squeezed().along("y", "Softmax", &["flat"], 0).giving(&["y"]));
    assert_eq!(result(&sandbox, &[("x", &[2, 2, 1], &[3.; 4])]), Some((vec![2, 2], vec![0.5; 4])));
    assert_eq!(result(&sandbox, &[("x", &[1, 2, 1], &[3., 3.])]), None);
}

#[test]
fn a_squeeze_before_a_reshape_takes_any_batch() {
    let rows = squeezed().integers("shape", &[2], &[-1, 2]).node("y", "Reshape", &["flat", "shape"], &[]);
    let sandbox = compiled(rows.giving(&["y"]));
    assert_eq!(result(&sandbox, &[("x", &[1, 2, 1], &[1., 2.])]), Some((vec![1, 2], vec![1., 2.])));
    assert_eq!(result(&sandbox, &[("x", &[2, 2, 1], &[1.; 4])]), Some((vec![2, 2], vec![1.; 4])));
}

#[test]
fn a_scatter_index_past_its_row_fails() {
    let placed = |op: &str, index_shape: &str, updates: &[usize]| {
        let model = Onnx::default().input("x", "2,2").input("at", index_shape).weights("new", updates, &[7.]);
        // The tests' arrays are floats, which a cast makes indices.
        let model = model.integers("like", &[], &[0]).node("index", "CastLike", &["at", "like"], &[]);
        let inputs = ["x", "index", "new"];
        let model =
            if op == "ScatterND" { model.node("y", op, &inputs, &[]) } else { model.along("y", op, &inputs, 1) };
        compiled(model.giving(&["y"]))
    };
    let (elements, points) = (placed("ScatterElements", "1,1", &[1, 1]), placed("ScatterND", "1,2", &[1]));
    for (column, expected) in [(1., Some((vec![2, 2], vec![0., 7., 0., 0.]))), (2., None), (-3., None)] {
        assert_eq!(result(&elements, &[("x", &[2, 2], &[0.; 4]), ("at", &[1, 1], &[column])]), expected);
        assert_eq!(result(&points, &[("x", &[2, 2], &[0.; 4]), ("at", &[1, 2], &[0., column])]), expected);
    }
}
