//! `--max-detections`

use crate::onnx::Onnx;
use crate::sandbox::Sandbox;

/// The second box overlaps the first, which scores higher. So the fourth, the first and the third are picked.
const BOXES: [f32; 16] = [1., 1., 3., 3., 1., 1., 3., 3.1, 5., 5., 6., 6., 7., 7., 9., 9.];
const SCORES: [f32; 4] = [0.8, 0.7, 0.6, 0.9];

/// `kept` is the rows `[picked, 1, 4]` of the boxes that were picked.
pub(crate) fn detector() -> Onnx {
    let model = Onnx::default().input("boxes", "1,4,4").input("scores", "1,1,4");
    model
        .integers("most", &[1], &[i64::MAX])
        .weights("overlap", &[1], &[0.5])
        .integers("from", &[1], &[2])
        .integers("to", &[1], &[3])
        .integers("axis", &[1], &[1])
        .node("picked", "NonMaxSuppression", &["boxes", "scores", "most", "overlap"], &[])
        .node("rows", "Slice", &["picked", "from", "to", "axis"], &[])
        .node("table", "Squeeze", &["boxes"], &[])
        .node("kept", "Gather", &["table", "rows"], &[])
}

fn outputs(model: String, max: usize) -> Vec<(Vec<usize>, Vec<f32>)> {
    let sandbox = Sandbox::new();
    sandbox
        .write("m.textproto", model)
        .save("in.npz", &[("boxes", &[1, 4, 4], &BOXES), ("scores", &[1, 1, 4], &SCORES)]);
    sandbox.tenon(&format!("compile m.textproto --max-detections {max} -o m.c")).exits(0);
    let [cpu, micro] = ["cpu", "micro"].map(|profile| {
        sandbox.tenon(&format!("compile m.textproto --max-detections {max} --profile {profile} -o m.tflite")).exits(0);
        sandbox.tenon("run m.tflite --inputs in.npz -o out.npz").exits(0);
        sandbox.load("out.npz")
    });
    assert_eq!(cpu, micro);
    cpu
}

#[test]
fn rows_are_padded_with_zeros_and_counted() {
    let kept = [&BOXES[12..], &BOXES[..4], &BOXES[8..12], &[0.0; 12]].concat();
    assert_eq!(outputs(detector().giving(&["kept"]), 6), [(vec![6, 1, 4], kept), (vec![1], vec![3.0])]);
}

#[test]
fn rows_past_the_bound_are_dropped() {
    let picked = vec![0., 0., 3., 0., 0., 0.];
    assert_eq!(outputs(detector().giving(&["picked"]), 2), [(vec![2, 3], picked), (vec![1], vec![2.0])]);
}

#[test]
fn the_best_boxes_of_all_classes_are_kept() {
    let model = Onnx::default().input("boxes", "1,4,4").input("scores", "1,2,4").integers("most", &[1], &[9]);
    let model = model.weights("overlap", &[1], &[0.5]);
    let model = model.node("picked", "NonMaxSuppression", &["boxes", "scores", "most", "overlap"], &[]);
    let (sandbox, scores) = (Sandbox::new(), [0.3, 0.1, 0.2, 0.5, 0.1, 0.9, 0.99, 0.4]);
    sandbox.write("m.textproto", model.giving(&["picked"]));
    sandbox.save("in.npz", &[("boxes", &[1, 4, 4], &BOXES), ("scores", &[1, 2, 4], &scores)]);
    sandbox.tenon("compile m.textproto --max-detections 3 -o m.c").exits(0);
    sandbox.tenon("compile m.textproto --max-detections 3 -o m.tflite").exits(0);
    sandbox.tenon("run m.tflite --inputs in.npz -o out.npz").exits(0);
    let picked = vec![0., 0., 3., 0., 1., 2., 0., 1., 1.];
    assert_eq!(sandbox.load("out.npz"), [(vec![3, 3], picked), (vec![1], vec![3.0])]);
}

#[test]
fn the_proposals_of_a_first_stage_are_all_kept() {
    // The second stage scores the three proposals by their corners, and the last of them is its second best.
    let proposals = detector().integers("shape", &[3], &[1, -1, 4]).node("again", "Reshape", &["kept", "shape"], &[]);
    let scored =
        proposals.node("corner", "ReduceMax", &["again"], &[("axes", &[2])]).node("low", "Neg", &["corner"], &[]);
    let scored = scored.node("rescored", "Transpose", &["low"], &[("perm", &[0, 2, 1])]);
    let model = scored.node("y", "NonMaxSuppression", &["again", "rescored", "most", "overlap"], &[]);
    assert_eq!(outputs(model.giving(&["y"]), 2), [(vec![2, 3], vec![0., 0., 1., 0., 0., 2.]), (vec![1], vec![2.0])]);
}

/// torchvision suppresses only if there are boxes.
#[test]
fn suppression_in_a_branch_is_bounded() {
    let suppressing = Onnx::default().node("inner", "NonMaxSuppression", &["boxes", "scores", "most", "overlap"], &[]);
    let empty = Onnx::default().integers("none", &[0, 3], &[]).node("nothing", "Identity", &["none"], &[]);
    let model =
        detector().node("best", "ReduceMax", &["scores"], &[]).node("any", "Greater", &["best", "overlap"], &[]);
    let model = model.branching("y", "any", [(suppressing, "inner"), (empty, "nothing")]);
    assert_eq!(outputs(model.giving(&["y"]), 2), [(vec![2, 3], vec![0., 0., 3., 0., 0., 0.]), (vec![1], vec![2.0])]);
}

#[test]
fn the_models_own_count_stays_the_real_one() {
    let model = detector().node("shape", "Shape", &["kept"], &[]).giving(&["shape"]);
    assert_eq!(outputs(model, 6), [(vec![3], vec![3., 1., 4.])]);
}

#[test]
fn padding_takes_no_part_in_a_mean() {
    let model = detector().node("mean", "ReduceMean", &["kept"], &[("axes", &[0])]).giving(&["mean"]);
    let (low, high) = ((7.0 + 1.0 + 5.0) / 3.0, (9.0 + 3.0 + 6.0) / 3.0);
    assert_eq!(outputs(model, 6), [(vec![1, 1, 4], vec![low, low, high, high])]);
}

#[test]
fn a_model_without_suppression_has_nothing_to_bound() {
    Sandbox::new().refuses("compile shapes.onnx --max-detections 6 -o m.c", &["no non-max suppression"]);
}
