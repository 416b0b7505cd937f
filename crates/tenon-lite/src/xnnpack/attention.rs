//! Attention over a long sequence runs one head at a time, so that its scores are still in the cache when they are
//! read. That also takes the scores of one head in memory, and not of all.

use tenon_ir::op::Span;
use tenon_ir::{Builder, Op, Value, permutation};
use tenon_passes::Positions;
use tenon_passes::rules::*;

use super::cost::worst;

pub(super) const RULES: &[Rule] = rules![exact(head_by_head), exact(keys_by_rows)];

const MAX_HEADS: usize = 32;

/// From the softmax back through a mask, the product and a transpose.
const DISTANCE: usize = 5;
/// A quantized source also rounds the weights, the scores and the masked scores, in two ops each.
const ROUNDING_DISTANCE: usize = 6;

fn head_by_head(b: &mut Builder, at: At) -> Match {
    let (Op::MatMul { .. }, &[weights, values]) = (at.op, at.inputs) else { return Err(Miss) };
    let rounded = b.decoded_from(weights).and_then(|q_values| b.producer(q_values)?.inputs.first().copied());
    require(is_f32(at.ty()) && matches!(single_use(b, rounded.unwrap_or(weights))?.op, Op::Softmax { .. }))?;
    let distance = DISTANCE + rounded.map_or(0, |_| ROUNDING_DISTANCE);
    let sizes = b.shape(weights).sizes().ok_or(Miss)?;
    let [.., heads, queries, keys] = sizes[..] else { return Err(Miss) };
    let axis = sizes.len() - 3;
    require(
        queries * keys >= worst(|cpu| cpu.cached_floats)
            && (2..=MAX_HEADS).contains(&heads)
            && b.shape(values)[axis] == heads as i64,
    )?;
    let one_head = |head| {
        let head = Positions::Span(Span::new(head, 1));
        let operands = [head.of(b, weights, axis, distance)?, head.of(b, values, axis, 1)?];
        at.on(b, &operands)
    };
    let results: Vec<Value> = (0..heads).map(one_head).collect::<Match<_>>()?;
    Ok(b.concat(&results, axis)?)
}

/// The keys of one head need no transpose: the product can read them by rows.
fn keys_by_rows(b: &mut Builder, at: At) -> Match {
    let (&Op::MatMul { transpose_a, transpose_b: false }, &[queries, keys]) = (at.op, at.inputs) else {
        return Err(Miss);
    };
    let transpose = single_use(b, keys)?;
    let (Op::Transpose(perm), x, rank) = (&transpose.op, transpose.inputs[0], b.rank(keys)) else { return Err(Miss) };
    let mut by_rows = perm.clone();
    by_rows.swap(rank - 2, rank - 1);
    require(is_f32(b.ty(keys)))?;
    require(moves_nothing(b, x, &by_rows))?;
    let rows = b.reshape(x, permutation::apply(b.shape(x), &by_rows))?;
    Ok(b.emit(Op::MatMul { transpose_a, transpose_b: true }, &[queries, rows])?)
}
