//! The last layer of SSD, which turns offsets from anchor boxes into a list of detections.

use tenon_ir::op::{Combine, Compare, Reduce};
use tenon_ir::{Builder, DType, Dim, Op, Result, Tensor, Value, ensure, error};
use tenon_ops::Shorthands;

use crate::layer::Layer;

/// Each class of each image has a suppression of its own.
const MAX_SUPPRESSIONS: usize = 4096;

struct Rules {
    /// Without the background.
    classes: Vec<usize>,
    least_score: f32,
    most_overlap: f32,
    /// How many boxes of one class are looked at, and how many of all are kept.
    candidates: Option<usize>,
    kept: Option<usize>,
}

/// `[1, 1, detections, 7]`, each `image, class, score, left, top, right, bottom`, by image, class and score.
///
/// If nothing is found at all, each image has one row that is -1 but for its number.
pub(super) fn detection_output(b: &mut Builder, layer: &mut Layer) -> Result<Value> {
    let ([offsets, scores, priors], classes, params) =
        (layer.bottoms()?, layer.count((1, "num_classes"))?, &layer.params);
    let images = b.dim(offsets, 0)?.size().ok_or_else(|| error!("the size of the batch must be known"))?;
    let count = images.saturating_mul(classes);
    ensure!(count <= MAX_SUPPRESSIONS, "images times classes is {count}, and the limit is {MAX_SUPPRESSIONS}");
    params.ignore(&[(5, "save_output_param"), (10, "visualize"), (11, "visualize_threshold"), (12, "save_file")]);
    let (suppression, background) = (params.nested((4, "nms_param"))?, params.or((3, "background_label_id"), 0i64)?);
    let is_usual = params.or((2, "share_location"), true)?
        && params.choice((6, "code_type"), 1, &["CORNER", "CENTER_SIZE", "CORNER_SIZE"])? == Some("CENTER_SIZE")
        && suppression.or((3, "eta"), 1f32)? == 1.0;
    ensure!(is_usual, "only `code_type: CENTER_SIZE` with `share_location: true` and `eta: 1` is supported");
    let rules = Rules {
        classes: (0..classes).filter(|&class| class as i64 != background).collect(),
        least_score: params.or((9, "confidence_threshold"), f32::MIN)?,
        most_overlap: suppression.or((1, "nms_threshold"), 0.3)?,
        candidates: suppression.or((2, "top_k"), -1i32)?.try_into().ok(),
        kept: params.or((7, "keep_top_k"), -1i32)?.try_into().ok(),
    };
    suppression.refuse_unread()?;

    let anchors = b.dim(priors, 2)?.floor_div(4);
    let offsets = b.reshape(offsets, [images.into(), anchors.clone(), 4.into()])?;
    let boxes = decode(b, offsets, priors, params.or((8, "variance_encoded_in_target"), false)?)?;
    let scores = b.reshape(scores, [images.into(), anchors, classes.into()])?;
    let (mut rows, mut found) = (Vec::new(), Vec::new());
    for image in 0..images {
        let (boxes, scores) = (b.pick(boxes, 0, image)?, b.pick(scores, 0, image)?);
        let (own_rows, own_found) = detect(b, &rules, image, boxes, scores)?;
        rows.push(own_rows);
        found.push(own_found);
    }

    let blanks = (0..7 * images).map(|at| if at % 7 == 0 { (at / 7) as f32 } else { -1.0 });
    rows.push(b.constant(Tensor::new([images, 7], blanks.collect())));
    let found = b.concat(&found, 0)?;
    let any = b.reduce(Reduce::Any, found, &[0], true)?;
    let none = b.not(any)?;
    let none = b.broadcast(none, [images])?;
    let (rows, shown) = (b.concat(&rows, 0)?, b.concat(&[found, none], 0)?);
    let shown = b.emit(Op::NonZero, &[shown])?;
    let rows = b.emit(Op::GatherNd, &[rows, shown])?;
    b.expand_rank(rows, 4)
}

/// The corners of each box. Its offsets move its anchor's center, in units of the anchor's size, and scale that size.
fn decode(b: &mut Builder, offsets: Value, priors: Value, is_scaled: bool) -> Result<Value> {
    let priors = b.reshape(priors, [2.into(), b.dim(offsets, 1)?, 4.into()])?;
    let (anchors, variances, halves) = (b.pick(priors, 0, 0)?, b.pick(priors, 0, 1)?, [Dim::from(2), Dim::from(2)]);
    let offsets = if is_scaled { offsets } else { b.mul(offsets, variances)? };
    let (offsets, corners) = (b.split(offsets, 2, &halves)?, b.split(anchors, 1, &halves)?);
    let size = b.sub(corners[1], corners[0])?;
    let (half_size, shift) = (b.mul(size, 0.5)?, b.mul(offsets[0], size)?);
    let (center, growth) = (b.add(corners[0], half_size)?, b.exp(offsets[1])?);
    let (center, reach) = (b.add(shift, center)?, b.mul(growth, half_size)?);
    let corners = [b.sub(center, reach)?, b.add(center, reach)?];
    b.concat(&corners, 2)
}

/// The `limit` largest of a vector, and their positions.
fn best(b: &mut Builder, scores: Value, limit: Option<usize>) -> Result<(Value, Value)> {
    let all = b.dim(scores, 0)?;
    let found = b.emit_all(Op::TopK { k: limit.map_or(all.clone(), |limit| all.min(limit)) }, &[scores])?;
    Ok((found[0], found[1]))
}

/// A fixed number of rows for one image, and which of them are detections.
fn detect(b: &mut Builder, rules: &Rules, image: usize, boxes: Value, scores: Value) -> Result<(Value, Value)> {
    let thresholds = [rules.most_overlap, rules.least_score].map(|threshold| b.operand(DType::F32, threshold));
    let (mut rows, mut found) = (Vec::new(), Vec::new());
    for &class in &rules.classes {
        let scores = b.pick(scores, 1, class)?;
        let (scores, positions) = best(b, scores, rules.candidates)?;
        let (boxes, max) = (b.gather(boxes, positions, 0)?, b.dim(scores, 0)?);
        let picked =
            b.emit_all(Op::NonMaxSuppression { max: max.clone() }, &[&[boxes, scores], &thresholds[..]].concat())?;
        let (places, label) = (b.iota(DType::I32, &max)?, b.constant(Tensor::vector(vec![image as f32, class as f32])));
        found.push(b.compare(Compare::Less, places, picked[1])?);
        let columns = [b.broadcast(label, [max, 2.into()])?, b.unsqueeze(scores, &[1])?, boxes];
        let candidates = b.concat(&columns, 1)?;
        rows.push(b.gather(candidates, picked[0], 0)?);
    }
    let (rows, found) = (b.concat(&rows, 0)?, b.concat(&found, 0)?);

    let scores = b.pick(rows, 1, 2)?;
    let scores = b.select(found, scores, f32::MIN)?;
    let (_, winners) = best(b, scores, rules.kept)?;
    let (zeros, ones) = (b.full(DType::I32, [b.dim(rows, 0)?], 0)?, b.full(DType::I32, [b.dim(winners, 0)?], 1)?);
    let winners = b.unsqueeze(winners, &[1])?;
    let marks = b.emit(Op::ScatterNd(Combine::Add), &[zeros, winners, ones])?;
    let is_kept = b.cast(marks, DType::Bool)?;
    Ok((rows, b.and(found, is_kept)?))
}
