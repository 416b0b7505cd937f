//! What object detectors do with their boxes. A box is `y x y x`.

use tenon_ir::op::{Compare, Unary};
use tenon_ir::{Builder, DType, Dim, Op, Result, Value, bail};
use tenon_ops::{Detections, Shorthands, Suppression, first_only, unroll_or_repeat};

use super::resize::new_size;
use super::{Operator, many, one};
use crate::translate::{Node, unsupported};

pub(super) const OPERATORS: &[Operator] = &[
    one("NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3", |b, node| Ok(suppress(b, node)?[0])),
    many("NonMaxSuppressionV4", |b, node| Ok(suppress(b, node)?.to_vec()))
        .giving(&["selected_indices", "valid_outputs"]),
    many("NonMaxSuppressionV5", suppress_with_scores).giving(&["selected_indices", "selected_scores", "valid_outputs"]),
    many("CombinedNonMaxSuppression", suppress_all).giving(&[
        "nmsed_boxes",
        "nmsed_scores",
        "nmsed_classes",
        "valid_detections",
    ]),
    one("CropAndResize", crop_and_resize),
];

/// The positions of the boxes that stay, and their number.
fn suppress(b: &mut Builder, node: &Node) -> Result<[Value; 2]> {
    let (boxes, scores, max) = (node.input(0)?, node.input(1)?, b.as_size(node.input(2)?)?);
    let mut threshold = |position: usize, default: f32| match node.items.get(position) {
        Some(given) => b.scalar(given.tensor()?),
        None => Ok(b.operand(DType::F32, default)),
    };
    let (overlap, least_score) = (threshold(3, node.float("iou_threshold", 0.5)?)?, threshold(4, f32::MIN)?);
    let is_padded = node.flag("pad_to_max_output_size", false)?;
    let max = if is_padded { max } else { max.min(b.dim(scores, 0)?) };
    let found = b.emit_all(Op::NonMaxSuppression { max }, &[boxes, scores, overlap, least_score])?;
    if is_padded {
        return Ok([found[0], found[1]]);
    }
    let count = b.as_size(found[1])?;
    Ok([b.slice_axis(found[0], 0, 0, count)?, found[1]])
}

fn suppress_with_scores(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    if b.known_splat(node.input(5)?) != Some(0.0) {
        return Err(unsupported("a soft_nms_sigma other than 0"));
    }
    let [picked, count] = suppress(b, node)?;
    let scores = b.gather(node.input(1)?, picked, 0)?;
    Ok(vec![picked, first_only(b, scores, count, 0.0)?, count])
}

/// Suppresses within each class, and keeps the best of all classes for each image.
fn suppress_all(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let [boxes, scores, per_class, total, overlap, least_score] = node.operands()?;
    let ([images, _, classes], clips) = (b.dims_of(scores, "the scores")?, node.flag("clip_boxes", true)?);
    let (per_class, mut total) = (b.as_size(per_class)?, b.as_size(total)?);
    if node.flag("pad_per_class", false)? {
        total = total.min(&per_class * &classes);
    }
    let suppression = Suppression { per_class, total, overlap, least_score };
    // Several images loop, so that the classes are written out only once.
    unroll_or_repeat(b, &images, 1, &[], |b, image, _| {
        let (boxes, scores) = (b.take(boxes, image, 0)?, b.take(scores, image, 0)?);
        let Detections { boxes, scores, classes, count } = suppression.apply(b, boxes, scores)?;
        Ok(vec![if clips { b.clamp(boxes, 0.0, 1.0)? } else { boxes }, scores, classes, count])
    })
}

/// Where the points of each crop lie along one axis of the image, as `[boxes, points]` along `axis` of four.
fn crop_positions(b: &mut Builder, [start, end]: [Value; 2], axis: usize, size: &Dim, points: &Dim) -> Result<Value> {
    let (last, gaps) = (b.dim_scalar(DType::F32, size - 1)?, b.dim_scalar(DType::F32, (points - 1).max(1))?);
    let (start, end) = (b.along(start, 0, 4)?, b.along(end, 0, 4)?);
    let step = b.sub(end, start).and_then(|span| b.mul(span, last)).and_then(|span| b.div(span, gaps))?;
    // A single point lies in the middle.
    let (counted, single) =
        (b.positions(DType::F32, points, axis, 4)?, b.dim_scalar(DType::F32, (Dim::from(2) - points).max(0))?);
    let (steps, origin) = (b.mul_add(single, 0.5, counted)?, b.mul(start, last)?);
    b.mul_add(steps, step, origin)
}

fn crop_and_resize(b: &mut Builder, node: &Node) -> Result<Value> {
    let [images, boxes, owners, size] = node.operands()?;
    let ([_, height, width, _], [rows, columns]) = (b.dims_of(images, "the images")?, new_size(b, size)?);
    let [top, left, bottom, right] = b.chunks(boxes, 1)?;
    let y = crop_positions(b, [top, bottom], 1, &height, &rows)?;
    let x = crop_positions(b, [left, right], 2, &width, &columns)?;
    let (last_row, last_column) = (b.dim_scalar(DType::F32, &height - 1)?, b.dim_scalar(DType::F32, &width - 1)?);
    let (inner_y, inner_x) = (b.bound(y, 0, last_row)?, b.bound(x, 0, last_column)?);

    let pixels = b.cast(images, DType::F32).and_then(|all| b.merge_axes(all, 0..3))?;
    let (owners, height, width) =
        (b.along(owners, 0, 4)?, b.dim_scalar(DType::I32, height)?, b.dim_scalar(DType::I32, width)?);
    let pixel = |b: &mut Builder, y: Value, x: Value| {
        let (y, x) = (b.cast(y, DType::I32)?, b.cast(x, DType::I32)?);
        let position = b.mul_add(owners, height, y).and_then(|row| b.mul_add(row, width, x))?;
        b.squeeze(position, &[3]).and_then(|position| b.gather(pixels, position, 0))
    };
    let sampled = match node.text("method", "bilinear")? {
        "bilinear" => interpolate(b, inner_y, |b, y| interpolate(b, inner_x, |b, x| pixel(b, y, x)))?,
        "nearest" => {
            let (y, x) = (b.add(inner_y, 0.5)?, b.add(inner_x, 0.5)?);
            pixel(b, y, x)?
        }
        other => bail!("the method {other:?} is not valid"),
    };
    let outside = node.float("extrapolation_value", 0.0)?;
    let sampled = b.choose((y, Compare::Equal, inner_y), sampled, outside)?;
    b.choose((x, Compare::Equal, inner_x), sampled, outside)
}

/// The line between `sample` at the whole numbers on either side of `position`.
fn interpolate(
    b: &mut Builder,
    position: Value,
    sample: impl Fn(&mut Builder, Value) -> Result<Value>,
) -> Result<Value> {
    let (below, above) = (b.floor(position)?, b.unary(Unary::Ceil, position)?);
    let (low, high) = (sample(b, below)?, sample(b, above)?);
    let (rise, fraction) = (b.sub(high, low)?, b.sub(position, below)?);
    b.mul_add(rise, fraction, low)
}
