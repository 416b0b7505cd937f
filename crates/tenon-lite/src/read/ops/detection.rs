//! What `TFLite_Detection_PostProcess` computes, for the targets that lack that custom operator.

use flexbuffers::{MapReader, Reader};
use tenon_ir::expr::exp;
use tenon_ir::op::Reduce;
use tenon_ir::{Builder, DType, Dim, Graph, Op, Result, Type, Value, bail, ensure, error};
use tenon_ops::{Detections, Shorthands, Suppression, just_below};

/// The operator's options: a FlexBuffer map.
struct Options<'a>(MapReader<&'a [u8]>);

impl Options<'_> {
    fn number(&self, name: &str, default: Option<f64>) -> Result<f64> {
        let given = self.0.index(name).ok().map(|entry| entry.as_f64());
        given.or(default).ok_or_else(|| error!("its option {name:?} is missing"))
    }

    fn float(&self, name: &str) -> Result<f32> {
        Ok(self.number(name, None)? as f32)
    }

    fn count(&self, name: &str, default: Option<f64>) -> Result<Dim> {
        let count = self.number(name, default)? as i32;
        ensure!(count > 0, "its option {name:?} is {count}, and must be positive");
        Ok(count.into())
    }
}

/// From encoded boxes `[1, n, 4..]`, scores `[1, n, classes]` and anchors `[n, 4]`, to the boxes, classes and scores
/// of the detections, and their number.
pub(super) fn definition(options: &[u8], operands: &[&Type]) -> Result<Graph> {
    let map = Reader::get_root(options).and_then(|root| root.get_map());
    let options = Options(map.map_err(|cause| error!("its options are damaged: {cause}"))?);
    let mut builder = tenon_eval::builder();
    let b = &mut builder;
    let &[encodings, scores, anchors] = operands else { bail!("it takes 3 inputs, and has {}", operands.len()) };
    let mut real = |ty: &Type, rank| {
        let x = b.input(ty.clone())?;
        let x = if ty.is_quantized() { b.emit(Op::Dequantize, &[x])? } else { x };
        ensure!(ty.rank() == rank, "an input must be of rank {rank}, and is {ty}");
        b.squeeze(x, if rank == 3 { &[0] } else { &[] })
    };
    let (encodings, scores, anchors) = (real(encodings, 3)?, real(scores, 3)?, real(anchors, 2)?);
    let boxes = decode(b, &options, encodings, anchors)?;
    let classes = options.count("num_classes", None)?;
    let background = b.dim(scores, 1)? - &classes;
    let scores = b.slice_axis(scores, 1, background, classes)?;

    let max = options.count("max_detections", None)?;
    let per_box = options.count("max_classes_per_detection", None)?;
    let suppression = Suppression {
        per_class: options.count("detections_per_class", Some(100.0))?,
        total: max.clone(),
        overlap: b.operand(DType::F32, options.float("nms_iou_threshold")?),
        least_score: b.operand(DType::F32, just_below(options.float("nms_score_threshold")?)),
    };
    let (found, rows_for_each) = if options.number("use_regular_nms", Some(0.0))? != 0.0 {
        (b.unsqueeze(boxes, &[1]).and_then(|boxes| suppression.apply(b, boxes, scores))?, Dim::ONE)
    } else {
        (across_classes(b, &suppression, boxes, scores, &per_box)?, per_box.clone())
    };
    let Detections { boxes, scores, classes, .. } = found.padded(b, &(max * per_box))?;
    let rows_for_each = b.dim_scalar(DType::I32, rows_for_each)?;
    let boxes_picked = b.div(found.count, rows_for_each).and_then(|count| b.cast(count, DType::F32))?;
    let results = [boxes, classes, scores, boxes_picked].into_iter().map(|result| b.unsqueeze(result, &[0]));
    let results = results.collect::<Result<Vec<_>>>()?;
    builder.finish(&results)
}

/// An encoding is a centre relative to its anchor's, and the logarithm of a relative size, both as `y x`.
fn decode(b: &mut Builder, options: &Options, encodings: Value, anchors: Value) -> Result<Value> {
    let [shift, growth] = b.slice_axis(encodings, 1, 0, 4).and_then(|four| b.chunks(four, 1))?;
    let [anchor_centre, anchor_size] = b.chunks(anchors, 1)?;
    let mut scales = |y, x| Ok(b.constant(tenon_ir::Tensor::vector(vec![options.float(y)?, options.float(x)?])));
    let (shift_scale, growth_scale) = (scales("y_scale", "x_scale")?, scales("h_scale", "w_scale")?);
    let centre = b.expr(shift / shift_scale * anchor_size + anchor_centre)?;
    let half = b.expr(exp(growth / growth_scale) * (anchor_size * 0.5))?;
    let corners = [b.sub(centre, half)?, b.add(centre, half)?];
    b.concat(&corners, 1)
}

/// Suppresses by each box's best score, and gives a row to each of a picked box's best classes.
fn across_classes(
    b: &mut Builder,
    suppression: &Suppression,
    boxes: Value,
    scores: Value,
    per_box: &Dim,
) -> Result<Detections> {
    let [candidates, classes] = b.dims_of(scores, "the scores")?;
    let best = b.reduce(Reduce::Max, scores, &[1], false)?;
    let operands = [boxes, best, suppression.overlap, suppression.least_score];
    let picked = b.emit_all(Op::NonMaxSuppression { max: suppression.total.min(candidates) }, &operands)?;
    let scores = b.gather(scores, picked[0], 0)?;
    let ranked = b.emit_all(Op::TopK { k: per_box.min(classes) }, &[scores])?;
    let boxes = b.gather(boxes, picked[0], 0).and_then(|boxes| b.unsqueeze(boxes, &[1]))?;
    let boxes = b.broadcast(boxes, b.shape(boxes).with(1, b.dim(ranked[0], 1)?))?;
    let classes = b.cast(ranked[1], DType::F32)?;
    let count = b.dim_scalar(DType::I32, per_box).and_then(|per_box| b.mul(picked[1], per_box))?;
    let mut rows = |column| {
        let padded = b.pad_axis(column, 1, [Dim::ZERO, per_box - b.dim(column, 1)?])?;
        b.merge_axes(padded, 0..2)
    };
    Ok(Detections { boxes: rows(boxes)?, scores: rows(ranked[0])?, classes: rows(classes)?, count })
}
