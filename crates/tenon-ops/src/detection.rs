//! Non-max suppression over classes, for one image. A box is `y x y x`.

use tenon_ir::op::{Compare, Reduce};
use tenon_ir::{Builder, DType, Dim, Op, Result, Value};

use crate::{Shorthands, unroll_or_repeat};

/// Up to this many suppressions there is no loop, which not every runtime has.
pub const MAX_UNROLLED_SUPPRESSIONS: usize = 128;

/// Suppresses within each class, and keeps the best of all classes. The thresholds are scalars.
#[derive(Debug, Clone)]
pub struct Suppression {
    pub per_class: Dim,
    pub total: Dim,
    pub overlap: Value,
    /// A box must score above this.
    pub least_score: Value,
}

/// Rows of detections, best first, of which the first `count` are real and the others are zeros.
#[derive(Debug, Clone, Copy)]
pub struct Detections {
    pub boxes: Value,
    pub scores: Value,
    /// As floats.
    pub classes: Value,
    pub count: Value,
}

impl Suppression {
    /// From `boxes [n, 1 or classes, 4]` and `scores [n, classes]`.
    pub fn apply(&self, b: &mut Builder, boxes: Value, scores: Value) -> Result<Detections> {
        let [candidates, classes] = b.dims_of(scores, "the scores")?;
        let shares_boxes = b.known_size(boxes, 1)? == 1;
        let max = self.per_class.min(candidates).min(&self.total);
        let found = unroll_or_repeat(b, &classes, MAX_UNROLLED_SUPPRESSIONS, &[], |b, class, _| {
            let boxes = if shares_boxes { b.squeeze(boxes, &[1])? } else { b.take(boxes, class, 1)? };
            let scores = b.take(scores, class, 1)?;
            let operands = [boxes, scores, self.overlap, self.least_score];
            let found = b.emit_all(Op::NonMaxSuppression { max: max.clone() }, &operands)?;
            let scores = b.gather(scores, found[0], 0)?;
            Ok(vec![b.gather(boxes, found[0], 0)?, first_only(b, scores, found[1], f32::MIN)?, found[1]])
        })?;
        let kept = self.total.min(&max * &classes);
        let scores = b.flatten(found[1])?;
        let best = b.emit_all(Op::TopK { k: kept.clone() }, &[scores])?;
        let limit = b.dim_scalar(DType::I32, kept)?;
        let max = b.dim_scalar(DType::I32, max)?;
        let detections = Detections {
            boxes: b.merge_axes(found[0], 0..2).and_then(|boxes| b.gather(boxes, best[1], 0))?,
            scores: best[0],
            classes: b.div(best[1], max).and_then(|class| b.cast(class, DType::F32))?,
            count: b.reduce(Reduce::Sum, found[2], &[0], false).and_then(|all| b.min(all, limit))?,
        };
        detections.padded(b, &self.total)
    }
}

impl Detections {
    /// Makes the rows past the count zeros, and adds more of them up to `total`.
    pub fn padded(self, b: &mut Builder, total: &Dim) -> Result<Self> {
        let mut pad = |column| {
            let real = first_only(b, column, self.count, 0.0)?;
            b.pad_axis(real, 0, [Dim::ZERO, total - b.dim(real, 0)?])
        };
        Ok(Self { boxes: pad(self.boxes)?, scores: pad(self.scores)?, classes: pad(self.classes)?, ..self })
    }
}

/// The first `count` rows of `x`, and `fill` for the others.
pub fn first_only(b: &mut Builder, x: Value, count: Value, fill: f32) -> Result<Value> {
    let rows = b.positions(DType::I32, b.dim(x, 0)?, 0, b.rank(x))?;
    b.choose((rows, Compare::Less, count), x, fill)
}

/// The bound for `<=` that acts as `bound` does for `<`. It is not subnormal, since runtimes take those for 0.
pub fn just_below(bound: f32) -> f32 {
    match bound.next_down() {
        _ if bound == f32::NEG_INFINITY => f32::NAN,
        next if next.is_subnormal() && next < 0.0 => -f32::MIN_POSITIVE,
        next => next,
    }
}
