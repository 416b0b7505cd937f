//! Attention whose mask may hide a whole row.

use tenon_ir::op::{Binary, Compare, Reduce};
use tenon_ir::{Builder, DType, Op, Value};

use crate::rules::*;

pub(super) const RULES: &[Rule] = rules![exact(zeros_for_hidden_rows)];

/// From the masked scores back to their product lie a scale and a reshape or two.
const MAX_DISTANCE: usize = 4;

/// PyTorch lets the softmax of a hidden row be NaN, and then replaces each NaN by 0. The mask tells those rows sooner,
/// once for all heads and layers, and on a runtime that has no NaN. Without a mask there are none.
fn zeros_for_hidden_rows(b: &mut Builder, at: At) -> Match {
    let (Op::Select, &[is_nan, zero, weights]) = (at.op, at.inputs) else { return Err(Miss) };
    require(single_use_operands(b, is_nan, &Op::Compare(Compare::NotEqual))? == [weights; 2])?;
    let softmax = producer(b, weights)?;
    let Op::Softmax { axis, beta: 1.0 } = softmax.op else { return Err(Miss) };
    require(is_f32(at.ty()) && number(b, zero)? == 0.0 && b.uses(weights) == 3)?;
    if is_product(b, softmax.inputs[0]) {
        return Ok(weights);
    }
    let (scores, mask) = either_order(single_use_binary(b, softmax.inputs[0], Binary::Add)?, |scores, mask| {
        require(is_product(b, scores)).map(|()| (scores, mask))
    })?;

    let is_visible = b.compare(Compare::NotEqual, mask, f32::NEG_INFINITY)?;
    let sees_any = b.reduce(Reduce::Any, is_visible, &[axis], true)?;
    let (mask, factor) = (b.select(sees_any, mask, 0.0)?, b.cast(sees_any, DType::F32)?);
    let masked = b.add(scores, mask)?;
    let weights = b.emit(softmax.op, &[masked])?;
    Ok(b.mul(weights, factor)?)
}

/// Whether the scores are a scaled matrix product, and so hold no mask themselves.
fn is_product(b: &Builder, scores: Value) -> bool {
    let before = |&value: &Value| {
        let node = b.producer(value)?;
        let scales = matches!(node.op, Op::Binary(Binary::Mul | Binary::Div)) && number(b, node.inputs[1]).is_ok();
        (scales || node.op.is_movement()).then(|| node.inputs[0])
    };
    let source = std::iter::successors(Some(scores), before).take(MAX_DISTANCE).last();
    source.and_then(|source| b.producer(source)).is_some_and(|node| matches!(node.op, Op::MatMul { .. }))
}
